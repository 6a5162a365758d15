#pragma once

#include "tools/diff/RecordedRun.h"

/// Parts of a model as models of their own.
namespace glassine {

/// Nodes of one graph, in the order of execution.
using Nodes = std::vector<const ModelNode *>;

/// The tensors that a node reads, including from within its subgraphs.
std::vector<std::string> tensorsReadBy(const ModelNode &node);

/// The nodes that make `tensors` from the nearest values that are `known`, or else from the inputs.
/// Constant nodes count as initializers.
Nodes nodesBehind(const SourceGraph &graph, ArrayRef<std::string> tensors,
                  function_ref<bool(Value)> known);

/// A model in a file, with inputs for it.
struct CutModel {
  std::string path;
  std::vector<NamedTensor> inputs;
};

/// Cuts nodes out of the model of a run, with the tensors that they had in it.
class Cutter {
public:
  /// The run must be complete. `iterations` are those of the loops that the nodes are in, and
  /// `preferred` has tensors to use in place of the run's.
  Cutter(const Session &session, const RecordedRun &run, Extents iterations,
         const TensorLog *preferred = nullptr);

  /// The model's outputs are the tensors that none of the nodes reads, or else `output` alone.
  /// Throws `Error` if the run did not get to one of its inputs.
  CutModel write(const Nodes &nodes, StringRef path, StringRef output = "") const;

  /// Opens a cut with the whole model's engine options, and without the cache.
  Session open(const CutModel &cut, function_ref<void(Options &)> adjust = nullptr) const;

  /// The fewest nodes that it finds whose model still `shows` something. It starts from the first
  /// of `starts` that does, or else from the whole model, and is empty if that does not either.
  /// An `Error` from `shows` counts as no.
  Nodes shrink(ArrayRef<Nodes> starts, function_ref<bool(const CutModel &)> shows) const;

  /// Writes model.onnx and test_data_set_0 into a folder, as ONNX's own tests have them. Without
  /// `expected`, the outputs are the interpreter's, if it gets to any. If it cannot, it warns and
  /// returns false, so that the finding is not lost.
  bool save(const Nodes &nodes, StringRef folder, const Reporter &reporter,
            const NamedTensor *expected = nullptr) const;

  /// The tensor that the run had under that name, or null if the run did not get that far.
  Tensor tensorOf(StringRef name) const;

private:
  const Session &session;
  const RecordedRun &run;
  Model model;
  Extents iterations;
  const TensorLog *preferred;
};

} // namespace glassine
