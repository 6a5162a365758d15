#pragma once

#include "support/Error.h"

namespace glassine {

/// Arithmetic on dims has overflowed. This is the one fault of a model that can surface after its
/// import, since planning multiplies sizes that the importer did not.
class SizeOverflow : public ModelError {
public:
  SizeOverflow() : ModelError("a size overflows 64 bits") {}
};

} // namespace glassine
