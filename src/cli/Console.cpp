#include "cli/Console.h"

#include "support/Error.h"
#include "support/Printable.h"

#include "llvm/Support/WithColor.h"

#include <cstdio>
#include <cstring>

namespace glassine {

/// The progress line waits this long, so that it does not flash during quick work.
constexpr std::chrono::milliseconds quietTime{700};

static const auto startTime = std::chrono::steady_clock::now();
static bool isProgressShown = false;

void showProgress(const Progress &progress) {
  auto elapsed = std::chrono::steady_clock::now() - startTime;
  if (elapsed < quietTime || !llvm::errs().is_displayed() ||
      StringRef(std::getenv("TERM")) == "dumb")
    return;
  std::string line =
      format("{0:f1} s  {1}", std::chrono::duration<double>(elapsed).count(), progress.activity);
  if (!progress.step.empty())
    line += ": " + progress.step.str();
  if (progress.total != 0)
    line += format(", {0} of {1}", progress.done, progress.total);
  llvm::errs() << "\r" + line + "\x1b[K";
  isProgressShown = true;
}

void clearProgress() {
  if (std::exchange(isProgressShown, false))
    llvm::errs() << "\r\x1b[K";
}

// Not `llvm::outs`, which aborts at exit if the disk was full.
void print(StringRef text) {
  clearProgress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail<Error>("cannot write to standard output: {0}", std::strerror(errno));
}

void printAside(StringRef text) {
  clearProgress();
  llvm::errs() << text;
}

void printJson(const llvm::json::Value &document) { print(format("{0}\n", document)); }

void report(Severity severity, StringRef message) {
  clearProgress();
  using llvm::WithColor;
  llvm::raw_ostream &stream = severity == Severity::Error     ? WithColor::error()
                              : severity == Severity::Warning ? WithColor::warning()
                                                              : WithColor::note();
  stream << printableLines(message) << "\n";
}

Reporter consoleReporter(bool json) {
  return {.warn = [](const std::string &message) { report(Severity::Warning, message); },
          .note = [](const std::string &message) { report(Severity::Note, message); },
          .show = [json](const std::string &text) { json ? printAside(text) : print(text); }};
}

} // namespace glassine
