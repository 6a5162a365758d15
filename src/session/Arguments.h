#pragma once

#include "session/Destination.h"
#include "tensor/NamedTensor.h"

namespace glassine {

/// The inputs and destinations of one run, in a caller's memory, where they may overlap. All
/// destinations must be added before the first input.
class Arguments {
public:
  /// Throws `InputError` if the memory overlaps another destination's.
  void addDestination(StringRef name, size_t output, const Tensor &memory);

  /// An input that is all of a destination is extended or updated in place if it can be. One that
  /// overlaps a destination in another way is copied.
  void addInput(std::string name, Tensor tensor);

  /// The destination that starts at that address and holds no input yet, or null.
  Destination *vacantDestinationAt(const void *address);

  SmallVector<NamedTensor, 4> tensors;
  std::vector<Destination> destinations;

private:
  bool overlapsDestination(const Tensor &tensor) const;

  /// The numbers of the destinations that are not empty, by address.
  std::map<const void *, size_t> startingAt;
};

} // namespace glassine
