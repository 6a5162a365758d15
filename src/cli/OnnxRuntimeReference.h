#pragma once

#include "tools/diff/Reference.h"

namespace glassine {

/// ONNX Runtime's run of the session's model, at a level of optimisation such as "extended". The
/// Python package runs it, in a process that serves all samples. Throws `Error`.
Reference onnxRuntimeReference(const Session &session, StringRef level);

} // namespace glassine
