#include "cli/Python.h"

#include "support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <cstdlib>
#include <cstring>

namespace glassine {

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

static std::string pythonProgram() {
  StringRef chosen = std::getenv("GLASSINE_PYTHON");
  return chosen.empty() ? "python3" : chosen.str();
}

std::vector<std::string> pythonCommandLine(StringRef command, ArrayRef<std::string> arguments) {
  std::vector<std::string> words{pythonProgram(), "-c", script, command.str()};
  llvm::append_range(words, arguments);
  return words;
}

void failToStartPython(StringRef command, int code) {
  fail<Error>("'{0}' needs Python, and cannot start '{1}': {2}\n"
              "  hint: set GLASSINE_PYTHON to a Python that has Glassine's package",
              command, pythonProgram(), std::strerror(code));
}

} // namespace glassine
