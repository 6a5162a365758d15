#include "runtime/Context.h"

#include "runtime/Describe.h"
#include "runtime/Dims.h"
#include "runtime/ElementType.h"
#include "runtime/Failure.h"
#include "runtime/Inputs.h"
#include "runtime/host/Clock.h"
#include "runtime/memory/Placement.h"

#include <algorithm>
#include <cfenv>
#include <utility>

namespace glassine::runtime {

/// Claims the context for a run, and tidies up however the run ends.
class Context::RunScope {
public:
  explicit RunScope(Context &context) : context(context) {
    if (context.running.exchange(true, std::memory_order_acquire))
      fail(GLASSINE_BAD_ARGUMENT, "the context is already running; give each thread its own");
    // A caller that flushes denormals would otherwise round differently from the workers, which
    // start during a run and so inherit this environment.
    std::fegetenv(&callersEnvironment);
    std::fesetenv(FE_DFL_ENV);
  }

  ~RunScope() {
    std::fesetenv(&callersEnvironment);
    std::ranges::fill(context.heap, nullptr);
    context.blocks.endRun();
    for (CallSite &site : context.sites)
      site.ofRun = nullptr;
    context.objects.clear();
    if (!context.roots.empty())
      context.roots.clear();
    context.scratch.releaseIfOversized(context.use.scratch);
    context.running.store(false, std::memory_order_release);
  }

private:
  Context &context;
  std::fenv_t callersEnvironment = {};
};

Context::Context(std::shared_ptr<const Model> sharedModel, size_t threads)
    : model(std::move(sharedModel)), program(model->program), pool(threads),
      values(program.dims.size()), addresses(program.buffers.size()), use(program),
      sites(model->callSites), outputs(program), faults(threads) {
  for (size_t slot = 0; slot < values.size(); ++slot)
    values[slot] = program.dims[slot].constant;
  for (size_t id = 0; id < addresses.size(); ++id) {
    if (program.buffers[id].storage == Buffer::Storage::Weights)
      addresses[id] = model->weights() + program.buffers[id].offset;
    else if (program.buffers[id].storage == Buffer::Storage::Heap)
      heap.resize(addresses.size());
  }
}

void Context::run(const Call &arguments) {
  RunScope scope(*this);
  call = arguments;
  use.outputs = use.heap = use.objects = use.scratch = 0;
  if (poll)
    lastPoll = coarseNow();
  if (call.inputs.size() != program.inputs.size() || call.outputs.size() != program.outputs.size())
    fail(GLASSINE_BAD_ARGUMENT, "the model's inputs and outputs number ", program.inputs.size(),
         " and ", program.outputs.size(), ", but the call's ", call.inputs.size(), " and ",
         call.outputs.size());

  bindInputShapes(program, call.inputs, values, needsSetup);
  for (size_t i = 0; i < call.inputs.size(); ++i)
    addresses[program.inputs[i].buffer] = const_cast<void *>(call.inputs[i].data);
  if (needsSetup) {
    if (std::ranges::any_of(program.caches, &Cache::grows))
      values[program.capacity] = cacheCapacity;
    execute(program.setup);
    layOutArena();
    needsSetup = false;
  }
  pool.recoverFromFork();
  execute(program.steps);
  outputs.publish(call, values, addresses);
}

void Context::limitMemory(int64_t bytes) {
  memoryLimit = bytes;
  needsSetup = true;
  placed.clear();
  requireFixedSizesWithin(bytes, program);
}

void Context::setCacheCapacity(int64_t positions) {
  needsSetup |= std::exchange(cacheCapacity, positions) != positions;
}

void Context::requireRoom(const std::string &name, int64_t bytes) const {
  try {
    requireWithin(memoryLimit, use, program, values, name, bytes);
  } catch (Failure &failure) {
    failure.message += describeInputDims(program, values);
    throw;
  }
}

void Context::checkForCancellation() {
  bool isPollDue = poll && coarseNow() - lastPoll >= tuning::pollInterval;
  if (cancelled.load(std::memory_order_relaxed) || (isPollDue && poll(pollUser) != 0))
    fail(GLASSINE_CANCELLED, "the run was cancelled");
  if (isPollDue)
    lastPoll = coarseNow();
}

int64_t Context::checkedSize(Slot slot, const char *unit, const std::string &owner) const {
  int64_t size = values[slot];
  if (size < 0 || size > maxSize)
    fail(GLASSINE_RUN_FAILED, "'", owner, "' would have ", size, " ", unit, ", which is ",
         size < 0 ? "negative" : "too many", describeInputDims(program, values));
  return size;
}

bool Context::fitsArena() const {
  int64_t needed = 0, room = 0;
  for (auto [id, bytes] : placed) {
    int64_t size = values[program.buffers[id].bytes];
    if (size < 0 || size > bytes)
      return false;
    needed += size, room += bytes;
  }
  return !placed.empty() && needed >= room / tuning::cacheHeadroom;
}

void Context::layOutArena() {
  // A decoder's shapes change with each token, and a layout serves it until they have doubled.
  bool plansAhead = !program.caches.empty() && memoryLimit == 0;
  if (plansAhead && fitsArena())
    return;
  std::vector<std::pair<BufferId, int64_t>> before = std::exchange(placed, {}), sizes;
  std::vector<Lifetime> lifetimes;
  int64_t total = 0;
  for (BufferId id = 0; id < program.buffers.size(); ++id) {
    const Buffer &buffer = program.buffers[id];
    if (buffer.storage != Buffer::Storage::Arena)
      continue;
    int64_t bytes = checkedSize(buffer.bytes, "bytes", buffer.name);
    if (int64_t last = before.empty() ? 0 : before[sizes.size()].second;
        plansAhead && last < bytes && bytes < last * tuning::cacheHeadroom)
      bytes = last * tuning::cacheHeadroom;
    else if (plansAhead && bytes <= last && last <= bytes * tuning::cacheHeadroom)
      bytes = last;
    sizes.emplace_back(id, bytes);
    lifetimes.push_back({bytes, buffer.first, buffer.last});
    if (__builtin_add_overflow(total, bytes + bufferAlignment, &total))
      fail(GLASSINE_OUT_OF_MEMORY, "the sum of the tensors' sizes overflows");
  }

  Placement placement = placeBuffers(lifetimes);
  use.arena = placement.arenaBytes;
  requireRoom();
  arena.releaseIfOversized(placement.arenaBytes);
  if (!arena.reserve(placement.arenaBytes))
    fail(GLASSINE_OUT_OF_MEMORY, "no memory for the ", placement.arenaBytes,
         " bytes of intermediate tensors", describeInputDims(program, values));
  for (size_t i = 0; i < sizes.size(); ++i)
    addresses[sizes[i].first] = arena.data() + placement.offsets[i];
  placed = std::move(sizes);
}

void Context::callHook(glassine_phase phase, const Report &step) {
  glassine_step described =
      report.describe(program, step, model->stepNumbers[nextStep - 1], values, addresses);
  for (const glassine_view &view : phase == GLASSINE_BEFORE
                                       ? std::span(described.reads, described.read_count)
                                       : std::span(described.writes, described.write_count))
    if (isList(view.dtype))
      objects.flatten(**static_cast<const glassine_list *const *>(view.data));
  if (hook(hookUser, phase, &described) != 0)
    fail(GLASSINE_CANCELLED, "the hook stopped the run at '", step.name, "'");
}

template <typename Reported>
void Context::execute(const Reported &step) {
  if constexpr (std::is_same_v<Reported, Launch>)
    if (!step.unlessSame.empty() && addresses[step.unlessSame[0]] == addresses[step.unlessSame[1]])
      return;
  if (!hook)
    return work(step);
  callHook(GLASSINE_BEFORE, step.report);
  work(step);
  callHook(GLASSINE_AFTER, step.report);
}

void Context::execute(const std::vector<Step> &steps) {
  for (nextStep = 0; nextStep < steps.size();) {
    checkForCancellation();
    std::visit([&](const auto &kind) { execute(kind); }, steps[nextStep++]);
  }
}

void Context::execute(const ComputeDims &step) {
  if (!evaluateDims(program.dims, step, values))
    fail(GLASSINE_RUN_FAILED, "a size overflows 64 bits", describeInputDims(program, values));
}

void Context::execute(const CheckGuard &step) {
  if (!holds(step.relation, values[step.lhs], values[step.rhs]))
    throw Failure{GLASSINE_GUARD_FAILED, describeGuardFailure(program, step, values), step.guess};
}

void Context::execute(const ReadDim &step) {
  const auto *elements = static_cast<const int64_t *>(addresses[step.buffer]);
  values[step.symbol] = elements[values[step.element]];
}

void *Context::allocateOnHeap(BufferId buffer, size_t bytes) {
  heap[buffer] = nullptr;
  auto size = static_cast<int64_t>(bytes);
  use.heap += size;
  requireRoom(program.buffers[buffer].name, size);
  peakHeap = std::max({peakHeap, use.heap, int64_t{1}});
  // A limit is on all the memory, so nothing may lie idle under one.
  void *block = blocks.take(bytes, memoryLimit > 0 ? 0 : tuning::idleHeapFactor * peakHeap);
  // Buffers may share a block, so its size is counted until the last of them releases it.
  heap[buffer] = {block, [this, size](void *start) {
                    use.heap -= size;
                    if (!roots.empty())
                      roots.erase(start);
                    blocks.giveBack(start, size);
                  }};
  if (!heap[buffer])
    fail(GLASSINE_OUT_OF_MEMORY, "no memory for the ", bytes, " bytes of '",
         program.buffers[buffer].name, "'");
  addresses[buffer] = heap[buffer].get();
  track(buffer, bytes);
  return addresses[buffer];
}

void Context::track(BufferId buffer, size_t bytes) {
  int32_t dtype = program.buffers[buffer].dtype;
  if (!isReference(dtype))
    return;
  std::span pointers(static_cast<const void **>(addresses[buffer]), bytes / sizeof(void *));
  std::ranges::fill(pointers, nullptr);
  roots[addresses[buffer]] = {dtype, pointers};
}

void Context::collectGarbage() {
  std::vector<Objects::Root> all;
  for (const auto &entry : roots)
    all.push_back(entry.second);
  objects.collect(all);
}

void Context::execute(const Allocate &step) {
  const Buffer &buffer = program.buffers[step.buffer];
  int64_t bytes = checkedSize(buffer.bytes, "bytes", buffer.name);
  if (buffer.storage != Buffer::Storage::Output) {
    allocateOnHeap(step.buffer, bytes);
    return;
  }
  use.outputs += bytes;
  requireRoom(buffer.name, bytes);
  addresses[step.buffer] = outputs.allocate(call, step.buffer, values);
  track(step.buffer, bytes);
}

void Context::execute(const Release &step) { heap[step.buffer] = nullptr; }

/// `table[targets[i]] = table[sources[i]]`, where a target may be a source too.
template <typename T>
static void assignAll(std::vector<T> &table, std::span<const uint32_t> targets,
                      std::span<const uint32_t> sources, std::vector<T> &spare) {
  spare.clear();
  for (uint32_t source : sources)
    spare.push_back(table[source]);
  for (size_t i = 0; i < targets.size(); ++i)
    table[targets[i]] = std::move(spare[i]);
}

void Context::execute(const Assign &step) {
  assignAll(addresses, step.buffers, step.sourceBuffers, pointers);
  assignAll(heap, step.buffers, step.sourceBuffers, shared);
  assignAll(values, step.symbols, step.sourceSlots, numbers);
}

void Context::execute(const JumpUnless &step) {
  if (values[step.condition] <= 0)
    nextStep = step.target;
}

void Context::work(const Launch &step) {
  int64_t tasks = checkedSize(step.tasks, "tasks", step.report.name);
  auto padded = [&](Slot bytes) {
    return roundUp<size_t>(checkedSize(bytes, "bytes of scratch", step.report.name),
                           tuning::falseSharingBytes);
  };
  size_t stride = padded(step.scratchBytes), all = stride * pool.size() + padded(step.sharedBytes);
  if (auto bytes = static_cast<int64_t>(all); bytes > use.scratch) {
    use.scratch = bytes;
    requireRoom();
  }
  if (!scratch.reserve(all))
    fail(GLASSINE_OUT_OF_MEMORY, "no memory for the ", all, " bytes of scratch of '",
         step.report.name, "'");

  pointers.clear();
  for (BufferId buffer : step.buffers)
    pointers.push_back(addresses[buffer]);
  pointers.push_back(scratch.data() + stride * pool.size());
  numbers.clear();
  for (Slot slot : step.dims)
    numbers.push_back(values[slot]);

  int64_t done = 0;
  auto runUntil = [&](int64_t last) {
    // Captured by value, so that a worker finds all it needs in one cache line.
    pool.parallelFor(last - done, [kernel = reinterpret_cast<Kernel>(model->functions[step.kernel]),
                                   buffers = pointers.data(), dims = numbers.data(),
                                   memory = scratch.data(), stride, slots = faults.data(),
                                   done](size_t thread, int64_t begin, int64_t end) {
      kernel(buffers, dims, done + begin, done + end, memory + thread * stride,
             &slots[thread].fault);
    });
    done = last;
  };
  // One thread does the tasks in order anyway.
  if (pool.size() > 1)
    for (Slot barrier : step.barriers)
      runUntil(std::clamp(values[barrier], done, tasks));
  runUntil(tasks);
  if (!step.checks.empty())
    reportFaults(step);
}

void Context::reportFaults(const Launch &step) {
  Fault first;
  for (auto &[fault] : faults) {
    if (fault.check != Fault::none) {
      glassine_record_fault(&first, fault.check, fault.element, fault.value);
      fault = {};
    }
  }
  if (first.check != Fault::none)
    fail(GLASSINE_RUN_FAILED, describeFault(program, step.checks[first.check], first, values));
}

} // namespace glassine::runtime

void glassine_record_fault(glassine::runtime::Fault *fault, int64_t check, int64_t element,
                           int64_t value) {
  if (std::pair(check, element) < std::pair(fault->check, fault->element))
    *fault = {check, element, value};
}
