#include "tools/trace/Parts.h"

#include "ir/Origin.h"
#include "ir/ops/FlowOps.h"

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

} // namespace glassine::trace
