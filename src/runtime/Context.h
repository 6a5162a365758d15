#pragma once

#include "runtime/Model.h"
#include "runtime/Outputs.h"
#include "runtime/Routine.h"
#include "runtime/StepReport.h"
#include "runtime/Tuning.h"
#include "runtime/host/ThreadPool.h"
#include "runtime/memory/BlockPool.h"
#include "runtime/memory/MemoryLimit.h"

#include <atomic>

namespace glassine::runtime {

/// Executes a model's steps, one run at a time. It owns all that a run changes.
class Context {
public:
  Context(std::shared_ptr<const Model> sharedModel, size_t threads);

  /// Throws `Failure`, after which the context is still usable.
  void run(const Call &arguments);

  size_t threadCount() const { return pool.size(); }
  void delegateTasks(glassine_parallel_for parallelFor, void *user) {
    pool.delegateTo(parallelFor, user);
  }
  size_t keptBytes() const { return arena.size() + scratch.size() + blocks.idleBytes(); }

  /// As `set_memory_limit`. Throws `Failure`.
  void limitMemory(int64_t bytes);
  /// As `set_cache_capacity`.
  void setCacheCapacity(int64_t positions);

  int (*poll)(void *user) = nullptr;
  void *pollUser = nullptr;
  glassine_hook hook = nullptr;
  void *hookUser = nullptr;
  std::atomic<bool> cancelled = false;

private:
  class RunScope;
  class StepInvocation;

  struct alignas(tuning::falseSharingBytes) ThreadFault {
    Fault fault;
  };

  void execute(const std::vector<Step> &steps);
  void execute(const ComputeDims &step);
  void execute(const CheckGuard &step);
  void execute(const ReadDim &step);
  void execute(const Allocate &step);
  void execute(const Release &step);
  void execute(const Assign &step);
  void execute(const JumpUnless &step);
  /// Runs a step that hooks see.
  template <typename Reported>
  void execute(const Reported &step);

  void work(const Launch &step);
  void work(const Invoke &step);
  void work(const HookPoint &) {}

  void checkForCancellation();
  /// Throws `Failure` unless `use` is within the limit, now that it counts this buffer too.
  void requireRoom(const std::string &name = "", int64_t bytes = 0) const;
  /// Whether each buffer still fits its place in the arena, and they fill enough of those places.
  bool fitsArena() const;
  void layOutArena();
  void *allocateOnHeap(BufferId buffer, size_t bytes);
  /// Makes a new buffer of strings or lists one of the `roots`.
  void track(BufferId buffer, size_t bytes);
  void collectGarbage();
  void reportFaults(const Launch &step);
  void callHook(glassine_phase phase, const Report &step);
  /// The value of `slot`, which must be sane as a count of `unit` for `owner`.
  int64_t checkedSize(Slot slot, const char *unit, const std::string &owner) const;

  std::shared_ptr<const Model> model;
  const Program &program;
  ThreadPool pool;
  std::atomic<bool> running = false;

  /// The value of each slot, and the address of each buffer.
  std::vector<int64_t> values;
  std::vector<void *> addresses;
  /// Whether the setup steps and the arena's layout are still to do for the inputs' shapes.
  bool needsSetup = true;
  /// The arena's buffers, each with the bytes that its place has.
  std::vector<std::pair<BufferId, int64_t>> placed;
  int64_t cacheCapacity = 0;

  int64_t memoryLimit = 0;
  MemoryUse use;
  Workspace arena, scratch;
  BlockPool blocks;
  int64_t peakHeap = 0;
  /// Every buffer that may point into `objects`, by its address. It and `blocks` are declared
  /// before `heap`, whose deleters update them.
  std::unordered_map<void *, Objects::Root> roots;
  /// The memory of each buffer. Empty if the program has no `Heap` buffers.
  std::vector<std::shared_ptr<void>> heap;
  std::vector<CallSite> sites;
  Outputs outputs;

  /// The arguments of the run in progress.
  Call call;
  size_t nextStep = 0;
  std::chrono::nanoseconds lastPoll{};
  Objects objects;

  /// Kept between steps only so that a run need not allocate them.
  std::vector<void *> pointers;
  std::vector<int64_t> numbers;
  std::vector<std::shared_ptr<void>> shared;
  std::vector<glassine_tensor> operands;
  std::vector<ThreadFault> faults;
  StepReport report;
};

} // namespace glassine::runtime
