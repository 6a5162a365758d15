#pragma once

#include "tools/diff/SelfCheck.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

bool isFromCustomOp(Value value);

/// Describes a wrong tensor for the user. `region` has the nodes since the nearest tensors that
/// both sides have, which are the `known` ones. `traceArguments` are as in `DiffOptions`.
DiffFinding describeFinding(const CheckedTensor &found, bool isOurs, const SourceGraph &graph,
                            const Nodes &region, function_ref<bool(Value)> known,
                            ArrayRef<std::string> traceArguments);

} // namespace glassine
