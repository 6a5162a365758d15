#pragma once

#include "ir/ops/GraphOps.h"
#include "tools/observe/Selector.h"

namespace glassine {

/// Whether it is the result of a random op.
bool isDraw(Value value);

/// How much of a model's inputs a value depends on. Random draws count as data.
enum class Dependence : uint8_t { None, Shapes, Data };

/// Where the interpreter finds a model's weights. A copy outlasts a rewriting of the file, as a
/// session does. Reading in place takes no memory, and is for one task inside
/// `ModelSource::whileUnchanged`.
enum class Weights : uint8_t { Copied, InPlace };

/// A variant of a model as it is imported, before any rewrite, so that every ONNX tensor is still a
/// value. Any number of threads may read it.
class SourceGraph {
public:
  /// Throws as `importModel` does.
  SourceGraph(const ModelSource &source, const Options &options, Weights weights);

  mlir::Block &body() const { return *graphOf(*module).getBody(); }
  const Outline &outline() const { return names; }

  /// Null for an unknown name. Where a node changes nothing, several names have one value.
  Value valueOf(StringRef tensor) const { return values.lookup(tensor); }
  /// Null for an input or initializer.
  const ModelNode *makerOf(StringRef tensor) const { return makers.lookup(tensor); }

  /// The graph's body, or the region that a node of the outline is in.
  mlir::Block *blockOf(const ModelNode &node) const { return blocks[&node - names.nodes.data()]; }

  Dependence dependenceOf(Value value) const {
    return dependences.lookup_or(value, Dependence::Data);
  }
  bool isConstant(Value value) const { return dependenceOf(value) == Dependence::None; }
  /// Whether the node only works out a shape, an axis or a size from shapes and constants.
  bool isShapeArithmetic(const ModelNode &node) const;
  bool hasDraws() const { return drawsRandomly; }

private:
  void findDependences();

  MLIRContext context{MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Outline names;
  std::vector<mlir::Block *> blocks;
  llvm::StringMap<Value> values;
  llvm::StringMap<const ModelNode *> makers;
  llvm::DenseMap<Value, Dependence> dependences;
  bool drawsRandomly = false;
};

} // namespace glassine
