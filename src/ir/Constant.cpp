#include "ir/Constant.h"

#include "ir/ShapeRules.h"
#include "ir/ops/GraphOps.h"
#include "support/Error.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

/// Enough for shapes, axes and scalars, which rewrites compare and readers want to see.
constexpr int64_t maxInlineElements = 64;

/// The recipes that `recipe` is made from.
static SmallVector<Attribute> partsOf(Attribute recipe) {
  if (auto strided = dyn_cast<StridedAttr>(recipe))
    return {strided.getSource()};
  if (auto mapped = dyn_cast<MappedAttr>(recipe))
    return SmallVector<Attribute>(mapped.getOperands());
  if (auto joined = dyn_cast<JoinedAttr>(recipe))
    return SmallVector<Attribute>(joined.getParts());
  if (auto patched = dyn_cast<PatchedAttr>(recipe))
    return {patched.getSource(), patched.getStarts(), patched.getPatches()};
  return {};
}

DType dtypeOfRecipe(Attribute recipe) {
  return llvm::TypeSwitch<Attribute, DType>(recipe)
      .Case<InlineAttr, StoredAttr, MappedAttr>([](auto typed) { return typed.getDtype(); })
      .Default([](Attribute other) { return dtypeOfRecipe(partsOf(other).front()); });
}

int64_t lengthOfRecipe(Attribute recipe) {
  return llvm::TypeSwitch<Attribute, int64_t>(recipe)
      .Case([](InlineAttr attr) { return attr.getBytes().size() / byteWidth(attr.getDtype()); })
      .Case([](StoredAttr attr) { return attr.getCount(); })
      .Case([](StridedAttr attr) { return elementCount(attr.getShape()); })
      .Case([](MappedAttr attr) { return lengthOfRecipe(attr.getOperands().front()); })
      .Case([](PatchedAttr attr) { return lengthOfRecipe(attr.getSource()); })
      .Case([](JoinedAttr attr) {
        int64_t length = 0;
        for (Attribute part : attr.getParts())
          length += lengthOfRecipe(part);
        return length;
      });
}

int64_t recipeComplexity(Attribute recipe, int64_t limit) {
  SmallVector<Attribute> pending{recipe};
  int64_t count = 0;
  for (; count < limit && !pending.empty(); ++count)
    pending.append(partsOf(pending.pop_back_val()));
  return count;
}

void releaseUnusedConstants(Operation *root) {
  llvm::StringSet<> sources;
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](StoredAttr stored) { sources.insert(stored.getSource()); });
  root->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  storeOf(root->getContext()).keepOnly(sources);
}

Constant Constant::of(MLIRContext *context, const Tensor &tensor, StringRef name) {
  if (isReference(tensor.dtype()))
    throw InternalError("a constant cannot hold pointers");
  if (tensor.size() <= maxInlineElements)
    return {InlineAttr::get(context, tensor.dtype(), tensor.bytes()), tensor.shape()};
  return stored(context, name, tensor.dtype(), tensor.shape(), storeOf(context).add(tensor), 0);
}

Constant Constant::stored(MLIRContext *context, StringRef name, DType dtype,
                          ArrayRef<int64_t> shape, StringRef source, int64_t offset) {
  int64_t count = elementCount(shape);
  if (count > maxInlineElements)
    return {StoredAttr::get(context, name, count, dtype, source, offset), shape};
  StringRef bytes = storeOf(context).bytes(source).substr(offset, count * byteWidth(dtype));
  return {InlineAttr::get(context, dtype, bytes), shape};
}

mlir::LogicalResult ConstantOp::verify() {
  if (!constantValues(shapeOf(*this)) || product(shapeOf(*this)) != lengthOfRecipe(getRecipe()) ||
      dtypeOf(*this) != dtypeOfRecipe(getRecipe()))
    return emitOpError("must have its recipe's length and element type");
  return mlir::success();
}

std::optional<Constant> Constant::of(Value value) {
  auto op = value.getDefiningOp<ConstantOp>();
  if (!op)
    return std::nullopt;
  return Constant(op.getRecipe(), *constantValues(shapeOf(value)));
}

DType Constant::dtype() const { return dtypeOfRecipe(elements); }

TensorType Constant::type() const {
  return TensorType::get(elements.getContext(), toDims(extents), dtype());
}

