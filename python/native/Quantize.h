#pragma once

#include <nanobind/nanobind.h>

namespace glassine::python {

/// Adds what `quantize` needs of the compiler: samples, streams of tensors, times and files.
void defineQuantize(nanobind::module_ &module);

} // namespace glassine::python
