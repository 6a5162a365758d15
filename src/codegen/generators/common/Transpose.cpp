#include "codegen/generators/common/Transpose.h"

namespace glassine {

/// Each level swaps one bit of the vector's number with that bit of the lane's. LLVM makes one
/// instruction of each shuffle and its selection, and a trace can follow the two apart.
void transposeSquare(Emitter &emit, llvm::MutableArrayRef<Number> vectors) {
  int64_t width = std::ssize(vectors);
  Number lanes(emit, DType::I64, emit.sequence(0, 1, width));
  for (int64_t bit = 1; bit < width; bit *= 2) {
    Number isLow = equal(lanes & static_cast<double>(bit), 0);
    auto swapped = [&](const Number &vector) {
      return vector.shuffled(width, [&](int64_t lane) { return lane ^ bit; });
    };
    for (int64_t number = 0; number < width; ++number) {
      if (number & bit)
        continue;
      Number low = vectors[number], high = vectors[number | bit];
      vectors[number] = select(isLow, low, swapped(high));
      vectors[number | bit] = select(isLow, swapped(low), high);
    }
  }
}

} // namespace glassine
