#include "codegen/generators/attention/Heads.h"

#include "codegen/generators/common/Elements.h"
#include "plan/kinds/Attention.h"
#include "target/Costs.h"

namespace glassine {

Heads::Heads(Kernel &kernel, int64_t width)
    : op(cast<AttentionOp>(kernel.anchor)), queries(kernel.shape.end()[-2]),
      keys(shapeOf(op.getKeys()).back()), depth(shapeOf(op.getQueries()).back()),
      columns(kernel.shape.back()), perGroup(headsPerGroup(op)), dtype(widened(dtypeOf(op))),
      width(width), zero(Number::constant(kernel.emit, Tensor::scalar(dtype, 0), width)),
      kernel(kernel), emit(kernel.emit), scoreShape(shapeOf(op.getScore().getArgument(0))),
      queryMatrices{kernel.source(op.getQueries()), matrices(queries, depth)},
      keyMatrices{kernel.source(op.getKeys()), matrices(depth, keys)},
      valueMatrices{kernel.source(op.getValues()), matrices(keys, columns)} {
  groups = product(kernel.shape.drop_back(perGroup == 1 ? 2 : 3));
}

Shape Heads::matrices(const Dim &rows, const Dim &rowLength) const {
  Shape all(kernel.shape.drop_back(2));
  all.append({rows, rowLength});
  return all;
}

Point Heads::along(ArrayRef<Dim> shape, Index head, Index row, Index column, Lanes lanes) {
  int64_t last = std::ssize(shape) - 1;
  return Point(emit, shape)
      .at(axisRange(0, last - 1), head)
      .at(last - 1, row)
      .at(last, column, lanes);
}

Point Heads::down(ArrayRef<Dim> shape, Index head, Index row, Index column, Lanes lanes) {
  int64_t last = std::ssize(shape) - 1;
  return Point(emit, shape)
      .at(axisRange(0, last - 1), head)
      .at(last, column)
      .at(last - 1, row, lanes);
}

Number Heads::apply(mlir::Region &region, const Point &point, const Number &first) {
  Elements elements(kernel, point);
  elements.define(region.getArgument(0), first.to(dtypeOf(region.getArgument(0))));
  for (auto [argument, extra] : llvm::zip(region.getArguments().drop_front(), op.getExtras()))
    if (!argument.use_empty())
      elements.define(argument, elements.of(extra));
  return elements.of(region.front().back().getOperand(0)).to(dtype);
}

Number Heads::acrossQueries(Index head, Index firstQuery, Index k) {
  return queryMatrices.memory.read(down(queryMatrices.shape, head, firstQuery, k, whole()))
      .to(dtype);
}

Number Heads::query(Index head, Index query, Index k, Lanes lanes) {
  return queryMatrices.memory.read(along(queryMatrices.shape, head, query, k, lanes)).to(dtype);
}

Number Heads::key(Index head, Index key, Index k, Lanes lanes) {
  Point point = down(keyMatrices.shape, head, k, key, lanes);
  return apply(op.getDecodeKeys(), point, keyMatrices.memory.read(point));
}

Number Heads::value(Index head, Index key, Index column, Lanes lanes) {
  Point point = along(valueMatrices.shape, head, key, column, lanes);
  return apply(op.getDecodeValues(), point, valueMatrices.memory.read(point));
}

void Heads::prefetch(const Matrices &operand, int64_t axis, const Point &first) {
  size_t rank = operand.shape.size();
  axis += std::ssize(operand.shape);
  std::optional<int64_t> length = operand.shape[axis].constant();
  int64_t bytes = byteWidth(operand.memory.dtype());
  if (!length || *length * bytes > 16 * costs::cacheLineBytes ||
      broadcastStrides(operand.memory.shape(), operand.memory.strides(), rank)[axis] != 1)
    return;
  Address address = operand.memory.at(first);
  for (int64_t offset = 0; offset < *length; offset += costs::cacheLineBytes / bytes)
    emit.prefetch(address.buffer, address.offset + offset);
}

void Heads::prefetchKey(Index head, Index key) {
  prefetch(keyMatrices, -2, along(keyMatrices.shape, head, 0, key));
}

void Heads::prefetchValue(Index head, Index key) {
  prefetch(valueMatrices, -1, along(valueMatrices.shape, head, key, 0));
}

Point Heads::scoresOfQueries(Index head, Index firstQuery, Index key) {
  return down(scoreShape, head, firstQuery, key, whole());
}

Point Heads::scoresOfKeys(Index head, Index query, Index firstKey, Lanes lanes) {
  return along(scoreShape, head, query, firstKey, lanes);
}

Point Heads::result(Index head, Index query, Index column, Lanes lanes) {
  return along(kernel.shape, head, query, column, lanes);
}

Heads::KeyRange Heads::visibleKeys(Index count, int64_t granule,
                                   function_ref<std::pair<Index, Index>(Index)> queryAt) {
  Index all = emit.dim(keys);
  if (op.getVisible().empty())
    return {0, all};
  auto asNumber = [&](Index index) { return Number(emit, DType::I64, emit.sequence(index, 0, 1)); };
  Number none = asNumber(0), end = asNumber(all);
  Values bounds =
      emit.loop(0, count, 1, {end.value(), none.value()}, [&](Index number, const Values &before) {
        auto [head, query] = queryAt(number);
        Elements elements(kernel, along(scoreShape, head, query, 0));
        Number first = elements.of(op.getVisible()[0]), last = elements.of(op.getVisible()[1]);
        Number isBlind = last < first;
        return Values{
            Number::apply(ScalarFn::Min, {none.with(before[0]), select(isBlind, none, first)})
                .value(),
            Number::apply(ScalarFn::Max, {none.with(before[1]), select(isBlind, end, last + 1)})
                .value()};
      });
  Index first = max(emit.index(bounds[0]), 0) / granule * granule;
  Index last = (min(emit.index(bounds[1]), all) + (granule - 1)) / granule * granule;
  return {first, max(last - first, 0)};
}

Number Heads::load(Value buffer, Index offset) {
  return Number::read(emit, {.buffer = buffer, .offset = offset}, dtype, whole());
}

Number Heads::save(Value buffer, Index offset, const Number &number) {
  number.write({.buffer = buffer, .offset = offset}, {number.width(), nullptr});
  return number;
}

} // namespace glassine
