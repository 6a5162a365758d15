#pragma once

#include "tools/check/Checks.h"
#include "tools/probe/Prober.h"

namespace glassine {

/// The values that one tensor had in a run.
struct TensorRange {
  std::string name;
  DType dtype = DType::F32;
  /// The tensor's type. In a loop, it is the last iteration's.
  std::string type;
  /// The statistics over all iterations, without `minText` and `maxText`.
  Statistics statistics;
  int64_t elements = 0, iterations = 0;
  /// The most that it took in any iteration.
  int64_t bytes = 0;
  bool isRecomputed = false;
  /// Whether it is an initializer, or made from those alone.
  bool isConstant = false;
};

struct Ranges {
  /// The tensors, in the order in which the run computed them.
  std::vector<TensorRange> tensors;
  CheckResult nans{Check::NaN}, float16{Check::Float16};
};

/// Measures every tensor of a run, as far as the run gets. `graph` is the variant that serves it.
Ranges measureRanges(const Session &session, ArrayRef<NamedTensor> inputs,
                     const SourceGraph &graph);

} // namespace glassine
