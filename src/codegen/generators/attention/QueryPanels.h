#pragma once

#include "codegen/generators/attention/Heads.h"
#include "codegen/generators/common/Generator.h"

namespace glassine {

/// The loops of an attention that has at least a panel of queries. `isUsed` is 1 in such runs, and
/// 0 in the others, in which it has no units and takes no memory.
std::unique_ptr<Generator> makeQueryPanels(Kernel &kernel, Heads &heads, AttentionSchedule schedule,
                                           const Dim &isUsed);

} // namespace glassine
