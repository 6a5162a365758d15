#pragma once

#include "tools/diff/Comparison.h"
#include "tools/diff/Replay.h"

namespace glassine {

/// What was found of one tensor, over all its iterations.
struct Tally {
  void addOwn(const Comparison &comparison, ArrayRef<int64_t> at);
  void addTotal(const Comparison &comparison);
  bool isFinding() const { return verdict >= Verdict::Fault; }

  Verdict verdict = Verdict::Ok;
  std::optional<Distance> own, total;
  /// What rounding may have done to a float tensor since the last stored ones. Only its squared
  /// error and signal are set, and only against the interpreter.
  std::optional<Distance> noise;
  /// As in `DiffRow`.
  std::optional<double> outputSqnr;
  /// Whether the two runs gave it different shapes.
  bool hasTwoShapes = false;
  /// The worst element of the first iteration with a finding.
  Mismatch worst;
  Extents iterations;
};

struct CheckedTensor {
  const ModelNode *node;
  StringRef name;
  Tally tally;
};

/// The tensors in the order of their nodes, and why they end early, if they do.
struct CheckedRun {
  /// Null if there is no finding.
  const CheckedTensor *first() const;

  std::vector<CheckedTensor> tensors;
  std::optional<ReplayFailure> failure;
};

/// Compares each tensor that the run stores with what the interpreter makes of those that it stored
/// before.
CheckedRun checkAgainstInterpreter(const ObservedRun &run, const Tolerance &tolerance);

/// Adds each tensor's error against an interpreter that runs from the inputs alone.
void addInheritedErrors(const ObservedRun &run, CheckedRun &checked);

} // namespace glassine
