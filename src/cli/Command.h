#pragma once

#include "support/LLVM.h"

#include <functional>
#include <memory>
#include <string>

namespace CLI {
class App;
} // namespace CLI

namespace glassine {

/// Declares a command's arguments. Only its source includes CLI11, which is slow to compile.
class Parser {
public:
  using Handler = std::function<void(StringRef value)>;

  explicit Parser(CLI::App &app) : app(app) {}

  /// The heading in the help for the options that follow.
  void group(StringRef title) { heading = title; }
  void positional(StringRef name, std::string &value, StringRef help);
  /// Calls `handle` for each use, in order. An `Error` from it gets the option's name.
  void option(StringRef names, StringRef valueName, StringRef help, Handler handle);
  void option(StringRef names, StringRef valueName, StringRef help, std::string &value);
  /// An option that names a file to write. Parsing reserves it in the `FileLedger`.
  void output(StringRef names, StringRef valueName, StringRef help, std::string &path);
  void flag(StringRef names, StringRef help, std::function<void()> handle);
  /// A flag that may be given as `--name=VALUE`, and otherwise has the value `implied`.
  void optionalValue(StringRef name, StringRef implied, StringRef help, Handler handle);
  /// A flag that, like `--help`, prints an answer and needs no other argument.
  void query(StringRef names, StringRef help, std::function<std::string()> answer);
  /// Each use of an option or a flag that is declared from here on is also added to `words`.
  void echoTo(std::vector<std::string> &words) { echo = &words; }
  /// Takes all the command's arguments as they are, even `--help`, for another program to parse.
  void unparsed(std::vector<std::string> &words) { unparsedWords = &words; }
  /// Takes all the arguments after the options, or after `--`, as another program's command line.
  void trailingCommand(std::vector<std::string> &words);
  /// Shown at the end of the help, one to a line.
  void examples(ArrayRef<StringRef> lines);

  /// The values of the `output` options.
  ArrayRef<const std::string *> outputs() const { return outputPaths; }
  /// Null unless `unparsed` was called.
  std::vector<std::string> *unparsedArguments() const { return unparsedWords; }
  /// Null unless `trailingCommand` was called.
  std::vector<std::string> *trailingArguments() const { return trailingWords; }

private:
  CLI::App &app;
  std::string heading = "Options";
  std::vector<std::string> *echo = nullptr;
  std::vector<const std::string *> outputPaths;
  std::vector<std::string> *unparsedWords = nullptr, *trailingWords = nullptr;
};

class Command {
public:
  virtual ~Command() = default;
  virtual void declare(Parser &parser) = 0;
  /// Returns the exit status.
  virtual int run() = 0;
};

struct CommandEntry {
  StringRef name, summary;
  std::unique_ptr<Command> command;
};

/// Returns the command that the arguments choose and fill in, or null if they only ask for the help
/// or the version, which it prints. Throws `Error`.
Command *parseCommandLine(ArrayRef<CommandEntry> commands, int argc, char **argv);

/// Throws `Error` unless the text is a whole number that is not negative.
int64_t parseCount(StringRef text);

/// Splits "NAME=VALUE" at the last '=', since names may have one. Throws `Error` with `form`.
std::pair<std::string, StringRef> splitAssignment(StringRef text, StringRef form);

std::unique_ptr<Command> makeRunCommand();
std::unique_ptr<Command> makeCompileCommand();
std::unique_ptr<Command> makeInspectCommand();
std::unique_ptr<Command> makeProfileCommand();
std::unique_ptr<Command> makeTraceCommand();
std::unique_ptr<Command> makeDiffCommand();
std::unique_ptr<Command> makeExtractCommand();
std::unique_ptr<Command> makeSimplifyCommand();
std::unique_ptr<Command> makeReportCommand();
std::unique_ptr<Command> makePythonCommand(StringRef name);
std::unique_ptr<Command> makeExecCommand();
std::unique_ptr<Command> makeOptCommand();

} // namespace glassine
