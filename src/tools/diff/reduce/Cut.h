#pragma once

#include "support/Error.h"
#include "tools/observe/ObservedRun.h"

/// Parts of a model as models of their own.
namespace glassine {

/// Nodes of one graph, in the order of execution.
using Nodes = std::vector<const ModelNode *>;

/// The nodes that make `tensors` from the nearest tensors that are `known`, or else from the
/// inputs. Constant nodes count as initializers. It stays within a branch or a loop's body, unless
/// `leavesRegions`.
Nodes nodesBehind(const SourceGraph &graph, ArrayRef<std::string> tensors,
                  function_ref<bool(StringRef tensor)> known, bool leavesRegions = false);

/// The nodes whose work is done by the kernel that stores `tensors`, and by no earlier one.
Nodes kernelBehind(const ObservedRun &run, ArrayRef<std::string> tensors);

/// A model in a file, with inputs for it.
struct CutModel {
  std::string path;
  std::vector<NamedTensor> inputs;
  /// Why `Cutter::save` wrote no expected outputs, if it did not.
  std::string failure;
};

/// The ends of a cut.
struct CutPorts {
  /// Tensors that become inputs even if they are weights or shapes.
  std::vector<std::string> inputs;
  /// If empty, the outputs are the tensors that none of the nodes reads.
  std::vector<std::string> outputs;
  /// Whether tensors get the file's names, where the importer has told two branches' apart.
  bool hasFileNames = false;
};

/// Cuts nodes out of the model of a run, with the tensors that they had in it.
class Cutter {
public:
  /// `iterations` are those of the loops that the nodes are in. Where they do not say, it is the
  /// first. `known` has tensors to use in place of the run's.
  Cutter(const ObservedRun &run, Extents iterations,
         const llvm::DenseMap<Value, Tensor> &known = llvm::DenseMap<Value, Tensor>());

  class MissingTensor : public Error {
  public:
    using Error::Error;
  };

  /// Throws `MissingTensor` if the run did not get to one of the cut's inputs.
  CutModel write(const Nodes &nodes, StringRef path, const CutPorts &ports = {}) const;

  /// Opens a cut with the whole model's engine options, and without the cache.
  Session open(const CutModel &cut, function_ref<void(Options &)> adjust = nullptr) const;

  /// The fewest nodes that it finds whose model still `shows` something. It starts from the first
  /// of `starts` that does, or else from the whole model, and is empty if that does not either.
  /// An `Error` from `shows` counts as no.
  Nodes shrink(ArrayRef<Nodes> starts, function_ref<bool(const CutModel &)> shows) const;

  /// Writes model.onnx and test_data_set_0 into a folder, as ONNX's own tests have them. Without
  /// `expected`, the outputs are the interpreter's, if it gets to any. Throws `Error`.
  CutModel save(const Nodes &nodes, StringRef folder, const CutPorts &ports,
                ArrayRef<NamedTensor> expected = {}) const;

  /// As `save`, but if it cannot, it warns and returns false, so that the finding is not lost.
  bool saveReproducer(const Nodes &nodes, StringRef folder, const Reporter &reporter,
                      const NamedTensor *expected = nullptr) const;

private:
  /// Runs the model again for those of the tensors that are not at hand yet.
  void fetch(ArrayRef<std::string> names) const;

  const ObservedRun &run;
  const Session &session;
  Model model;
  Extents iterations;
  /// Null for a value that the run did not get to.
  mutable llvm::DenseMap<Value, Tensor> tensors;
};

} // namespace glassine
