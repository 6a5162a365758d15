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
    from glassine._generate_command import main
except ImportError as error:
    sys.stderr.write("error: 'generate' needs Glassine's Python package, which '%s' cannot import: %s\n"
                     "  hint: pip install 'glassine[text]', or set GLASSINE_PYTHON to a Python that has it\n"
                     % (sys.executable, error))
    sys.exit(2)
sys.exit(main(sys.argv[1:]))
)";

/// Tokenizers and chat templates are Python libraries, so the Python package is the whole command.
class GenerateCommand : public Command {
public:
  void declare(Parser &parser) override { parser.unparsed(words); }

  int run() override {
    std::string python = StringRef(std::getenv("GLASSINE_PYTHON")).str();
    if (python.empty())
      python = "python3";
    words.insert(words.begin(), {python, "-c", script});
    stopIfInterrupted();
    int failure = becomeProgram(words);
    fail<Error>("'generate' needs Python, and cannot start '{0}': {1}\n"
                "  hint: set GLASSINE_PYTHON to a Python that has Glassine's package",
                python, std::strerror(failure));
  }

private:
  std::vector<std::string> words;
};

} // namespace

std::unique_ptr<Command> makeGenerateCommand() { return std::make_unique<GenerateCommand>(); }

} // namespace glassine
