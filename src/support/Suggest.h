#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// Names in quotes, with commas between. A long list is cut short, and says by how many.
std::string quoteAll(ArrayRef<StringRef> names);

/// The message for a name that is not among those `known`, with the nearest that are:
/// "the model has no input 'imgae'; did you mean 'image'?".
std::string describeUnknownName(StringRef kind, StringRef name, ArrayRef<StringRef> known);

} // namespace glassine
