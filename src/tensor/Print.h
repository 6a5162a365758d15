#pragma once

#include "tensor/Tensor.h"

namespace glassine {

/// One element, in the fewest digits that read back as the same value.
std::string formatElement(const Tensor &tensor, int64_t index);

/// The indices of a row-major element number: "[0, 2]".
std::string formatIndex(ArrayRef<int64_t> shape, int64_t index);

struct PrintOptions {
  /// Larger tensors show only the ends of each axis.
  int64_t threshold = 1000;
  int64_t edgeItems = 3;
  size_t lineWidth = 100;
};

/// The elements, laid out as NumPy prints them, with no final line break.
std::string formatValues(const Tensor &tensor, const PrintOptions &options = {});

} // namespace glassine
