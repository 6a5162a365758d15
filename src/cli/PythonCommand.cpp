#include "cli/Command.h"
#include "cli/Interruption.h"
#include "cli/Process.h"
#include "cli/Python.h"

namespace glassine {
namespace {

/// A command that needs Python's libraries, such as tokenizers or LAPACK, is wholly in the package.
class PythonCommand : public Command {
public:
  explicit PythonCommand(StringRef name) : name(name) {}

  void declare(Parser &parser) override { parser.unparsed(words); }

  int run() override {
    stopIfInterrupted();
    failToStartPython(name, becomeProgram(pythonCommandLine(name, words)));
  }

private:
  std::string name;
  std::vector<std::string> words;
};

} // namespace

std::unique_ptr<Command> makePythonCommand(StringRef name) {
  return std::make_unique<PythonCommand>(name);
}

} // namespace glassine
