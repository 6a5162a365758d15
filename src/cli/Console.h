#pragma once

#include "compile/Options.h"
#include "formats/JsonOutput.h"
#include "support/Progress.h"

namespace glassine {

/// Writes a result to stdout, at once. Throws `Error` if it cannot.
void print(StringRef text);

/// Writes to stderr.
void printAside(StringRef text);

/// Prints the one document of `--json`.
void printJson(const llvm::json::Value &document);

/// Shows a progress line on stderr, if that is a terminal and the work has taken a while. Later
/// output replaces the line.
void showProgress(const Progress &progress);
void clearProgress();

enum class Severity : uint8_t { Note, Warning, Error };

/// Writes a message to stderr, with users' names made safe.
void report(Severity severity, StringRef message);

/// Sends warnings and notes to stderr. Printed IR and remarks go to stdout, or to stderr with
/// `json`.
Reporter consoleReporter(bool json = false);

} // namespace glassine
