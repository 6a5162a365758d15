#include "codegen/generators/common/Operands.h"

#include "codegen/generators/common/LongSums.h"

namespace glassine {

Number packedAs(DType packed, const Number &values) {
  return offsetInto(packed, values.dtype()) == 0 ? values.to(packed)
                                                 : (values ^ 0x80).bitCast(packed);
}

static Dim roundedUp(const Dim &length, int64_t granule) {
  return divideExactly(length, granule) ? length : ceilDiv(length, granule) * granule;
}

Operands::Operands(Kernel &kernel, const Contraction &contraction, ContractionSchedule schedule)
    : dot(Dot::of(schedule.getDot(), widened(dtypeOf(kernel.anchor->getResult(0))))),
      sumLength(contraction.depth * contraction.taps),
      paddedLength(roundedUp(sumLength, dot.group * schedule.getUnrolling())), kernel(kernel),
      emit(kernel.emit), contraction(contraction), lhs(kernel.source(kernel.anchor->getOperand(0))),
      rhs(kernel.anchor->getOperand(1)), conv(dyn_cast<ConvOp>(kernel.anchor)),
      width(schedule.getLanes()), isPlanar(schedule.getRows() == RowSource::Planar) {
  if (conv)
    window.emplace(kernel, conv.getWindow(), width, /*overhang=*/false);
}

Shape Operands::summedShape() const {
  Shape shape = conv ? toDims(ConvOp(conv).getWindow().getSize()) : Shape();
  shape.insert(isPlanar ? shape.begin() : shape.end(), contraction.depth);
  return shape;
}

Operands::Term Operands::termAt(const Tap &tap, Index k) {
  return {tap, k,
          isPlanar ? k * contraction.taps + tap.number
                   : tap.number * emit.dim(contraction.depth) + k};
}

Operands::Term Operands::termAt(Index position) {
  SmallVector<Index> indices = unflatten(emit, position, summedShape());
  Index k = isPlanar ? indices.front() : indices.back();
  indices.erase(isPlanar ? indices.begin() : indices.end() - 1);
  Index tap = isPlanar ? position % contraction.taps : position / emit.dim(contraction.depth);
  return {{indices, tap}, k, position};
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
  return sumInBlocks(kernel, loop, dot.sum, initial, addRange);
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

Number Operands::left(const Address &row, Index batch, Index k, Lanes lanes) {
  if (conv)
    return window->read(row, batch * emit.dim(contraction.depth) + k, lanes);
  Address address = row;
  address.stride = emit.dim(lhs.strides().back());
  address.offset = k * address.stride;
  address.indices.back() = k;
  address.axis = std::ssize(lhs.shape()) - 1;
  return Number::read(emit, address, lhs.dtype(), lanes);
}

Number Operands::leftAlongWindow(const Point &row, Index batch, const Term &first, Lanes lanes) {
  Address address = window->row(row, first.tap.indices);
  address.indices[1] = batch * emit.dim(contraction.depth) + first.k;
  address.offset = address.indices[1] * address.stride;
  address.stride = emit.dim(lhs.strides().back());
  address.axis = std::ssize(lhs.shape()) - 1;
  return Number::read(emit, address, lhs.dtype(), lanes);
}

void Operands::indexGroups(Address &address, Index position) {
  int64_t lanes = dot.group * width;
  auto number = [&](Index first, Index step) {
    return Number(emit, DType::U64, emit.sequence(first, step, lanes));
  };
  auto remainder = [](const Number &a, const Number &b) {
    return Number::apply(ScalarFn::Rem, {a, b});
  };
  Number lane = number(0, 1), group = number(dot.group, 0);
  address.laneIndices.assign(address.indices.size(), nullptr);
  address.laneIndices[*address.axis] =
      (number(address.indices[*address.axis], 0) + lane / group).value();
  address.axis.reset();

  int64_t rank = rankOf(rhs);
  Axes axes = conv ? axisRange(2, rank) : Axes();
  axes.insert(isPlanar ? axes.begin() : axes.end(), conv ? 1 : rank - 2);
  Number rest = number(position, 0) + remainder(lane, group);
  for (int64_t axis : llvm::reverse(llvm::drop_begin(axes))) {
    Number extent = number(emit.dim(max(shapeOf(rhs)[axis], 1)), 0);
    address.laneIndices[axis] = remainder(rest, extent).value();
    rest = rest / extent;
  }
  address.laneIndices[axes.front()] = rest.value();
}

Address Operands::right(Index batch, const Term &term, Index column) {
  ArrayRef<Dim> shape = shapeOf(rhs);
  SmallVector<Index> indices;
  if (conv) {
    indices = {batch * emit.dim(contraction.columns) + column, term.k};
    indices.append(term.tap.indices);
  } else {
    indices = broadcastIndices(row(batch, 0).indices().drop_back(2), shape.drop_back(2));
    indices.append({term.k, column});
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
