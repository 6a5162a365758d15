#pragma once

#include "import/Call.h"
#include "import/ImportListener.h"
#include "import/Lists.h"
#include "import/model/TensorData.h"
#include "import/specialize/KnownValues.h"
#include "import/specialize/Specialization.h"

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
  /// Whether the error must end the import, since importing the node in another way cannot help.
  bool isFinal(const ModelError &error) const;
  /// Whether nodes have been imported again more often than the limit allows.
  bool isExhausted() const;

  /// A checkpoint of the import, to which `rewind` returns.
  struct Progress {
    int64_t nodes;
    size_t labels, listed, renamed;
  };
  Progress progress() const;
  void rewind(const Progress &to);

  //===--- Calls.cpp ------------------------------------------------------------------------===//

  /// These two are documented in `Node`, as `call` and `sizeFromRun`.
  SmallVector<Value> emitCall(const Call &call);
  Dim sizeFromRun(StringRef name, Range range = {});
  /// Makes a constant of numbers or of strings.
  Value emitTensor(const Tensor &tensor, StringRef name);
  Value emitTensor(const onnx::TensorProto &tensor, StringRef name);

  /// A unique name for a branch, a loop or a call.
  std::string newLabel();
  /// Makes the `gl.result` of each result of such an op.
  SmallVector<Value> resultsOf(Operation *flow);

  /// What is known of a list's items. A tensor is described as if it were its own item.
  Contents contentsOf(Value value) const;
  /// What is known of the list once `item` is added. Throws `ModelError` if their types differ.
  Contents withItem(const Contents &list, Value item) const;
  Value emitList(const Contents &empty, ArrayRef<Value> items);
  Value emitOptional(Value item);
  /// Makes a call whose one result is a list with those contents.
  Value emitListCall(Call call, const Contents &contents);
  Value emitItem(Value list, const Dim &position);
  /// The shape of the list's items, with a new symbol for each dim that only the run knows.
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
  /// The If nodes whose branches could not share a `gl.if`, each with whether its 'then' branch
  /// imports. Without this memo, nested Ifs would take exponential time.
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
    /// The prefix of the names that the importer makes up in this scope.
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
  // The nodes for `ImportListener::list`. It gets them at the end, since a draft may be discarded.
  std::vector<ImportedNode> listed;
  /// The origins that values had before a node in a later region named them.
  std::vector<std::pair<Value, Location>> renamed;
};

} // namespace glassine
