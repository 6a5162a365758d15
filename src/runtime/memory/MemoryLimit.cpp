#include "runtime/memory/MemoryLimit.h"

#include "runtime/Describe.h"
#include "runtime/Dims.h"
#include "runtime/Failure.h"
#include "runtime/memory/Placement.h"

#include <algorithm>

namespace glassine::runtime {

constexpr size_t buffersNamed = 5;

MemoryUse::MemoryUse(const Program &program) {
  for (const Buffer &buffer : program.buffers)
    if (buffer.storage == Buffer::Storage::Weights)
      weights += program.dims[buffer.bytes].constant;
}

void requireWithin(int64_t limit, const MemoryUse &use, const Program &program,
                   std::span<const int64_t> values, const std::string &request,
                   int64_t requestBytes) {
  if (limit == 0 || use.total() <= limit)
    return;
  std::vector<std::pair<int64_t, std::string>> buffers;
  if (requestBytes > 0)
    buffers.emplace_back(requestBytes, concat("'", request, "'"));
  for (const Buffer &buffer : program.buffers) {
    bool isWeight = buffer.storage == Buffer::Storage::Weights;
    if ((isWeight || buffer.storage == Buffer::Storage::Arena) && values[buffer.bytes] > 0)
      buffers.emplace_back(values[buffer.bytes],
                           concat("'", buffer.name, isWeight ? "', a weight" : "'"));
  }
  std::ranges::stable_sort(buffers, std::greater(), [](auto &buffer) { return buffer.first; });
  buffers.resize(std::min(buffers.size(), buffersNamed));

  std::string parts, largest;
  for (auto [bytes, what] : {std::pair(use.weights, "weights"),
                             {use.arena + use.heap, "intermediate tensors"},
                             {use.outputs, "outputs"},
                             {use.scratch, "scratch memory"},
                             {use.objects, "strings and sequences"}})
    if (bytes > 0)
      parts += concat(parts.empty() ? "" : ", ", describeBytes(bytes), " of ", what);
  for (const auto &[bytes, name] : buffers)
    largest += concat("\n    ", describeBytes(bytes), ": ", name);
  fail(GLASSINE_OUT_OF_MEMORY, "the model needs at least ", describeBytes(use.total()),
       ", and the memory limit is ", describeBytes(limit), "\n  that is ", parts,
       largest.empty() ? "" : "\n  the largest buffers are", largest);
}

void requireFixedSizesWithin(int64_t limit, const Program &program) {
  if (limit == 0)
    return;
  std::vector<int64_t> values;
  for (const DimExpr &dim : program.dims)
    values.push_back(std::clamp<int64_t>(dim.constant, 0, maxSize));
  MemoryUse use(program);
  std::vector<Lifetime> lifetimes;
  Buffer largestOutput;
  int64_t largestBytes = 0;
  for (const Buffer &buffer : program.buffers) {
    int64_t bytes = values[buffer.bytes];
    if (buffer.storage == Buffer::Storage::Arena)
      lifetimes.push_back({bytes, buffer.first, buffer.last});
    if (buffer.storage != Buffer::Storage::Output)
      continue;
    use.outputs += bytes;
    if (bytes > largestBytes)
      std::tie(largestOutput, largestBytes) = std::pair(buffer, bytes);
  }
  use.arena = placeBuffers(lifetimes).arenaBytes;
  requireWithin(limit, use, program, values, largestOutput.name, largestBytes);
}

} // namespace glassine::runtime
