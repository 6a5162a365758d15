#include "interp/Reductions.h"

#include "interp/Elementwise.h"
#include "interp/Movement.h"
#include "interp/Scalar.h"
#include "ir/ScalarFn.h"
#include "ir/ShapeRules.h"

#include <numeric>

namespace glassine {

DType accumulatorOf(DType dtype) {
  return isFloat(dtype) ? DType::F64 : isSigned(dtype) ? DType::I64 : DType::U64;
}

namespace {
/// A tensor in its accumulator type, with some axes moved innermost to form the rows of a matrix.
struct Rows {
  Rows(const Tensor &input, ArrayRef<int64_t> axes)
      : order(otherAxes(input.rank(), axes)), length(elementCount(permute(input.shape(), axes))) {
    llvm::append_range(order, axes);
    elements = castElements(transpose(input, order), accumulatorOf(input.dtype()));
  }

  Axes order;
  int64_t length;
  Tensor elements;
};

template <typename T>
T combine(Reduction kind, T a, T b) {
  switch (kind) {
  case Reduction::Sum:
  case Reduction::Mean:
    return scalar::add(a, b);
  case Reduction::Product:
    return scalar::mul(a, b);
  case Reduction::Min:
    return scalar::min(a, b);
  case Reduction::Max:
    return scalar::max(a, b);
  }
  llvm_unreachable("unknown reduction");
}

template <typename T>
void combineRows(Reduction kind, const Rows &rows, const Tensor &totals) {
  for (auto [row, total] : llvm::enumerate(totals.values<T>()))
    for (T element : rows.elements.values<T>().subspan(row * rows.length, rows.length))
      total = combine(kind, total, element);
}

Tensor copyOf(const Tensor &tensor) {
  return Tensor::fromBytes(tensor.dtype(), tensor.shape(), tensor.bytes());
}

/// Lets `change` rewrite each row of a float tensor.
Tensor transformRows(const Tensor &input, ArrayRef<int64_t> axes,
                     function_ref<void(std::span<double>)> change) {
  Rows rows(input, axes);
  Tensor result = copyOf(rows.elements);
  for (int64_t start = 0; start < result.size(); start += rows.length)
    change(result.values<double>().subspan(start, rows.length));
  return transpose(castElements(result, input.dtype()), inversePermutation(rows.order));
}
} // namespace

Tensor reduce(Reduction kind, const Tensor &input, ArrayRef<int64_t> axes) {
  Extents shape(input.shape());
  for (int64_t axis : axes)
    shape[axis] = 1;
  Rows rows(input, axes);
  DType dtype = input.dtype(), wide = rows.elements.dtype();
  Tensor totals = copyOf(broadcast(castElements(identityOf(kind, dtype), wide), shape));
  if (wide == DType::F64)
    combineRows<double>(kind, rows, totals);
  else if (wide == DType::I64)
    combineRows<int64_t>(kind, rows, totals);
  else
    combineRows<uint64_t>(kind, rows, totals);

  if (kind == Reduction::Mean) {
    if (isInteger(dtype))
      totals = castElements(castElements(totals, dtype), wide);
    Tensor count = castElements(Tensor::of<int64_t>({}, rows.length), wide);
    totals = mapElements(ScalarFn::Div, wide, {totals, broadcast(count, shape)});
  }
  return castElements(totals, dtype);
}

Tensor softmax(const Tensor &input, ArrayRef<int64_t> axes, bool log) {
  return transformRows(input, axes, [&](std::span<double> row) {
    double largest = std::accumulate(row.begin(), row.end(), row.front(), scalar::max<double>);
    // The 1 of the largest element is kept apart, since it would swallow a tiny rest.
    double rest = 0, ones = 0;
    for (double x : row)
      (x == largest ? ones : rest) += std::exp(x - largest);
    for (double &x : row)
      x = log ? x - largest - std::log1p(rest + (ones - 1)) : std::exp(x - largest) / (ones + rest);
  });
}

Tensor norm(const Tensor &input, ArrayRef<int64_t> axes, double epsilon, bool centered) {
  return transformRows(input, axes, [&](std::span<double> row) {
    auto count = static_cast<double>(row.size());
    double mean = centered ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
    double squares = 0;
    for (double x : row)
      squares += (x - mean) * (x - mean);
    for (double &x : row)
      x = (x - mean) / std::sqrt(squares / count + epsilon);
  });
}

} // namespace glassine
