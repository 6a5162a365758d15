#pragma once

#include "import/model/Model.h"
#include "ir/GraphOps.h"
#include "support/Error.h"
#include "tensor/Tensor.h"

#include <functional>
#include <map>
#include <set>

namespace onnx {
class NodeProto;
} // namespace onnx

namespace glassine {

/// The shapes of inputs, by name. That of a list is the shape of its first tensor.
using InputShapes = std::map<std::string, Extents>;

/// A node, with the tensors that it reads and makes under their names in the IR. Optional ones that
/// are absent are left out.
struct ImportedNode {
  NodeAttr node;
  std::vector<std::string> inputs, outputs;
  /// The graph's body, or the region that the node is in.
  mlir::Block *block = nullptr;
  /// It lasts as long as the model.
  const onnx::NodeProto *proto = nullptr;
};

struct ImportOptions {
  /// Values for the inputs' named dims.
  std::map<std::string, int64_t> dims;
  InputShapes shapes;
  /// Inputs, overridable or not, that become constants and so leave the graph's signature.
  std::map<std::string, Tensor> bound;
  /// Overridable initializers that stay inputs. The others are constants.
  std::set<std::string> keptInputs;
  /// The shapes of a run that the graph must accept, because it failed a guard of another variant.
  /// They settle what would otherwise be guessed, and no more: dims stay symbolic.
  std::optional<InputShapes> witness;
  /// Guesses that a run has shown to be wrong.
  std::set<Guess> refuted;
  std::function<void(const std::string &message)> warn;
  /// Told of each node in the order that they end, so of an If after the nodes of its branch. With
  /// it, initializers that nothing reads become constants too.
  std::function<void(ImportedNode node)> list;
};

/// A rank, an axis, a step or a branch depends on the values of inputs. Import succeeds, or gets
/// further, once they are bound.
class NeedsInputValues : public ModelError {
public:
  NeedsInputValues(const std::string &message, std::vector<std::string> inputs)
      : ModelError(message), inputs(std::move(inputs)) {}

  std::vector<std::string> inputs;
};

/// The same depends on the shapes of inputs, an input has no declared rank, or a node failed after
/// a guess about a dim. Never thrown for a witness that has every input.
class NeedsInputShapes : public ModelError {
public:
  using ModelError::ModelError;
};

/// Makes a module with one `gl.graph @main`, whose inputs are in the file's order. Throws
/// `ModelError` for the model, and `InputError` for options or a witness that do not fit it.
mlir::OwningOpRef<mlir::ModuleOp> importModel(MLIRContext &context, const Model &model,
                                              const ImportOptions &options = {});

} // namespace glassine
