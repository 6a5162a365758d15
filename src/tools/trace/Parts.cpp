#include "tools/trace/Parts.h"

#include "ir/Origin.h"
#include "ir/ShapeRules.h"
#include "ir/ops/FlowOps.h"
#include "support/Error.h"

namespace glassine::trace {

/// The indices in `to` of the element that has `indices` in `from`, both being row-major.
static Extents reshaped(ArrayRef<int64_t> indices, ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  if (from == to)
    return Extents(indices);
  int64_t position = 0;
  for (auto [index, stride] : llvm::zip(indices, rowMajorStrides(from)))
    position += index * stride;
  Extents result;
  for (auto [extent, stride] : llvm::zip(to, rowMajorStrides(to)))
    result.push_back(position / stride % extent);
  return result;
}

std::optional<Extents> Part::ownIndices(ArrayRef<int64_t> inTensor) const {
  if (inTensor.size() != shape.size())
    return std::nullopt;
  Extents inBox;
  for (auto [index, start, extent] : llvm::zip(inTensor, starts, shape)) {
    if (index < start || index - start >= extent)
      return std::nullopt;
    inBox.push_back(index - start);
  }
  return reshaped(inBox, shape, ownShape);
}

Extents Part::tensorIndices(ArrayRef<int64_t> own) const {
  Extents indices = reshaped(own, ownShape, shape);
  for (auto [index, start] : llvm::zip(indices, starts))
    index += start;
  return indices;
}

std::vector<Part> nameParts(GraphOp graph, const Bindings &bindings) {
  std::vector<Part> parts;
  for (Operation *op : opsIn(graph)) {
    for (const TensorPart &box : partsOf(op->getLoc())) {
      Value value = op->getResult(0);
      Part part{.tensor = box.tensor.str()};
      for (NodeAttr node : nodesOf(op->getLoc()))
        part.nodes.push_back(node.getPosition());
      part.isKnown = llvm::all_of(llvm::concat<const Dim>(box.starts, box.shape, shapeOf(value)),
                                  [&](const Dim &dim) { return bindings.lookup(dim).has_value(); });
      if (part.isKnown) {
        part.starts = bindings(box.starts);
        part.shape = bindings(box.shape);
        part.ownShape = bindings(shapeOf(value));
        if (nameOf(value).empty())
          value.setLoc(withName(value.getLoc(), box.tensor));
      }
      part.storedAs = nameOf(value);
      parts.push_back(std::move(part));
    }
  }
  return parts;
}

/// The indices in its operand of an element of a view. The sizes must be known.
static Extents throughView(Operation *op, const Bindings &bindings, ArrayRef<int64_t> at) {
  Extents from = bindings(shapeOf(op->getOperand(0))), own(at);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return permute(at, inversePermutation(transpose.getPermutation()));
  if (auto slice = dyn_cast<SliceOp>(op)) {
    for (auto [index, start, step] : llvm::zip(own, slice.getStarts(), slice.getSteps()))
      index = bindings(start) + index * step;
    return own;
  }
  return reshaped(at, bindings(shapeOf(op->getResult(0))), from);
}

std::optional<Shown> followView(GraphOp graph, const Bindings &bindings, StringRef tensor,
                                ArrayRef<int64_t> at) {
  std::vector<Operation *> ops = opsIn(graph);
  auto named = llvm::find_if(ops, [&](Operation *op) {
    return isa<ReshapeOp, TransposeOp, SliceOp>(op) &&
           llvm::is_contained(namesOf(op->getLoc()), tensor);
  });
  if (named == ops.end())
    return std::nullopt;
  Shown shown{format("(in {0})", tensor), Extents(at)};
  Operation *op = *named;
  while (isa<ReshapeOp, TransposeOp, SliceOp>(op)) {
    bool isKnown = true;
    for (Operation *each : {op, op->getOperand(0).getDefiningOp()})
      if (each)
        forEachDim(each, [&](const Dim &dim) { isKnown &= bindings.lookup(dim).has_value(); });
    Value source = op->getOperand(0);
    if (!source.getDefiningOp() || !nameOf(source).empty())
      return std::nullopt;
    if (isKnown && op == *named &&
        !llvm::equal(at, bindings(shapeOf(op->getResult(0))),
                     [](int64_t i, int64_t n) { return 0 <= i && i < n; }))
      fail<InputError>("'{0}' has the shape [{1}], and so no element [{2}]", tensor,
                       llvm::iterator_range(bindings(shapeOf(op->getResult(0)))),
                       llvm::iterator_range(at));
    shown.indices = isKnown && shown.indices
                        ? std::optional(throughView(op, bindings, *shown.indices))
                        : std::nullopt;
    op = source.getDefiningOp();
  }
  op->getResult(0).setLoc(withName(op->getLoc(), shown.storedAs));
  return shown;
}

} // namespace glassine::trace
