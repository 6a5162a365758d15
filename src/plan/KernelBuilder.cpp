#include "plan/KernelBuilder.h"

namespace glassine {

KernelBuilder::KernelBuilder(mlir::ModuleOp module, StringRef name, Location origin,
                             llvm::DenseSet<Value> &listed)
    : builder(mlir::OpBuilder::atBlockEnd(module.getBody())), listed(listed) {
  kernelOp = KernelOp::create(builder, origin, name, /*schedule=*/nullptr, /*fma=*/false);
  builder.createBlock(&kernelOp.getBodyRegion());
}

mlir::BlockArgument KernelBuilder::parameterFor(Value buffer) {
  size_t position = llvm::find(buffers, buffer) - buffers.begin();
  if (position == buffers.size()) {
    buffers.push_back(buffer);
    kernelOp.getBody()->addArgument(buffer.getType(), builder.getUnknownLoc());
  }
  return kernelOp.getBody()->getArgument(position);
}

LayoutAttr KernelBuilder::place(Value original, mlir::BlockArgument parameter, const View &view,
                                SmallVector<Attribute> &tensors) {
  // The stride of an axis of extent 1 is arbitrary, and would keep equal kernels apart.
  Shape strides = broadcastStrides(shapeOf(original), view.strides, view.strides.size());
  auto layout = LayoutAttr::get(builder.getContext(), view.offset, strides);
  // A value that many equal ones were merged into has as many names as users, so only the first
  // step lists them all.
  SmallVector<StringRef> names;
  if (listed.insert(original).second)
    names = namesOf(original.getLoc());
  else if (StringRef name = nameOf(original); !name.empty())
    names = {name};
  for (StringRef name : names)
    tensors.push_back(PlacedAttr::get(builder.getContext(), name, typeOf(original),
                                      parameter.getArgNumber(), layout));
  return layout;
}

Value KernelBuilder::load(Value original, const View &view) {
  mlir::BlockArgument parameter = parameterFor(view.buffer);
  return LoadOp::create(builder, original.getLoc(), original.getType(), parameter,
                        place(original, parameter, view, reads), /*transformed=*/nullptr);
}

Value KernelBuilder::loadPanels(Value original, Value buffer, PanelsAttr layout,
                                PatchAttr transformed) {
  return LoadOp::create(builder, original.getLoc(), original.getType(), parameterFor(buffer),
                        layout, transformed);
}

Value KernelBuilder::clone(Operation *op, ArrayRef<Value> operands) {
  llvm::append_range(checks, checksOf(op));
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  return copy->getResult(0);
}

void KernelBuilder::store(Value value, Value original, const View &view) {
  mlir::BlockArgument parameter = parameterFor(view.buffer);
  StoreOp::create(builder, original.getLoc(), value, parameter,
                  place(original, parameter, view, writes), /*extreme=*/nullptr);
}

void KernelBuilder::storeExtreme(Value value, ReduceOp extreme, const View &view) {
  completes(extreme, view);
  StoreOp::create(builder, extreme.getLoc(), value, parameterFor(view.buffer),
                  LayoutAttr::get(builder.getContext(), view.offset, Shape(rankOf(value), Dim(0))),
                  extreme.getKindAttr());
}

void KernelBuilder::completes(Value original, const View &view) {
  place(original, parameterFor(view.buffer), view, writes);
}

void KernelBuilder::launch(mlir::OpBuilder &steps) {
  LaunchOp::create(steps, kernelOp.getLoc(), kernelOp.getSymName(), buffers, kernelOp.getSymName(),
                   steps.getArrayAttr(reads), steps.getArrayAttr(writes),
                   steps.getArrayAttr(checks), /*copies_past=*/false);
}

} // namespace glassine
