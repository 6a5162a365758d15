#include "runtime/Outputs.h"

#include "runtime/ElementType.h"
#include "runtime/Failure.h"

#include <algorithm>
#include <cstring>

namespace glassine::runtime {

Outputs::Outputs(const Program &program)
    : program(program), held(program.outputs.size()), portOf(program.buffers.size()) {
  for (size_t i = 0; i < held.size(); ++i) {
    held[i].shape.resize(program.outputs[i].shape.size());
    portOf[program.outputs[i].buffer] = i;
  }
  for (const Cache &cache : program.caches)
    held[cache.output].cache = &cache;
}

static bool overlap(const void *a, size_t aBytes, const void *b, size_t bBytes) {
  auto aStart = reinterpret_cast<uintptr_t>(a), bStart = reinterpret_cast<uintptr_t>(b);
  return std::max(aStart, bStart) < std::min(aStart + aBytes, bStart + bBytes);
}

bool Outputs::isInPlace(const Call &call, const Cache &cache,
                        std::span<const int64_t> values) const {
  const glassine_tensor &input = call.inputs[cache.input];
  const std::vector<Slot> &shape = program.outputs[cache.output].shape;
  bool hasGaps = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != cache.axis && input.shape[axis] != values[shape[axis]])
      return false;
    hasGaps |= axis < cache.axis && input.shape[axis] > 1;
  }
  return input.data == call.outputs[cache.output].buffer &&
         (!hasGaps || (cache.grows && values[program.capacity] > 0) ||
          input.shape[cache.axis] == values[shape[cache.axis]]);
}

bool Outputs::takesCallersBuffer(const Call &call, size_t index,
                                 std::span<const int64_t> values) const {
  glassine_output &output = call.outputs[index];
  const Port &port = program.outputs[index];
  const Cache *cache = held[index].cache;
  auto bytes = static_cast<size_t>(values[program.buffers[port.buffer].bytes]);
  bool inPlace = cache && output.buffer && isInPlace(call, *cache, values);
  bool hasRoom = cache && cache->grows && values[program.capacity] > 0;
  if (hasRoom && !inPlace)
    fail(GLASSINE_BAD_ARGUMENT, "the context has a cache capacity, so the buffer for output '",
         port.name, "' must be that of input '", program.inputs[cache->input].name, "'");
  if (hasRoom && values[port.shape[cache->axis]] > values[program.capacity]) {
    output.tensor = {.bytes = bytes};
    fail(GLASSINE_OUTPUT_TOO_SMALL, "the cache '", port.name, "' is full: it needs ",
         values[port.shape[cache->axis]], " positions, and has room for ",
         values[program.capacity]);
  }
  if (!output.buffer)
    return false;
  if (output.capacity < bytes) {
    output.tensor = {.bytes = bytes};
    fail(GLASSINE_OUTPUT_TOO_SMALL, "output '", port.name, "' takes ", bytes,
         " bytes, but its buffer has ", output.capacity);
  }
  bool isFree = true;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if ((inPlace && i == cache->input) ||
        !overlap(output.buffer, bytes, call.inputs[i].data, call.inputs[i].bytes))
      continue;
    if (hasRoom || output.buffer != call.inputs[i].data)
      fail(GLASSINE_BAD_ARGUMENT, "the buffer for output '", port.name, "' overlaps input '",
           program.inputs[i].name, "'");
    isFree = false;
  }
  return isFree;
}

void *Outputs::allocate(const Call &call, BufferId buffer, std::span<const int64_t> values) {
  size_t index = portOf[buffer];
  auto bytes = static_cast<size_t>(values[program.buffers[buffer].bytes]);
  const Port &port = program.outputs[index];
  void *data = nullptr;
  if (takesCallersBuffer(call, index, values)) {
    data = call.outputs[index].buffer;
  } else if (call.allocator && !call.outputs[index].buffer) {
    data = call.allocator->allocate(call.allocator->user, index, std::max<size_t>(bytes, 1));
  } else {
    held[index].filling = allocateHeap(bytes);
    data = held[index].filling.get();
  }

  if (!data)
    fail(GLASSINE_OUT_OF_MEMORY, "no memory for the ", bytes, " bytes of output '", port.name, "'");
  int64_t width = elementType(port.dtype).bytes;
  if (bytes != 0 && reinterpret_cast<uintptr_t>(data) % width != 0)
    fail(GLASSINE_BAD_ARGUMENT, "the buffer for output '", port.name, "' is not aligned to ", width,
         " bytes");
  return data;
}

void Outputs::publish(const Call &call, std::span<const int64_t> values,
                      std::span<void *const> addresses) {
  // The new outputs are copied before the last run's are freed, since those may have been inputs.
  std::unique_ptr<Objects> objects;
  for (const Port &port : program.outputs) {
    if (!isReference(port.dtype))
      continue;
    if (!objects)
      objects = std::make_unique<Objects>();
    objects->adopt(port.dtype, addresses[port.buffer],
                   values[program.buffers[port.buffer].bytes] / sizeof(void *));
  }
  lentObjects = std::move(objects);

  for (size_t i = 0; i < held.size(); ++i) {
    const Port &port = program.outputs[i];
    std::vector<int64_t> &shape = held[i].shape;
    size_t bytes = elementType(port.dtype).bytes;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      bytes *= shape[axis] = values[port.shape[axis]];
    void *data = addresses[port.buffer];
    if (void *callers = call.outputs[i].buffer; callers && callers != data)
      data = std::memcpy(callers, data, bytes);
    held[i].lent = std::move(held[i].filling);
    call.outputs[i].tensor = {port.dtype, shape.size(), shape.data(), data, bytes};
  }
}

} // namespace glassine::runtime
