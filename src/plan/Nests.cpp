#include "plan/Nests.h"

#include "plan/KernelBody.h"
#include "target/Costs.h"

#include <bit>

namespace glassine {

NestAttr chooseNest(KernelOp kernel, ArrayRef<Dim> shape, ArrayRef<int64_t> order,
                    int64_t maxLanes) {
  ArrayRef<int64_t> inner = nestedTail(kernel, shape, order);
  uint64_t lanes = std::clamp<int64_t>(product(permute(shape, inner)).range().high, 1, maxLanes);
  return NestAttr::get(kernel.getContext(), order.drop_back(inner.size()), inner,
                       static_cast<int64_t>(std::bit_floor(lanes)));
}

NestAttr rowMajorNest(MLIRContext *context, ArrayRef<Dim> shape, int64_t lanes) {
  int64_t rank = std::ssize(shape), split = std::max<int64_t>(rank - 1, 0);
  return NestAttr::get(context, axisRange(0, split), axisRange(split, rank), lanes);
}

Axes inOrder(ArrayRef<int64_t> order, ArrayRef<int64_t> axes) {
  return llvm::filter_to_vector<4>(order, [&](int64_t a) { return llvm::is_contained(axes, a); });
}

bool mayOutgrowCache(ArrayRef<Dim> shape, const Target &target) {
  return !provablyAtMost(product(shape.drop_front()) * byteWidth(DType::F32), target.cacheBytes);
}

int64_t choosePiece(const Dim &cycles) { return chooseGrain(cycles).constant().value_or(1); }

Dim chooseGrain(const Dim &cycles) {
  return max(floorDiv(costs::minTaskCycles, max(cycles, 1)), 1);
}

Dim chooseGrain(NestAttr nest, ArrayRef<Dim> shape, int64_t piece, const Dim &cycles) {
  return chooseGrain(min(ceilDiv(innerCount(nest, shape), nest.getLanes()), piece) * cycles);
}

} // namespace glassine
