#pragma once

#include "ir/ops/GraphOps.h"
#include "passes/Decisions.h"

namespace glassine {

/// Finds the first and the last key that each query of an attention can see. It goes by the values
/// of the masks in each run, so causal masks, windows and padding need no patterns. No mask may be
/// erased while this is in use.
class VisibleKeys {
public:
  explicit VisibleKeys(const Decisions &decisions) : decisions(decisions) {}

  /// The two, computed in front of the last of the attention's `ops`, which run from one product
  /// through the softmax to the other. Empty if no mask hides keys.
  SmallVector<Value> of(ArrayRef<Operation *> ops);

  /// A tensor that hides keys: a bias where it is low enough, or else a condition.
  struct Mask {
    Value value;
    bool hidesIfTrue = false;
    bool operator==(const Mask &) const = default;
  };

private:
  struct Found {
    SmallVector<Mask> masks;
    SmallVector<Value> range;
  };

  const Decisions &decisions;
  /// Layers that have the same masks share their range, so this is keyed by the first mask.
  llvm::DenseMap<Value, SmallVector<Found, 1>> known;
};

} // namespace glassine
