#pragma once

#include "session/Arguments.h"
#include "session/Session.h"

#include <nanobind/nanobind.h>

namespace glassine::python {

/// Views of the arrays that a call is given. It needs the GIL to be made and to be destroyed.
class Inputs : public Arguments {
public:
  explicit Inputs(const nanobind::dict &feeds);
  /// `out` has an array for each output that is to be written into one.
  Inputs(const nanobind::dict &feeds, const nanobind::dict &out, const Signature &signature);

  /// The results of a run that asked for `names`, or else for all. One that was written into a
  /// destination becomes a view of that.
  nanobind::list outputs(ArrayRef<Tensor> results, ArrayRef<std::string> names,
                         const Signature &signature) const;

private:
  void add(std::string name, nanobind::handle value);

  SmallVector<nanobind::object, 4> arrays;
  /// The array of each destination.
  std::vector<nanobind::object> targets;
};

} // namespace glassine::python
