#include "session/Destination.h"

#include "interp/Movement.h"
#include "support/Error.h"

namespace glassine {

/// Whether the destination holds the cache's input, with room to spare only where that grows.
static bool holdsCache(const Destination &destination, const CachePorts &cache) {
  Extents room(destination.memory.shape());
  if (destination.input != cache.input || destination.memory.dtype() != cache.dtype ||
      cache.axis >= std::ssize(room) || destination.memory.size() == 0)
    return false;
  if (cache.grows)
    room[cache.axis] = destination.inputShape[cache.axis];
  return room == destination.inputShape;
}

InPlace InPlace::choose(ArrayRef<CachePorts> caches, ArrayRef<Destination> destinations,
                        ArrayRef<Tensor> inputs, size_t outputCount) {
  InPlace chosen;
  if (destinations.empty())
    return chosen;
  chosen.memory.resize(outputCount);
  SmallVector<const Destination *> given(outputCount);
  for (const Destination &destination : destinations)
    given[destination.output] = &destination;
  bool haveOneCapacity = true;
  for (const CachePorts &cache : caches) {
    const Destination *destination = given[cache.output];
    bool isHeld = destination && holdsCache(*destination, cache) &&
                  inputs[cache.inputIndex].data() == destination->memory.data();
    if (isHeld)
      chosen.memory[cache.output] = &destination->memory;
    if (!cache.grows)
      continue;
    int64_t own = isHeld ? destination->memory.shape()[cache.axis] : 0;
    haveOneCapacity &= isHeld && (chosen.capacity == 0 || chosen.capacity == own);
    chosen.capacity = own;
  }
  if (haveOneCapacity)
    return chosen;
  chosen.capacity = 0;
  for (const CachePorts &cache : caches)
    if (cache.grows)
      chosen.memory[cache.output] = nullptr;
  return chosen;
}

Tensor copyOfInput(const Destination &destination) {
  size_t rank = destination.inputShape.size();
  return slice(destination.memory, Extents(rank, 0), Extents(rank, 1), destination.inputShape);
}

void checkFits(const Destination &destination, StringRef name, DType dtype,
               ArrayRef<int64_t> shape) {
  if (dtype != destination.memory.dtype() ||
      !llvm::equal(shape, destination.memory.shape(), std::less_equal()))
    fail<InputError>(
        "output '{0}' is {1}, which does not fit the {2} that it is to be written into", name,
        describeType(dtype, shape), destination.memory.describeType());
}

} // namespace glassine
