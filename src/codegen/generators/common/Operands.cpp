#include "codegen/generators/common/Operands.h"

#include "codegen/generators/common/LongSums.h"

namespace glassine {

Operands::Operands(Kernel &kernel, const Contraction &contraction, int64_t width)
    : kernel(kernel), emit(kernel.emit), contraction(contraction),
      lhs(kernel.source(kernel.anchor->getOperand(0))), rhs(kernel.anchor->getOperand(1)),
      conv(dyn_cast<ConvOp>(kernel.anchor)) {
  if (conv)
    window.emplace(kernel, conv.getWindow(), Tensor::scalar(dtypeOf(conv), 0), width,
                   /*overhang=*/false);
}

Values Operands::tapLoops(const Tap &outer, const Values &initial, TapBody body) {
  if (!conv || outer.indices.size() == conv.getWindow().getSize().size())
    return body(outer, initial);
  int64_t size = conv.getWindow().getSize()[outer.indices.size()];
  return emit.loop(0, size, 1, initial, [&](Index index, const Values &carried) {
    Tap tap{outer.indices, outer.number * size + index};
    tap.indices.push_back(index);
    return tapLoops(tap, carried, body);
  });
}

Values Operands::sumOverTaps(const Values &initial, TapBody body) {
  SumLoop loop{.steps = contraction.taps, .termsPerStep = contraction.depth};
  auto addRange = [&](Index begin, Index end, const Values &sums) {
    // Nested loops find a tap's indices with no division.
    if (begin.is(0) && end.is(contraction.taps))
      return forEachTap(sums, body);
    return emit.loop(begin, end, 1, sums, [&](Index number, const Values &before) {
      return body({unflatten(emit, number, toDims(conv.getWindow().getSize())), number}, before);
    });
  };
  return sumInBlocks(kernel, loop, widened(lhs.dtype()), initial, addRange);
}

Point Operands::row(Index batch, Index row) {
  return Point(emit, kernel.shape).at(contraction.batchAxes, batch).at(contraction.rowAxes, row);
}

Point Operands::result(const Point &row, Index batch, Index column, Lanes lanes) {
  Index groupStart = conv ? batch * emit.dim(contraction.columns) : 0;
  return row.at(contraction.columnAxis, groupStart + column, lanes);
}

Address Operands::leftRow(const Point &row, const Tap &tap) {
  if (conv)
    return window->row(row, tap.indices);
  Address address = lhs.at(row);
  address.buffer = emit.advance(address.buffer, address.offset, lhs.dtype());
  return address;
}

Number Operands::left(const Address &row, Index batch, Index k) {
  if (conv)
    return window->read(row, batch * emit.dim(contraction.depth) + k, {});
  Address address = row;
  address.offset = k * emit.dim(lhs.strides().back());
  address.indices.back() = k;
  return Number::read(emit, address, lhs.dtype(), {});
}

Address Operands::right(Index batch, const Tap &tap, Index k, Index column) {
  ArrayRef<Dim> shape = shapeOf(rhs);
  SmallVector<Index> indices;
  if (conv) {
    indices = {batch * emit.dim(contraction.columns) + column, k};
    indices.append(tap.indices);
  } else {
    indices = broadcastIndices(row(batch, 0).indices().drop_back(2), shape.drop_back(2));
    indices.append({k, column});
  }
  int64_t axis = conv ? 0 : std::ssize(shape) - 1;
  Address address{.tensor = emit.builder.getStringAttr(nameOf(rhs)), .indices = indices};
  if (rhs.getDefiningOp<LoadOp>()) {
    TensorAccess weights = kernel.source(rhs);
    address = weights.isPacked() ? weights.atOffset(0, indices) : weights.element(indices);
    address.stride = weights.isPacked() ? 1 : emit.dim(weights.strides()[axis]);
  }
  address.axis = axis;
  return address;
}

} // namespace glassine
