#include "session/Arguments.h"

#include "support/Error.h"

namespace glassine {

bool Arguments::overlapsDestination(const Tensor &tensor) const {
  auto after = startingAt.lower_bound(tensor.data() + tensor.byteSize());
  return after != startingAt.begin() && tensor.size() > 0 &&
         destinations[std::prev(after)->second].memory.bytes().end() > tensor.bytes().begin();
}

void Arguments::addDestination(StringRef name, size_t output, const Tensor &memory) {
  if (overlapsDestination(memory))
    fail<InputError>("output '{0}' is to be written into memory that overlaps another's", name);
  if (memory.size() > 0)
    startingAt[memory.data()] = destinations.size();
  destinations.push_back({output, memory});
}

Destination *Arguments::vacantDestinationAt(const void *address) {
  auto found = startingAt.find(address);
  bool isVacant = found != startingAt.end() && destinations[found->second].input.empty();
  return isVacant ? &destinations[found->second] : nullptr;
}

void Arguments::addInput(std::string name, Tensor tensor) {
  Destination *shared = vacantDestinationAt(tensor.data());
  if (shared && shared->memory.dtype() == tensor.dtype() &&
      shared->memory.shape() == tensor.shape())
    std::tie(shared->input, shared->inputShape) =
        std::pair(std::move(name), Extents(tensor.shape()));
  else
    tensors.push_back(
        {std::move(name), overlapsDestination(tensor) ? tensor.copy() : std::move(tensor)});
}

} // namespace glassine
