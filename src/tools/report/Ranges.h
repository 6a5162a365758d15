#pragma once

#include "tools/check/Checks.h"
#include "tools/observe/Samples.h"
#include "tools/probe/Prober.h"

namespace glassine {

/// The values that one tensor had.
struct TensorRange {
  std::string name;
  DType dtype = DType::F32;
  /// The tensor's type. In a loop, it is the last iteration's.
  std::string type;
  /// The statistics over all iterations and samples, without `minText` and `maxText`.
  Statistics statistics;
  int64_t elements = 0;
  /// The most in any sample.
  int64_t iterations = 0;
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
  /// The names of the samples that the two checks found something in.
  std::string nanSample, float16Sample;
  size_t samples = 0;
};

/// Measures every tensor over all samples, as far as each run gets. Each check is of the first
/// sample in which it finds something.
Ranges measureRanges(const Observer &observer, const Samples &samples);

} // namespace glassine
