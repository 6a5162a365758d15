#pragma once

#include <nanobind/nanobind.h>

namespace glassine::python {

/// Defines the functions that add custom ops to `Options`, and the class that shape rules call.
void defineCustomOps(nanobind::module_ &module);

} // namespace glassine::python
