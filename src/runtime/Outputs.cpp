#include "runtime/Outputs.h"

#include "runtime/ElementType.h"
#include "runtime/Failure.h"

#include <algorithm>

namespace glassine::runtime {

Outputs::Outputs(const Program &program)
    : program(program), held(program.outputs.size()), portOf(program.buffers.size()) {
  for (size_t i = 0; i < held.size(); ++i) {
    held[i].shape.resize(program.outputs[i].shape.size());
    portOf[program.outputs[i].buffer] = i;
  }
}

static bool overlap(const void *a, size_t aBytes, const void *b, size_t bBytes) {
  auto aStart = reinterpret_cast<uintptr_t>(a), bStart = reinterpret_cast<uintptr_t>(b);
  return std::max(aStart, bStart) < std::min(aStart + aBytes, bStart + bBytes);
}

void Outputs::checkCallersBuffer(const Call &call, size_t index, size_t bytes) const {
  glassine_output &output = call.outputs[index];
  const std::string &name = program.outputs[index].name;
  if (output.capacity < bytes) {
    output.tensor = {.bytes = bytes};
    fail(GLASSINE_OUTPUT_TOO_SMALL, "output '", name, "' takes ", bytes,
         " bytes, but its buffer has ", output.capacity);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i)
    if (overlap(output.buffer, bytes, call.inputs[i].data, call.inputs[i].bytes))
      fail(GLASSINE_BAD_ARGUMENT, "the buffer for output '", name, "' overlaps input '",
           program.inputs[i].name, "'");
}

void *Outputs::allocate(const Call &call, BufferId buffer, size_t bytes) {
  size_t index = portOf[buffer];
  const Port &port = program.outputs[index];
  void *data = call.outputs[index].buffer;
  if (data) {
    checkCallersBuffer(call, index, bytes);
  } else if (call.allocator) {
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
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = values[port.shape[axis]];
    held[i].lent = std::move(held[i].filling);
    call.outputs[i].tensor = {port.dtype, shape.size(), shape.data(), addresses[port.buffer],
                              static_cast<size_t>(values[program.buffers[port.buffer].bytes])};
  }
}

} // namespace glassine::runtime
