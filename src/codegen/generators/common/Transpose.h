#pragma once

#include "codegen/emit/Numbers.h"

namespace glassine {

/// Transposes a square of as many vectors as each has lanes, in registers.
void transposeSquare(Emitter &emit, llvm::MutableArrayRef<Number> vectors);

} // namespace glassine
