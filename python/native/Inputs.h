#pragma once

#include "session/Session.h"

#include <nanobind/nanobind.h>

#include <map>

namespace glassine::python {

/// Views of the arrays that a call is given. It needs the GIL to be made and to be destroyed.
class Inputs {
public:
  explicit Inputs(const nanobind::dict &feeds);
  /// `out` has an array for each output that is to be written into one.
  Inputs(const nanobind::dict &feeds, const nanobind::dict &out, const Signature &signature);

  /// The view of what a run has written for that output. It must have a destination.
  nanobind::object written(size_t output) const;

  SmallVector<NamedTensor, 4> tensors;
  std::vector<Destination> destinations;

private:
  void add(std::string name, nanobind::handle value);
  /// Whether the tensor shares memory with a destination.
  bool overlapped(const Tensor &tensor) const;

  SmallVector<nanobind::object, 4> arrays;
  /// The array of each destination.
  std::vector<nanobind::object> targets;
  /// The numbers of the destinations that are not empty, by address.
  std::map<const void *, size_t> startingAt;
};

} // namespace glassine::python
