#include "codegen/generators/common/Streams.h"

#include "ir/ops/OpRoles.h"
#include "plan/Layouts.h"
#include "target/Costs.h"

namespace glassine {

/// Whether the op loads or stores an element of its own at each point of `shape`.
static bool isStreamed(Operation *op, ArrayRef<Dim> shape) {
  bool isPointwiseAccess =
      isa<StoreOp>(op) || (isa<LoadOp>(op) && llvm::all_of(op->getUses(), readsPointwise));
  return isPointwiseAccess && shapeOf(tensorOf(op)) == shape &&
         spansShape(shape, stridesOf(op, shape.size()));
}

void fetchResults(Kernel &kernel, const Point &point, int64_t lineAxis, int64_t count, int64_t axis,
                  int64_t distance) {
  for (Operation &op : *kernel.op.getBody()) {
    if (!isStreamed(&op, kernel.shape))
      continue;
    TensorAccess tensor = kernel.access(&op);
    if (tensor.strides()[lineAxis] != 1)
      continue;
    Address first = tensor.at(point);
    for (int64_t at = 0; at < count; at += costs::cacheLineBytes / byteWidth(tensor.dtype()))
      kernel.emit.prefetch(first.buffer,
                           first.offset + kernel.emit.dim(tensor.strides()[axis] * distance) + at);
  }
}

SmallVector<Index> lastTapOf(Operation *anchor) {
  SmallVector<Index> tap;
  if (WindowAttr window = windowOf(anchor))
    for (int64_t size : window.getSize())
      tap.push_back(size - 1);
  return tap;
}

} // namespace glassine
