#include "codegen/generators/common/Generator.h"

#include "support/Error.h"

namespace glassine {

std::string idleLanes(const Dim &channels, int64_t width) {
  int64_t used = channels.constant().value_or(0), all = llvm::divideCeilSigned(used, width) * width;
  return 5 * used >= 4 * all ? "" : format("channels that fill {0} of {1} lanes", used, all);
}

} // namespace glassine
