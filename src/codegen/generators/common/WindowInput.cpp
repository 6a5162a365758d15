#include "codegen/generators/common/WindowInput.h"

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"

namespace glassine {

Number paddingOf(Kernel &kernel) {
  if (isIntegerProduct(kernel.anchor))
    return Elements(kernel, Point(kernel.emit, kernel.shape)).of(zeroPointsOf(kernel.anchor)[0]);
  auto pool = dyn_cast<PoolOp>(kernel.anchor);
  return Number::constant(
      kernel.emit,
      identityOf(pool ? pool.getKind() : Reduction::Sum, dtypeOf(kernel.anchor->getOperand(0))), 1);
}

WindowInput::WindowInput(Kernel &kernel, WindowAttr window, int64_t width, bool overhang)
    : kernel(kernel), input(kernel.source(kernel.anchor->getOperand(0))), window(window),
      padding(paddingOf(kernel)) {
  for (auto [before, after] : llvm::zip(window.getBefore(), window.getAfter()))
    needsTest.push_back(!provablyAtMost(before, 0) || !provablyAtMost(after, 0));
  needsTest.back() |= overhang;

  Dim channels = input.shape()[1];
  bool adjacent = channels == 1 || input.strides()[1] == 1;
  if (!llvm::is_contained(needsTest, true) || !adjacent)
    return;
  Dim length = ceilDiv(channels, width) * width;
  paddingRow = kernel.scratch(padding.dtype(), length);
  forEachVector(kernel.emit, length, width, [&](Index channel, Lanes lanes) {
    padding.splat(width).write({.buffer = paddingRow, .offset = channel}, lanes);
  });
}

Address WindowInput::row(const Point &output, ArrayRef<Index> tap, Value inside) {
  Emitter &emit = kernel.emit;
  ArrayRef<Dim> strides = input.strides();
  Shape outputStrides{strides[0], 0};
  SmallVector<Index> indices{output.indices()[0], 0};
  Index tapOffset = input.start();
  for (auto [axis, step, dilation, before] :
       llvm::enumerate(window.getStrides(), window.getDilations(), window.getBefore())) {
    Index shift = tap[axis] * dilation - emit.dim(before);
    outputStrides.push_back(strides[axis + 2] * step);
    tapOffset = tapOffset + shift * emit.dim(strides[axis + 2]);
    indices.push_back(output.indices()[axis + 2] * step + shift);
    if (needsTest[axis])
      inside = emit.both(inside, emit.inRange(indices.back(), emit.dim(input.shape()[axis + 2])));
  }

  Address address = input.atOffset(0, indices);
  address.buffer =
      emit.advance(address.buffer, output.offset(outputStrides) + tapOffset, padding.dtype());
  address.stride = emit.dim(strides[1]);
  address.axis = 1;
  if (paddingRow)
    address.buffer = emit.select(inside, address.buffer, paddingRow);
  else
    address.valid = inside;
  return address;
}

Number WindowInput::read(Address row, Index channel, Lanes lanes) {
  row.offset = channel * row.stride;
  row.indices[1] = channel;
  return Number::read(kernel.emit, row, padding.dtype(), lanes)
      .where(row.valid, padding.splat(lanes.width));
}

} // namespace glassine