//===--- Views ------------------------------------------------------------------------------===//

Constant::View Constant::view() const {
  if (auto strided = dyn_cast<StridedAttr>(elements)) {
    if (auto strides = reshapedStrides(toDims(strided.getShape()), toDims(strided.getStrides()),
                                       toDims(extents)))
      return {strided.getSource(), strided.getOffset(), *constantValues(*strides)};
  }
  return {elements, 0, rowMajorStrides(extents)};
}

Constant Constant::fromView(View view, ArrayRef<int64_t> shape) {
  MLIRContext *context = view.source.getContext();
  if (elementCount(shape) == 0)
    return {InlineAttr::get(context, dtypeOfRecipe(view.source), ""), shape};
  bool isWhole = view.offset == 0 && elementCount(shape) == lengthOfRecipe(view.source);
  for (auto [extent, stride, dense] : llvm::zip(shape, view.strides, rowMajorStrides(shape))) {
    if (extent == 1)
      stride = 0;
    else
      isWhole &= stride == dense;
  }
  if (isWhole)
    return {view.source, shape};
  return {StridedAttr::get(context, view.source, view.offset, shape, view.strides), shape};
}

Constant Constant::transpose(ArrayRef<int64_t> permutation) const {
  View result = view();
  result.strides = permute<int64_t>(result.strides, permutation);
  return fromView(result, permute<int64_t>(extents, permutation));
}

Constant Constant::broadcast(ArrayRef<int64_t> shape) const {
  if (ArrayRef(extents) == shape)
    return *this;
  View result = view();
  result.strides =
      *constantValues(broadcastStrides(toDims(extents), toDims(result.strides), shape.size()));
  return fromView(result, shape);
}

Constant Constant::slice(ArrayRef<int64_t> starts, ArrayRef<int64_t> steps,
                         ArrayRef<int64_t> shape) const {
  View result = view();
  for (auto [stride, start, step, extent] : llvm::zip(result.strides, starts, steps, shape)) {
    result.offset += start * stride;
    // A step that is never taken may be large enough to overflow.
    stride *= extent > 1 ? step : 0;
  }
  return fromView(result, shape);
}

Constant Constant::withoutBroadcast() const {
  if (size() == 0)
    return *this;
  View result = view();
  Extents shape = extents;
  for (auto [extent, stride] : llvm::zip(shape, result.strides))
    if (stride == 0)
      extent = 1;
  return shape == extents ? *this : fromView(result, shape);
}

//===--- Combinations -----------------------------------------------------------------------===//

static Extents broadcastExtents(ArrayRef<Constant> operands) {
  Shape shape;
  for (const Constant &operand : operands)
    shape = broadcastShapes(shape, toDims(operand.shape()));
  return *constantValues(shape);
}

Constant Constant::map(ScalarFn fn, DType result, ArrayRef<Constant> operands) {
  // What all operands repeat is computed once, and stays visibly a broadcast.
  auto distinct = llvm::map_to_vector(operands, std::mem_fn(&Constant::withoutBroadcast));
  Extents shape = broadcastExtents(distinct);
  SmallVector<Attribute> recipes;
  for (const Constant &operand : distinct)
    recipes.push_back(operand.broadcast(shape).recipe());
  Constant mapped(MappedAttr::get(recipes.front().getContext(), fn, result, recipes), shape);
  return mapped.broadcast(broadcastExtents(operands));
}

Constant Constant::patched(const Constant &starts, const Constant &patches) const {
  if (starts.size() == 0)
    return *this;
  return {PatchedAttr::get(elements.getContext(), elements, starts.recipe(), patches.recipe()),
          extents};
}

Constant Constant::concat(ArrayRef<Constant> parts, int64_t axis) {
  // With the axis outermost, the parts simply follow one another.
  Extents toFront{axis};
  llvm::append_range(toFront, otherAxes(parts.front().shape().size(), axis));
  Extents shape = permute(parts.front().shape(), toFront);
  shape.front() = 0;
  SmallVector<Attribute> recipes;
  for (const Constant &part : parts) {
    recipes.push_back(part.transpose(toFront).recipe());
    shape.front() += part.shape()[axis];
  }
  Constant joined(JoinedAttr::get(recipes.front().getContext(), recipes), shape);
  return joined.transpose(inversePermutation(toFront));
}

} // namespace glassine
