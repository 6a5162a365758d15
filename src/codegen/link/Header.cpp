#include "codegen/link/Header.h"

#include "codegen/link/Embedded.h"
#include "runtime/Describe.h"
#include "runtime/memory/Weights.h"
#include "support/Error.h"
#include "support/Printable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace glassine {

std::string modelNameFor(StringRef libraryPath) {
  std::string weightsPath = runtime::weightsPathFor(libraryPath);
  StringRef stem = llvm::sys::path::stem(weightsPath);
  stem.consume_front("lib");

  // Each run of other characters becomes one underscore, since C++ reserves names with two.
  std::string name;
  while (!(stem = stem.drop_until(llvm::isAlnum)).empty()) {
    StringRef word = stem.take_while(llvm::isAlnum);
    name += (name.empty() ? "" : "_") + word.str();
    stem = stem.drop_front(word.size());
  }
  if (name.empty())
    return "model";
  return llvm::isDigit(name[0]) ? "model_" + name : name;
}

std::string apiFunctionName(StringRef modelName) { return (modelName + "_get_api").str(); }

/// Users' text as it can stand in a C comment, which it must neither end nor nest. The caller must
/// not end a line with it, lest a backslash join the next.
static std::string commentSafe(StringRef text) {
  std::string safe;
  for (char c : printable(text))
    safe += c == '*' ? "\\x2a" : std::string(1, c);
  return safe;
}

static std::string listPorts(const runtime::Program &program, ArrayRef<runtime::Port> ports) {
  std::string text;
  for (auto [index, port] : llvm::enumerate(ports))
    text += format("     {0}: '{1}' {2}\n", index, commentSafe(port.name),
                   commentSafe(runtime::describeType(program, port)));
  return text;
}

std::string modelHeader(StringRef modelName, StringRef triple, const runtime::Program &program) {
  constexpr const char *pattern = R"({0}
/* The model '{1}', compiled for {6} and the CPU '{2}'.

   Inputs:
{3}   Outputs:
{4}*/

#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default"))) const glassine_api *{5}(uint32_t version);
)";
  return format(pattern, glassineApiHeader.bytes(), modelName, commentSafe(program.cpu),
                listPorts(program, program.inputs), listPorts(program, program.outputs),
                apiFunctionName(modelName), triple);
}

bool isModelHeader(StringRef text) {
  return text.contains("#define GLASSINE_GLASSINE_H") && text.contains("\n/* The model '");
}

} // namespace glassine
