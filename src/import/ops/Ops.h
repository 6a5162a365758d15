#pragma once

#include "import/Node.h"

/// The table of ONNX ops. Each family's file has the functions that import its ops, and its rows.
namespace glassine {

struct OpImporter {
  /// The op's name. Outside ONNX's own domain, the domain and a dot come before it.
  StringRef op;
  /// Returns the node's first output.
  Value (*import)(Node &node);
};
using OpFamily = std::vector<OpImporter>;

/// Null if the op is not supported.
const OpImporter *findImporter(StringRef op);

/// For an op that takes several steps: 16-bit floats go through them in float32, and round once.
template <Value (*Import)(Node &)>
Value inFloat32(Node &node) {
  DType dtype = dtypeOf(node.input(0));
  node.widenInputs();
  return node.emit().cast(Import(node), dtype);
}

/// `x` with `count` more axes of extent 1 at the end.
Value withTrailingAxes(Node &node, Value x, int64_t count);

/// An int64 tensor that counts along `axis` when it is broadcast to `shape`.
Value indicesAlong(Node &node, ArrayRef<Dim> shape, int64_t axis);

/// The part of `x` that starts at `start` along one axis, which must be in range.
Value sliceAxis(Node &node, Value x, int64_t axis, const Dim &start, const Dim &count);

/// The same at one position, without that axis.
Value pickAlong(Node &node, Value x, int64_t axis, const Dim &position);

Value reversed(Node &node, Value x, int64_t axis);

/// Requires that the other axes agree.
Value concatenate(Node &node, ArrayRef<Value> parts, int64_t axis);

/// The operands of a gather or a scatter, and the shape that it loops over.
struct Indexing {
  SmallVector<Value> indices;
  Axes axes;
  Shape shape;
};

/// As GatherND and ScatterND index: the last axis of `indices` holds coordinates.
Indexing indexingByCoordinates(Node &node, Value data, Value indices, int64_t batch);

/// As GatherElements and ScatterElements index, along the node's attribute 'axis'.
Axes axesOfElements(Node &node, Value data, Value indices);

/// A tensor of `shape` whose elements are all `number`.
Value filled(Node &node, DType dtype, ArrayRef<Dim> shape, double number);

/// Floats that are whole numbers, as the nearest values of an integer type.
Value saturate(Node &node, Value x, DType dtype);

/// `(sum of |x|^p)^(1/p)`, where `sum` adds up whichever elements belong together.
Value lpNorm(Node &node, Value x, int64_t p, function_ref<Value(Value)> sum);

} // namespace glassine
