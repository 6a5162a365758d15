#include "tools/observe/TensorStream.h"

namespace glassine {

namespace {
/// Ends a run whose tensors are no longer wanted.
struct Closed {};
} // namespace

TensorStream::TensorStream(const ObservedRun &run, std::vector<Value> values)
    : run(run), values(llvm::from_range, values) {
  if (run.session().options().customOps.empty())
    return;
  run.stream(values, [&](Value value, ArrayRef<int64_t> iterations, Tensor tensor) {
    held[Key(value.getAsOpaquePointer(), iterations)] = std::move(tensor);
  });
  hasEnded = true;
}

TensorStream::~TensorStream() {
  std::scoped_lock lock(mutex);
  isClosed = true;
  changed.notify_all();
}

void TensorStream::produce() {
  auto hold = [&](Value value, ArrayRef<int64_t> iterations, Tensor tensor) {
    std::unique_lock lock(mutex);
    Key key(value.getAsOpaquePointer(), iterations);
    held[key] = std::move(tensor);
    if (awaited == key) {
      awaited.reset();
      changed.notify_all();
    }
    changed.wait(lock, [&] { return awaited || isClosed; });
    if (isClosed)
      throw Closed();
  };
  std::exception_ptr thrown;
  try {
    run.stream(values.getArrayRef(), hold);
  } catch (...) {
    thrown = std::current_exception();
  }
  std::scoped_lock lock(mutex);
  failure = thrown;
  hasEnded = true;
  changed.notify_all();
}

Tensor TensorStream::take(Value value, ArrayRef<int64_t> iterations) {
  if (!values.contains(value))
    return {};
  Key key(value.getAsOpaquePointer(), iterations);
  std::unique_lock lock(mutex);
  auto isSettled = [&] { return hasEnded || held.contains(key); };
  if (!isSettled()) {
    awaited = key;
    if (!work)
      work.emplace([this] { produce(); });
    changed.notify_all();
  }
  while (!changed.wait_for(lock, ProgressListener::interval, isSettled)) {
    lock.unlock();
    tick();
    lock.lock();
  }
  if (auto entry = held.extract(key))
    return std::move(entry.mapped());
  if (failure)
    std::rethrow_exception(failure);
  return {};
}

} // namespace glassine
