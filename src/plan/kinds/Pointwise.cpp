#include "plan/KernelBody.h"
#include "plan/KernelPlan.h"
#include "plan/Nests.h"

namespace glassine {

/// A unit of a transposing loop takes this many elements along the result's lines. The operand's
/// lines that it touches stay in the cache for the next unit.
constexpr int64_t transposedPiece = 256;

/// The axes of the outer loop along which some operand is contiguous, if they are worth
/// transposing.
static Axes axesAcross(KernelOp kernel, ArrayRef<Dim> shape, NestAttr nest) {
  for (LoadOp load : kernel.getOps<LoadOp>()) {
    if (rankOf(load) > std::ssize(shape))
      continue;
    Shape strides = stridesOf(load, shape.size());
    Axes order = memoryOrder(shape, strides), across;
    for (int64_t axis : llvm::reverse(order)) {
      across.insert(across.begin(), axis);
      if (!llvm::is_contained(nest.getOuter(), axis) || !liesAcross(load, shape, across)) {
        across.erase(across.begin());
        break;
      }
    }
    // An operand that all lanes share is a broadcast, and a few rows cost less as gathers.
    if (mergedStride(shape, strides, nest.getInner()) != Dim(0) && nest.getLanes() >= 4 &&
        !provablyAtMost(product(permute(shape, across)), nest.getLanes() / 4))
      return across;
  }
  return {};
}

namespace {
class PointwisePlan : public KernelPlan {
public:
  using KernelPlan::KernelPlan;

  Schedule schedule(KernelOp kernel, const KernelForm &form) const override {
    // The loops follow the result through memory: scattered stores cost more than scattered loads.
    DType dtype = dtypeOf(tensorOf(&kernel.getBody()->back()));
    NestAttr nest = chooseNest(kernel, form.shape, resultOrderIn(kernel), lanesOf(dtype));
    int64_t cycles = pointwiseCycles(kernel), lanes = nest.getLanes();
    Axes across = axesAcross(kernel, form.shape, nest), outer(nest.getOuter());
    llvm::erase_if(outer, [&](int64_t axis) { return llvm::is_contained(across, axis); });
    llvm::append_range(outer, across);
    nest = NestAttr::get(context(), outer, nest.getInner(), lanes);
    int64_t piece = across.empty() ? choosePiece(cycles) : transposedPiece / lanes;
    return PointwiseSchedule::get(
        context(), nest, piece, across,
        chooseGrain(nest, form.shape, piece, across.empty() ? cycles : cycles * lanes));
  }
};
} // namespace

std::unique_ptr<KernelPlan> planPointwise(const KernelRequest &request) {
  return !request.anchor ? std::make_unique<PointwisePlan>(request) : nullptr;
}

} // namespace glassine
