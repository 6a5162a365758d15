#include "cli/Command.h"
#include "cli/Console.h"
#include "cli/Interruption.h"
#include "compile/CrashGuard.h"
#include "support/Error.h"
#include "support/FileLedger.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Signals.h"

using namespace glassine;

constexpr int exitRefused = 2, exitFault = 70;

int main(int argc, char **argv) try {
  llvm::sys::PrintStackTraceOnErrorSignal(argv[0]);
  CommandEntry commands[] = {
      {"run", "Run a model or a compiled library, and print its outputs", makeRunCommand()},
      {"compile", "Write a model as a library, or print one stage of it", makeCompileCommand()},
      {"inspect", "Show a model's operators, kernels and memory, without running it",
       makeInspectCommand()},
      {"profile", "Time each kernel", makeProfileCommand()},
      {"trace", "Log every statement of one node's loops", makeTraceCommand()},
      {"diff", "Find the first node whose numbers are wrong, and whose fault it is",
       makeDiffCommand()},
      {"extract", "Cut out the part between tensors as a model, with its inputs",
       makeExtractCommand()},
      {"simplify", "Write a model again, with constants folded and dead nodes gone",
       makeSimplifyCommand()},
      {"report", "Write the graph, time, memory, passes and ranges as one HTML page",
       makeReportCommand()},
      {"generate", "Generate text with a language model, or chat with it",
       makePythonCommand("generate")},
      {"quantize", "Write the fastest quantised model that keeps a given accuracy",
       makePythonCommand("quantize")},
      {"exec", "Run a program with Glassine in ONNX Runtime's place", makeExecCommand()},
      {"opt", "Run passes on a file of IR", makeOptCommand()},
  };
  catchInterruptions();
  allowSignalHandlers();
  FileLedger ledger;
  ProgressListener listener([](const Progress &progress) {
    stopIfInterrupted();
    showProgress(progress);
  });
  auto tidy = llvm::make_scope_exit(clearProgress);
  Command *command = parseCommandLine(commands, argc, argv);
  int status = command ? command->run() : 0;
  stopIfInterrupted();
  return status;
} catch (const Interrupted &interrupted) {
  interrupted.die();
} catch (const Error &error) {
  report(Severity::Error, error.what());
  return exitRefused;
} catch (const std::bad_alloc &) {
  report(Severity::Error, "out of memory");
  return exitRefused;
} catch (const std::exception &fault) {
  report(Severity::Error, format("{0}\n  this is a fault in Glassine {1}, not in the model",
                                 fault.what(), version()));
  return exitFault;
}
