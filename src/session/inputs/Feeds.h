#pragma once

#include "compile/InputChecks.h"

namespace glassine {

/// A run's inputs, numbered as by `inputAt`. An overridable one that is not fed is null.
using Feeds = SmallVector<Tensor, 4>;

/// Orders and converts what the user gave. Throws `InputError`.
Feeds checkFeeds(const Signature &signature, ArrayRef<NamedTensor> given);

} // namespace glassine
