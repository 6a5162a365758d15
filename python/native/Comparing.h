#pragma once

#include <nanobind/nanobind.h>

namespace glassine::python {

/// Adds `diff`, `report` and `extract`, with their options and samples.
void defineComparing(nanobind::module_ &module);

} // namespace glassine::python
