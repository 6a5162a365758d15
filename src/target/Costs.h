#pragma once

#include <cstdint>

/// What things cost on a core of the CPUs that Glassine targets. Only speed depends on these.
namespace glassine::costs {

constexpr int64_t cacheLineBytes = 64;

/// A core starts two vector multiply-adds in a cycle, and each has its result after four.
constexpr double multiplyAddCycles = 0.5, multiplyAddLatency = 4;
/// A core also starts two loads in a cycle, but a loop that needs nearly every slot falls short of
/// that. Higher favours square tiles, which load least.
constexpr double loadCycles = 0.6;
/// The cycles for any one op on vectors of integers. Cores have three or four pipes for those.
constexpr double integerOpCycles = 0.3;
/// What one core reads from main memory in a cycle. Lower keeps Winograd's larger weights from
/// layers with few pixels.
constexpr double memoryBytesPerCycle = 6;
/// The general registers that a tile can spare, since each of its rows holds a pointer in one.
constexpr int64_t rowPointers = 8;

/// The cycles for one vector of a function such as exp, or of a gather. Other pointwise ops take
/// one.
constexpr int64_t expensiveOpCycles = 16;
/// What quantising or dequantising a vector takes beyond that one.
constexpr int64_t conversionCycles = 2;
/// How many vectors must go through such a function together to hide its latency. More would spill.
constexpr int64_t vectorsInFlight = 4;

/// The least work that pays for the cache misses of moving it to another core. Lower balances small
/// kernels better among threads, and spends more on handing out tasks.
constexpr int64_t minTaskCycles = 4096;

} // namespace glassine::costs
