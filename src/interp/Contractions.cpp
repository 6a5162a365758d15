#include "interp/Contractions.h"

#include "interp/Elementwise.h"
#include "interp/Movement.h"
#include "interp/MultiplyAdd.h"
#include "interp/Reductions.h"
#include "ir/ScalarFn.h"

namespace glassine {

Tensor matMul(const Tensor &lhs, const Tensor &rhs, ArrayRef<int64_t> shape) {
  if (elementCount(shape) == 0)
    return {lhs.dtype(), shape};
  Tensor sums(sumTypeOf(lhs, rhs, lhs.shape().back()), shape);
  ArrayRef<int64_t> batch = shape.drop_back(2);
  auto batched = [&](const Tensor &operand) {
    ArrayRef<int64_t> matrix = operand.shape().take_back(2);
    Extents full(batch);
    llvm::append_range(full, matrix);
    return broadcast(operand, full).reshaped({elementCount(batch), matrix[0], matrix[1]});
  };
  if (rhs.rank() == 2) {
    // One matrix for all rows, which need not be copied for each.
    int64_t k = rhs.shape()[0], n = rhs.shape()[1];
    multiplyAdd(lhs.reshaped({1, sums.size() / n, k}), rhs.reshaped({1, k, n}), sums);
  } else {
    multiplyAdd(batched(lhs), batched(rhs), sums);
  }
  return roundSums(sums, lhs.dtype());
}

Tensor decodeBlocks(const Tensor &codes, int64_t bits, const Tensor &scales, const Tensor &zeros,
                    int64_t depth) {
  int64_t columns = codes.shape()[0], blocks = codes.shape()[1], size = codes.shape()[2] * 8 / bits;
  Tensor wideScales = castElements(scales, DType::F32), allZeros = broadcast(zeros, scales.shape());
  Tensor weights = Tensor::uninitialized(DType::F32, {columns, depth});
  for (int64_t column = 0; column < columns; ++column) {
    const uint8_t *bytes = &codes.values<uint8_t>()[column * blocks * codes.shape()[2]];
    float *row = &weights.values<float>()[column * depth];
    for (int64_t block = 0; block < blocks; ++block) {
      float scale = wideScales.values<float>()[column * blocks + block];
      int zero = allZeros.values<uint8_t>()[column * blocks + block];
      for (int64_t k = block * size; k < std::min((block + 1) * size, depth); ++k) {
        int code = bytes[k * bits / 8] >> (k * bits % 8) & ((1 << bits) - 1);
        row[k] = static_cast<float>(code - zero) * scale;
      }
    }
  }
  return transpose(weights, {1, 0});
}

/// Calls `visit` for each tap of the window, with the input element that each output sees there:
/// a tensor of the input's batch and channels and the result's spatial shape.
static void forEachTap(const Tensor &input, const Tensor &fill, const Window &window,
                       ArrayRef<int64_t> shape,
                       function_ref<void(int64_t tap, const Tensor &seen)> visit) {
  size_t rank = window.size.size();
  Extents before{0, 0}, steps{1, 1}, padded(input.shape().take_front(2)), seen = padded;
  for (size_t a = 0; a < rank; ++a) {
    before.push_back(window.before[a]);
    steps.push_back(window.strides[a]);
    seen.push_back(shape[a + 2]);
    padded.push_back((shape[a + 2] - 1) * window.strides[a] +
                     (window.size[a] - 1) * window.dilations[a] + 1);
  }
  Tensor source = pad(input, fill, before, padded);
  Extents index(rank, 0), starts(rank + 2, 0);
  for (int64_t tap = 0; tap < elementCount(window.size); ++tap, advance(index, window.size)) {
    for (size_t a = 0; a < rank; ++a)
      starts[a + 2] = index[a] * window.dilations[a];
    visit(tap, slice(source, starts, steps, seen));
  }
}

Tensor conv(const Tensor &input, const Tensor &weights, const Window &window, int64_t groups,
            ArrayRef<int64_t> shape) {
  if (elementCount(shape) == 0)
    return {input.dtype(), shape};
  int64_t batch = shape[0], outputs = shape[1] / groups, channels = weights.shape()[1];
  int64_t positions = elementCount(shape.drop_front(2));
  Tensor byTap = weights.reshaped({groups, outputs, channels, elementCount(window.size)});
  Tensor sums(sumTypeOf(input, weights, channels * elementCount(window.size)), shape);
  forEachTap(input, Tensor(input.dtype(), {}), window, shape, [&](int64_t tap, const Tensor &seen) {
    Tensor matrices = slice(byTap, {0, 0, 0, tap}, {1, 1, 1, 1}, {groups, outputs, channels, 1});
    multiplyAdd(broadcast(matrices, {batch, groups, outputs, channels, 1})
                    .reshaped({batch * groups, outputs, channels}),
                seen.reshaped({batch * groups, channels, positions}), sums);
  });
  return roundSums(sums, input.dtype());
}

Tensor pool(Reduction kind, const Tensor &input, const Window &window, ArrayRef<int64_t> shape) {
  if (elementCount(shape) == 0)
    return {input.dtype(), shape};
  // Padding with the identity is the same as leaving it out.
  DType wide = accumulatorOf(input.dtype());
  Tensor identity = castElements(identityOf(kind, input.dtype()), wide);
  Tensor totals = broadcast(identity, shape);
  forEachTap(castElements(input, wide), identity, window, shape, [&](int64_t, const Tensor &seen) {
    totals = mapElements(combinerOf(kind), wide, {totals, seen});
  });
  return castElements(totals, input.dtype());
}

} // namespace glassine
