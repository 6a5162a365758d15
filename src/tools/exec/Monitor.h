#pragma once

#include "tools/exec/ExecOptions.h"
#include "tools/exec/Tally.h"
#include "tools/observe/Observer.h"

#include <mutex>

namespace glassine {

/// Runs a session for a program under `glassine exec`, and meanwhile records, times and checks it.
/// None of that changes a result or fails a run. Any number of threads may use it.
class Monitor {
public:
  using Nanoseconds = std::chrono::nanoseconds;

  /// Null if `exec` has asked for none of it, or, with a warning, if it cannot be done. `startTime`
  /// is what opening the session took. The session must outlive the monitor.
  static std::unique_ptr<Monitor> open(const Session &session, Nanoseconds startTime,
                                       Reporter reporter);

  struct Result {
    std::vector<Tensor> outputs;
    /// The part of the call that was not the run itself: compiling, recording and checking.
    Nanoseconds overhead;
  };
  /// As `Session::run`.
  Result run(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> outputNames,
             Destinations destinations);

  struct Difference {
    std::string output;
    /// Infinite if the shapes differ, or if only one engine has a NaN.
    double largest = 0;
    /// The largest finite magnitude in ONNX Runtime's output.
    double magnitude = 0;
  };
  // These take what a caller has measured by running ONNX Runtime too.
  void notePeerStart(Nanoseconds time);
  void noteComparison(Nanoseconds own, Nanoseconds peer, ArrayRef<Difference> differences);

private:
  Monitor(const Session &session, ExecOptions options, Reporter reporter);

  Tally::Labels describeModel() const;
  const Tally &kernelsOf(const Attempt &attempt);
  /// Returns the path of the file, which is empty if there is no room for it.
  std::string record(ArrayRef<NamedTensor> inputs);
  /// Records a run that has gone wrong, unless its `file` exists already.
  void recordFault(ArrayRef<NamedTensor> inputs, std::string &file);
  void checkNaN(ArrayRef<NamedTensor> inputs, std::string &file);

  const Session &session;
  Observer observer;
  ExecOptions options;
  Reporter reporter;
  Tally tally;
  /// By the variant's number.
  std::map<size_t, Tally> kernels;
  std::mutex kernelsMutex;
};

} // namespace glassine
