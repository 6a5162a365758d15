#pragma once

#include "tensor/NamedTensor.h"

namespace glassine {

/// Reads a number, nested lists, or {"dtype", "shape", "data"}, in which only "data" is required
/// and it may be flat. The result has the type `wanted` unless the text names another. Non-finite
/// numbers are "nan", "inf" and "-inf", or bare as Python writes them. A sequence is a list of
/// tensors, a map an object, and an empty optional null.
/// Throws `Error` with the cause.
Tensor parseJsonTensor(StringRef text, TypePath wanted);

/// Reads an object of values by name, with the types in `wanted`. Absent if the text is no object,
/// or is the value of `only`, the one input that needs no name. A name that is not wanted gets an
/// empty tensor.
std::optional<std::vector<NamedTensor>> parseJsonObject(StringRef text, const WantedTypes &wanted,
                                                        StringRef only);

} // namespace glassine
