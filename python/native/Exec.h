#pragma once

#include <nanobind/nanobind.h>

namespace glassine::python {

/// Adds what `patch_onnxruntime` needs: the launcher and the monitor of `glassine exec`.
void defineExec(nanobind::module_ &module);

} // namespace glassine::python
