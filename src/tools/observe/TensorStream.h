#pragma once

#include "support/Progress.h"
#include "tools/observe/ObservedRun.h"

#include <condition_variable>

namespace glassine {

/// The tensors of a run, on demand. The model runs on a thread of its own, but only while `take`
/// waits for it. So all that is held is what it has made ahead of the order in which they are
/// taken. Custom ops are promised their caller's thread, so a session that has any runs to its end
/// at once, and all its tensors are held.
class TensorStream {
public:
  TensorStream(const ObservedRun &run, std::vector<Value> values);
  ~TensorStream();

  /// A value's tensor in those iterations, which can be taken once. Null if it is not among the
  /// values, or if the run does not make it. Throws as `ObservedRun::stream` does.
  Tensor take(Value value, ArrayRef<int64_t> iterations);

private:
  using Key = std::pair<const void *, Extents>;

  void produce();

  const ObservedRun &run;
  llvm::SetVector<Value> values;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<Key, Tensor> held;
  /// What `take` waits for. The run stands still while there is none.
  std::optional<Key> awaited;
  bool hasEnded = false, isClosed = false;
  std::exception_ptr failure;
  /// Last, so that the thread is joined before the rest goes.
  std::optional<BackgroundWork> work;
};

} // namespace glassine
