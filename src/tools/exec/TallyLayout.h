#pragma once

#include "support/LLVM.h"

/// The tallies that a `Monitor` keeps and that the summary reads. Times are in nanoseconds.
namespace glassine::tallies {

/// One for each model, which all its sessions share.
constexpr StringRef modelPrefix = "model-";

/// The outputs' names follow. A path is empty if there is none.
enum ModelLabel : uint8_t { Identity, Name, ModelPath, RecordingPath, FirstOutputName };

/// Each output then has its largest difference from ONNX Runtime, and its largest magnitude there.
enum ModelCounter : uint8_t {
  /// Loading and compiling, for all sessions and variants.
  StartTime,
  Runs,
  RunTime,
  FailedRuns,
  RunsWithNaN,
  /// The runs that have begun, the files that they have begun and completed, and the bytes in
  /// those.
  OfferedRuns,
  NamedFiles,
  SavedRuns,
  SavedBytes,
  /// The runs that went wrong, but were not among the first.
  OfferedFaults,
  PeerStartTime,
  /// The runs that both engines completed, and each engine's time for them as the caller sees it.
  ComparedRuns,
  ComparedTime,
  PeerTime,
  FirstOutputCounter
};

constexpr size_t differenceOf(size_t output) { return FirstOutputCounter + 2 * output; }
constexpr size_t magnitudeOf(size_t output) { return differenceOf(output) + 1; }

/// One for each variant, with a time for each step. Its labels are the model's identity, and then
/// each step's name and nodes.
constexpr StringRef kernelsPrefix = "kernels-";

constexpr size_t nameOfStep(size_t step) { return 1 + 2 * step; }
constexpr size_t nodesOfStep(size_t step) { return nameOfStep(step) + 1; }

} // namespace glassine::tallies
