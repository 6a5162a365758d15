#pragma once

#include "import/Call.h"
#include "import/Import.h"
#include "import/Lists.h"
#include "import/model/TensorData.h"
#include "import/specialize/KnownValues.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace onnx {
class GraphProto;
class NodeProto;
} // namespace onnx

namespace glassine {

/// Turns the nodes of a model's graphs into ops at the cursor.
class Importer {
public:
  Importer(MLIRContext *context, mlir::Block &block, const Model &model,
           const Specialization &specialization, const ImportListener &listener);

  using NamedValues = std::vector<std::pair<std::string, Value>>;

  /// Imports the main graph or, from within one of its nodes, a subgraph, and returns its outputs.
  /// `inputs` take the place of any initializers of the same names.
  SmallVector<Value> importGraph(const onnx::GraphProto &graph, const NamedValues &inputs);

  /// The version of its domain that a node is written in.
  int64_t versionFor(const onnx::NodeProto &node) const;
  /// Whether another way to import a node would be no answer to the error.
  bool isFinal(const ModelError &error) const;
  /// Whether nodes have been imported again more often than the limit allows.
  bool isExhausted() const;

  /// How far import has got, for going back there.
  struct Progress {
    int64_t nodes;
    size_t labels, listed, renamed;
  };
  Progress progress() const;
  void rewind(const Progress &to);

  //===--- Calls.cpp ------------------------------------------------------------------------===//

  /// As `Node` has them.
  SmallVector<Value> emitCall(const Call &call);
  Dim sizeFromRun(StringRef name, Range range = {});
  /// Of numbers or of strings.
  Value emitTensor(const Tensor &tensor, StringRef name);
  Value emitTensor(const onnx::TensorProto &tensor, StringRef name);

  /// For a branch, a loop or a call.
  std::string newLabel();
  /// Makes the `gl.result` of each result of such an op.
  SmallVector<Value> resultsOf(Operation *flow);

  /// Of a list, or of a tensor as if it were its own item.
  Contents contentsOf(Value value) const;
  /// What holds of the list once it has `item` too. Throws `ModelError` if their types differ.
  Contents withItem(const Contents &list, Value item) const;
  Value emitList(const Contents &empty, ArrayRef<Value> items);
  Value emitOptional(Value item);
  /// A call whose one result is such a list.
  Value emitListCall(Call call, const Contents &contents);
  Value emitItem(Value list, const Dim &position);
  /// With a size from the run for each dim that is not known.
  Shape itemShape(Value list);

  /// The innermost node that is being imported.
  const onnx::NodeProto *current = nullptr;
  /// The version of ONNX's own domain in which the current node is written.
  int64_t opset;
  /// Whether the current node is from ONNX's definition of an op. The user has never seen it, so
  /// its ops belong to the user's node and its tensors have no names.
  bool isInDefinition = false;
  Cursor cursor;
  Assumptions assumptions;
  KnownValues values;
  TensorData tensors;
  llvm::DenseMap<Value, Contents> lists;
  /// The If nodes whose branches could not share a `gl.if`, each with whether its first is valid.
  /// To try those again whenever an outer If starts again would take exponential time.
  llvm::DenseMap<const onnx::NodeProto *, bool> guardedIfs;

private:
  /// What a name stands for. An initializer becomes a value when it is first used.
  struct Definition {
    Value value;
    const onnx::TensorProto *initializer = nullptr;
    /// The node that makes it, once that is imported.
    NodeAttr maker;
    /// Its name in the IR, which unlike ONNX's is unique across subgraphs.
    std::string label;
  };
  struct Scope {
    llvm::StringMap<Definition> definitions;
    /// Goes before the names that are made up in it.
    std::string prefix;
    /// Where its initializers go, so that all its nodes can use them.
    mlir::Block *block;
  };

  void declareNames(const onnx::GraphProto &graph, const NamedValues &inputs);
  /// Throws `ModelError` if there is none.
  Definition &definitionOf(StringRef name);
  Value valueOf(StringRef name);
  /// Gives the value a name and the nodes of `origin`.
  void name(Value value, StringRef label, Location origin);
  void importUnreadInitializers(const onnx::GraphProto &graph);
  ImportedNode listNode(const onnx::NodeProto &proto, NodeAttr node);
  void checkNode(const onnx::NodeProto &proto, ArrayRef<Value> operands) const;
  SmallVector<Value> emitNode(const onnx::NodeProto &proto, ArrayRef<Value> operands);
  void importDefiningNode(const onnx::NodeProto &proto);
  void importNode(const onnx::NodeProto &proto, int index);
  Value simplifyResult(Value result);
  void eraseUnusedOps(Operation *after);

  const Model &model;
  const ImportListener &listener;
  /// Outermost first. A deque, so that entering a subgraph moves no definition.
  std::deque<Scope> scopes;
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> labels;
  llvm::StringMap<int64_t> labelUses;
  std::set<Dim, Dim::Less> undefinedSizes;
  int64_t nodeCount = 0, repeats = 0;
  llvm::DenseSet<const onnx::NodeProto *> everImported;
  // These wait for the end, since a draft may take them back.
  std::vector<ImportedNode> listed;
  /// The origins that values had before a node in a later region named them.
  std::vector<std::pair<Value, Location>> renamed;
};

} // namespace glassine
