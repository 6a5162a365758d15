#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// The runtime's tuning constants, each with what changing it costs.
namespace glassine::runtime::tuning {

/// How long a waiting thread keeps its core to itself. Lower, and it makes system calls between
/// any two kernels; higher, and it starves the thread it waits for when cores are oversubscribed.
constexpr std::chrono::microseconds spinTime{50};

/// How long a waiting thread stays awake, offering its core to others after `spinTime`. Lower, and
/// workers fall asleep during a single-task kernel and take tens of microseconds to join the next;
/// higher, and more CPU time is burnt after each run.
constexpr std::chrono::microseconds awakeTime{1000};

/// Polls between looks at the clock. Lower reacts later to work; higher overshoots the times above.
constexpr int pollsPerClockRead = 64;

/// A thread takes one part in this many of what is left of a share. Higher means more kernel calls,
/// each with its own set-up; lower leaves less to steal from a thread that turns out slow.
constexpr uint32_t chunkDivisor = 2;

/// How often a run calls its `poll`. Lower costs more of whatever that does; higher stops later.
constexpr std::chrono::milliseconds pollInterval{20};

/// What threads write separately is kept this far apart: x86 prefetches cache lines in pairs.
constexpr size_t falseSharingBytes = 128;

/// Memory of this size or more is aligned to it and asks for transparent huge pages.
constexpr size_t hugePageBytes = size_t{2} << 20;

/// Memory that must grow does so by at least one part in this many. Higher, and shapes that creep
/// upwards fault their pages in again more often; lower reserves more address space.
constexpr size_t growthDivisor = 2;

/// Working memory is given back once it is this much more than twice what a run needs. Lower, and
/// runs of mixed sizes fault their pages in again; higher, and more stays after a large run.
constexpr size_t spareWorkspaceBytes = size_t{32} << 20;

/// Tensors whose sizes depend on data reuse each other's memory from this size on. Lower keeps more
/// blocks to search; higher leaves more to the C library, which has their pages faulted in again.
constexpr size_t leastPooledBytes = size_t{1} << 20;

/// Idle blocks of such memory may add up to this many times the most that a run has had in use.
/// Lower frees those of one layer before the next run can use them; higher holds more memory.
constexpr int64_t idleHeapFactor = 2;

/// A buffer that creeps up with a cache's length gets this many times the room that it had. Lower
/// lays the arena out more often; higher leaves more of it unused.
constexpr int64_t cacheHeadroom = 2;

/// Strings and lists are not collected until they take this much. Lower collects more often; higher
/// leaves more garbage, which a memory limit counts.
constexpr size_t leastCollectedBytes = size_t{256} << 10;

} // namespace glassine::runtime::tuning
