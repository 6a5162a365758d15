#pragma once

#include "glassine/glassine.h"
#include "runtime/Kernel.h"
#include "runtime/Program.h"

#include <span>

/// The text of the runtime's errors. `values` is a run's table of dims.
namespace glassine::runtime {

/// As in "node 'fc' (Gemm)", or with what the exporter left of its origin,
/// "node 'node_addmm' (Gemm, in head.fc at model.py:12)".
std::string describeNode(const Node &node);

/// As "512 B" or "97.4 MiB".
std::string describeBytes(int64_t bytes);

/// As in "float32[1, 3]".
std::string describeType(const glassine_tensor &tensor);
/// As in "float32[batch, 3]".
std::string describeType(const Program &program, const Port &port);

std::string describeGuardFailure(const Program &program, const CheckGuard &guard,
                                 std::span<const int64_t> values);

std::string describeFault(const Program &program, const Check &check, const Fault &fault,
                          std::span<const int64_t> values);

/// A further line for a message, with the sizes of the inputs' symbolic dims. Empty if there are
/// none.
std::string describeInputDims(const Program &program, std::span<const int64_t> values);

} // namespace glassine::runtime
