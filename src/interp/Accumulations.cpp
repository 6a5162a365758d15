#include "interp/Accumulations.h"

#include "interp/Movement.h"
#include "interp/Scalar.h"

namespace glassine {

/// The verifiers leave no narrow type to be combined.
template <typename T>
static T combineInType(Reduction kind, T a, T b) {
  if constexpr (isNarrow<T>)
    llvm_unreachable("a narrow type has no arithmetic");
  else
    return kind == Reduction::Product ? scalar::mul(a, b)
           : kind == Reduction::Min   ? scalar::min(a, b)
           : kind == Reduction::Max   ? scalar::max(a, b)
                                      : scalar::add(a, b);
}

Tensor scan(Reduction kind, const Tensor &input, int64_t axis) {
  Tensor result = input.copy();
  int64_t stride = rowMajorStrides(input.shape())[axis], extent = input.shape()[axis];
  visitDType(input.dtype(), [&]<typename T>() {
    std::span<T> elements = result.values<T>();
    for (int64_t i = 0; i < result.size(); ++i)
      if (i / stride % extent != 0)
        elements[i] = combineInType(kind, elements[i - stride], elements[i]);
  });
  return result;
}

Tensor scatter(std::optional<Reduction> kind, const Tensor &data, const Tensor &updates,
               ArrayRef<Tensor> indices, ArrayRef<int64_t> axes) {
  // Each update goes to the element that a gather would take it from.
  Tensor positions =
      gather(iota(data.size(), 0).reshaped(data.shape()), indices, axes, updates.shape());
  Tensor result = Tensor::uninitialized(data.dtype(), data.shape());
  visitDType(data.dtype(), [&]<typename T>() {
    llvm::copy(data.values<T>(), result.values<T>().begin());
    for (auto [position, update] : llvm::zip(positions.values<int64_t>(), updates.values<T>())) {
      T &element = result.values<T>()[position];
      element = kind ? combineInType(*kind, element, update) : update;
    }
  });
  return result;
}

} // namespace glassine
