#pragma once

#include "tensor/Tensor.h"

#include <limits>
#include <utility>

namespace glassine {

/// Whether `convertInput` goes from one type to the other: both are floats, or integers or bools.
bool isConvertible(DType from, DType to);

/// The tensor that a user fed for the input `name`, in the type that the model wants. Floats are
/// rounded. Throws `InputError` if the types are not convertible, or if an integer is out of range
/// or a finite float would become infinite.
Tensor convertInput(StringRef name, const Tensor &tensor, DType wanted);

/// Makes each true element 1, since a file may hold any byte there. Other types are left alone.
void normalizeBools(const Tensor &tensor);

/// `value` as a `T`, unless it does not fit in the sense of `convertInput`.
template <typename T, typename From>
std::optional<T> convertElement(From value) {
  if constexpr (std::is_integral_v<Widened<T>>) {
    // Adding zero promotes bool, which the comparison does not take.
    auto exact = static_cast<Widened<From>>(value) + 0;
    auto cut = static_cast<T>(static_cast<Widened<T>>(exact));
    return std::cmp_equal(static_cast<Widened<T>>(cut) + 0, exact) ? std::optional(cut)
                                                                   : std::nullopt;
  } else {
    auto exact = static_cast<double>(static_cast<Widened<From>>(value));
    auto rounded = static_cast<T>(exact);
    bool fits = std::isfinite(static_cast<Widened<T>>(rounded)) == std::isfinite(exact);
    return fits ? std::optional(rounded) : std::nullopt;
  }
}

} // namespace glassine
