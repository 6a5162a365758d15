#include "cli/Command.h"
#include "cli/Console.h"
#include "cli/Interruption.h"
#include "cli/ProbeOptions.h"
#include "cli/Process.h"
#include "import/custom/Registration.h"
#include "support/Error.h"
#include "support/Files.h"
#include "tools/exec/Launcher.h"

#include <cstring>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace glassine {
namespace {

// As a shell has them.
constexpr int exitNotExecutable = 126, exitNotFound = 127;

class ExecCommand : public Command {
public:
  void declare(Parser &parser) override {
    parser.trailingCommand(words);
    parser.flag("--compare", "In Python, also run ONNX Runtime, and compare results and times",
                [this] { options.compare = true; });
    parser.flag("--profile", "At exit, print each model's runs, time and slowest kernels",
                [this] { options.profile = true; });
    declareNanCheck(parser, [this](Check check) {
      options.checkNaN = true;
      options.checksEveryNaN = check == Check::EveryNaN;
    });
    parser.flag("--no-fallback",
                "Fail on a model that Glassine refuses, not run it in ONNX Runtime",
                [this] { options.fallback = false; });
    parser.option("--custom-ops", "LIBRARY", "Load the ops of a shared library; may be repeated",
                  exportCustomOps);
    parser.flag("--json", "Print the summary as one line of JSON", [this] { json = true; });
    parser.output("--summary", "FILE", "Write the summary there, and not to stderr", summaryPath);
    parser.query("--print-library", "Print the path of the replacement libonnxruntime.so",
                 [] { return replacementLibrary() + "\n"; });
    parser.group("Recording");
    parser.option("--record", "DIR", "Save each model and the inputs of its first runs",
                  options.recordFolder);
    parser.option("--record-runs", "N",
                  format("How many runs of each model (default: {0})", options.recordRuns),
                  [this](StringRef text) { options.recordRuns = parseCount(text); });
    parser.option(
        "--record-limit", "SIZE",
        format("The most for one model's inputs (default: {0}M)", options.recordBytes >> 20),
        [this](StringRef text) { options.recordBytes = parseSize(text); });
    parser.examples({"glassine exec -- python app.py", "glassine exec --compare -- python app.py",
                     "glassine exec --record runs --check-nan -- ./server --port 8080"});
  }

  int run() override {
    if (words.empty())
      throw Error("a command is needed\n  hint: as in 'glassine exec -- python app.py'");
    options.profile |= !options.monitors() && (json || !summaryPath.empty());
    auto launcher = std::make_optional<Launcher>(options);
    for (const auto &[name, value] : launcher->environment())
      setenv(name.c_str(), value.c_str(), /*overwrite=*/1);
    stopIfInterrupted();
    // With nothing to tell at the end, no process need stay between the program and its parent.
    if (!options.monitors())
      return start();

    int status = superviseChild([this] { return start(); });
    ExecSummary summary = launcher->summary();
    launcher.reset();
    // If the command has failed before it used a model, its own message says why.
    if (status == 0 || !summary.models.empty() || json || !summaryPath.empty())
      show(summary);
    if (WIFSIGNALED(status)) {
      // A core file of this process would replace the program's.
      prctl(PR_SET_DUMPABLE, 0);
      throw Interrupted{WTERMSIG(status)};
    }
    return status == 0 && summary.foundNaN() ? 1 : WEXITSTATUS(status);
  }

private:
  /// Returns only if the command cannot be started.
  int start() const {
    int failure = becomeProgram(words);
    report(Severity::Error, format("cannot run '{0}': {1}", words[0], std::strerror(failure)));
    return failure == ENOENT ? exitNotFound : exitNotExecutable;
  }

  /// Standard output is the program's.
  void show(const ExecSummary &summary) const {
    std::string text = json ? format("{0}\n", toJson(summary)) : toText(summary);
    summaryPath.empty() ? printAside(text) : writeFile(summaryPath, text);
  }

  std::vector<std::string> words;
  ExecOptions options;
  std::string summaryPath;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeExecCommand() { return std::make_unique<ExecCommand>(); }

} // namespace glassine
