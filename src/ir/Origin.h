#pragma once

#include "ir/Dialect.h"

/// An op's location is its origin: the ONNX nodes that it came from, and the ONNX tensors that its
/// result equals. Values keep ONNX's axis order, so a name needs no layout until planning. Any
/// other kind of location, as in hand-written IR, reads as an empty origin.
namespace glassine {

/// The origin of an op that was made for `node` and has no name yet.
Location originOf(NodeAttr node);

/// The nodes of all `origins`, without names. Merging along a chain of n nodes costs O(n log n).
Location mergeNodes(MLIRContext *context, ArrayRef<Location> origins);

/// `origin` with one more name.
Location withName(Location origin, StringRef tensor);

/// `origin` with the names of `other` too, for when both values are known to be equal.
Location withNamesOf(Location origin, Location other);

/// A box of an ONNX tensor. A value that equals it has its elements in row-major order, perhaps
/// under another shape.
struct TensorPart {
  StringRef tensor;
  Shape starts, shape;
};

/// `origin`, for a value that equals the box of `whole` with that corner and shape.
Location withPartOf(Location origin, Value whole, ArrayRef<Dim> starts, ArrayRef<Dim> shape);
SmallVector<TensorPart> partsOf(Location origin);

/// The nodes of an origin, in the order of execution.
SmallVector<NodeAttr> nodesOf(Location origin);
SmallVector<StringRef> namesOf(Location origin);

/// One ONNX name of the value, or an empty string.
StringRef nameOf(Value value);

/// The value's name as the IR prints it: `fc.Gemm_output_0` for "/fc/Gemm_output_0".
std::string identifierOf(Value value);

/// The node to blame when the op fails: its earliest, since an op that can fail only absorbs later
/// duplicates of itself. A node named "?" stands in for an empty origin.
NodeAttr blamedNode(Location origin);

/// A source line without its folders, which are of the machine that exported the model.
StringRef shortSource(StringRef source);

/// The node as errors show it: "node '/fc/Gemm' (Gemm)". See `runtime::describeNode`.
std::string describeNode(StringRef name, StringRef op, StringRef module, StringRef source);
std::string describe(NodeAttr node);

} // namespace glassine
