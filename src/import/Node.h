#pragma once

#include "import/Call.h"
#include "import/Lists.h"
#include "import/specialize/KnownValues.h"
#include "support/Error.h"

namespace onnx {
class NodeProto;
} // namespace onnx

namespace glassine {

class Importer;

/// An operand of `Node::map`. A number takes the element type of the tensors beside it.
struct Operand {
  Operand(Value value) : value(value) {}
  Operand(double number) : number(number) {}

  Value value;
  double number = 0;
};

/// One ONNX node, as the function that imports it sees it. Its operands' number and element types
/// and its attributes' names and types have been checked against ONNX's schema. A `ModelError`
/// thrown from here gains the node's name and its operands' types.
class Node {
public:
  Node(Importer &importer, const onnx::NodeProto &proto, ArrayRef<Value> operands);

  /// The version of the op's domain.
  int64_t opset() const;
  /// The whole importer, which ops on lists and ops with subgraphs need.
  Importer &importer() { return whole; }
  GraphBuilder emit() { return cursor.emit(); }
  Assumptions &assumptions() { return assumed; }
  KnownValues &values() { return known; }

  //===--- Operands and results -------------------------------------------------------------===//

  /// An operand that the schema requires.
  Value input(size_t index) const { return operands[index]; }
  /// Null if the operand is left out.
  Value optionalInput(size_t index) const {
    return index < operands.size() ? input(index) : Value();
  }
  ArrayRef<Value> inputs() const { return operands; }
  /// An operand of one element, as rank 0. Null if it is left out.
  Value scalarInput(size_t index, StringRef what);
  /// The elements of an operand that lists the extents of a shape, guarded against negative ones.
  Shape extentsInput(size_t index);
  /// Integers that must be known to compile. ONNX moved many such lists from an attribute to an
  /// operand, so this takes whichever the node has.
  std::optional<Extents> integers(StringRef name, size_t index);
  /// As `integers`, where they may be dims.
  std::optional<Shape> dims(StringRef name, size_t index);

  /// Casts each operand of a narrow type to the type in which arithmetic on it is done.
  void widenInputs();
  /// This node with other operands, for an op that does another's work with the same attributes.
  Node withInputs(ArrayRef<Value> others) const { return {whole, proto, others}; }

  /// Imports the function by which ONNX defines the op. Sets the outputs, and returns the first.
  Value inlineDefinition();

  size_t outputCount() const { return results.size(); }
  /// Whether the model gives that output a name.
  bool wantsOutput(size_t index) const;
  /// The first output is what the importing function returns. Any other that is never set is an
  /// error only if the model uses it.
  void setOutput(size_t index, Value value) { results[index] = value; }
  ArrayRef<Value> outputs() const { return results; }

  //===--- Attributes -----------------------------------------------------------------------===//

  bool hasAttr(StringRef name) const;
  int64_t intAttr(StringRef name, int64_t fallback = 0) const;
  bool flagAttr(StringRef name, bool fallback = false) const { return intAttr(name, fallback); }
  float floatAttr(StringRef name, float fallback = 0) const;
  Extents intsAttr(StringRef name, ArrayRef<int64_t> fallback = {}) const;
  SmallVector<float> floatsAttr(StringRef name) const;
  /// Empty if it is left out.
  StringRef stringAttr(StringRef name) const;
  std::vector<std::string> stringsAttr(StringRef name) const;
  /// One of `choices`, of which the first is the default.
  StringRef choiceAttr(StringRef name, ArrayRef<StringRef> choices) const;
  DType dtypeAttr(StringRef name, DType fallback = DType::F32) const;
  /// An axis of `x`, counted from the front.
  int64_t axisAttr(StringRef name, Value x, int64_t fallback) const;
  /// The attribute must be there.
  Value tensorAttr(StringRef name);
  /// The attribute's tensor itself, for a table that is needed to compile.
  Tensor tensorAttrValue(StringRef name);
  /// The contents of a list whose type is given by an attribute.
  Contents typeAttr(StringRef name) const;
  /// Imports the graph in an attribute wherever ops are being made. Returns its outputs.
  SmallVector<Value> importGraphAttr(StringRef name, ArrayRef<Value> inputs);
  /// The rank that such a graph declares for one of its inputs, or else 0.
  int64_t graphInputRank(StringRef name, size_t index) const;

  //===--- Calls ----------------------------------------------------------------------------===//

  SmallVector<Value> call(const Call &call);
  /// A new symbol for a dim of the next call's results. `name` says what it counts.
  Dim sizeFromRun(StringRef name, Range range = {});
  /// A tensor of numbers or of strings.
  Value constant(const Tensor &tensor);
  /// A vector of strings.
  Value strings(ArrayRef<std::string> texts);

  //===--- Making shapes agree --------------------------------------------------------------===//

  /// A scalar function of operands that broadcast as in ONNX.
  Value map(ScalarFn fn, ArrayRef<Operand> inputs);
  /// A dim as a rank-0 int64 tensor.
  Value scalar(const Dim &dim) { return emit().dims(dim, {}); }

  /// Retypes `inputs` so that they visibly broadcast, apart from their last `ignored` axes.
  void prepareBroadcast(llvm::MutableArrayRef<Value> inputs, size_t ignored = 0);
  /// `input`, broadcast with `shape` in both directions.
  Value expand(Value input, ArrayRef<Dim> shape);

  /// Requires that two dims are equal, and returns the simpler.
  Dim unify(const Dim &a, const Dim &b, StringRef reason);
  /// Requires that `input` has `shape`, and returns it with that type.
  Value conform(Value input, ArrayRef<Dim> shape, StringRef reason);
  /// As `conform`, for one axis.
  Value conformAxis(Value input, int64_t axis, const Dim &extent, StringRef reason);
  /// Requires that `dim` is not negative, and returns it in a form that shows this if it can.
  Dim extent(const Dim &dim, StringRef reason);
  /// Requires that `divisor` divides `dim`, and returns the quotient.
  Dim quotient(const Dim &dim, const Dim &divisor, StringRef reason);

private:
  /// The extent to which two broadcast, under whatever guards that takes.
  Dim broadcastDims(const Dim &a, const Dim &b);
  /// Gives an axis the extent `target`, which it has already unless its own is 1.
  Value stretch(Value input, int64_t axis, const Dim &target);

  Importer &whole;
  const onnx::NodeProto &proto;
  Cursor &cursor;
  Assumptions &assumed;
  KnownValues &known;
  SmallVector<Value> operands, results;
};

/// Counts a possibly negative axis from the front.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// The same for distinct axes, which keep their order.
Axes normalizeAxes(ArrayRef<int64_t> axes, int64_t rank);

} // namespace glassine
