#include "cli/Command.h"
#include "cli/Interruption.h"
#include "cli/Process.h"
#include "support/Error.h"

#include <cstdlib>
#include <cstring>

namespace glassine {
namespace {

// Any Python 3 can run this as far as its error. The current folder is taken off the path, since a
// model's folder may have Python files from anyone.
constexpr const char *script = R"(import sys
sys.path[:] = filter(None, sys.path)
try:
    from glassine._command import main
except ImportError as error:
    sys.stderr.write("error: '%s' needs Glassine's Python package, which '%s' cannot import: %s\n"
                     "  hint: pip install glassine, or set GLASSINE_PYTHON to a Python that has it\n"
                     % (sys.argv[1], sys.executable, error))
    sys.exit(2)
sys.exit(main(sys.argv[1], sys.argv[2:]))
)";

/// A command that needs Python's libraries, such as tokenizers or LAPACK, is wholly in the package.
class PythonCommand : public Command {
public:
  explicit PythonCommand(StringRef name) : name(name) {}

  void declare(Parser &parser) override { parser.unparsed(words); }

  int run() override {
    std::string python = StringRef(std::getenv("GLASSINE_PYTHON")).str();
    if (python.empty())
      python = "python3";
    words.insert(words.begin(), {python, "-c", script, name});
    stopIfInterrupted();
    int failure = becomeProgram(words);
    fail<Error>("'{0}' needs Python, and cannot start '{1}': {2}\n"
                "  hint: set GLASSINE_PYTHON to a Python that has Glassine's package",
                name, python, std::strerror(failure));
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
