#include "codegen/generators/common/Sink.h"

#include "codegen/generators/common/Elements.h"

namespace glassine {

void Sink::put(ArrayRef<Result> results) const {
  std::vector<Elements> points;
  for (const auto &[point, value] : results)
    points.emplace_back(*kernel, point).withAnchor(value);
  Elements::storeAll(points, stores);
}

SmallVector<StoreOp> Sink::takePrologueStores() {
  llvm::DenseSet<Operation *> epilogue{kernel->anchor};
  for (Operation &op : *kernel->op.getBody())
    if (llvm::any_of(op.getOperands(),
                     [&](Value v) { return epilogue.contains(v.getDefiningOp()); }))
      epilogue.insert(&op);
  auto isPrologue = [&](StoreOp store) {
    return !epilogue.contains(store) && shapeOf(store.getValue()) == kernel->shape;
  };
  SmallVector<StoreOp> taken = llvm::filter_to_vector(stores, isPrologue);
  llvm::erase_if(stores, isPrologue);
  return taken;
}

Sink Sink::without(StoreOp store) const {
  Sink rest = *this;
  llvm::erase(rest.stores, store);
  return rest;
}

} // namespace glassine
