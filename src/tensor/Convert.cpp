#include "tensor/Convert.h"

#include "support/Error.h"
#include "tensor/Print.h"

namespace glassine {

bool isConvertible(DType from, DType to) {
  return from == to || (isFloat(from) == isFloat(to) && !isReference(from) && !isReference(to));
}

void normalizeBools(const Tensor &tensor) {
  if (tensor.dtype() == DType::Bool)
    for (std::byte &byte : std::span(tensor.data(), tensor.size()))
      byte = std::byte{byte != std::byte{0}};
}

/// Returns how many elements fitted before one did not.
template <typename From, typename To>
static int64_t convertElements(const Tensor &source, const Tensor &target) {
  int64_t index = 0;
  if constexpr (std::is_integral_v<Widened<From>> == std::is_integral_v<Widened<To>>) {
    for (; index < source.size(); ++index) {
      std::optional<To> converted = convertElement<To>(source.values<From>()[index]);
      if (!converted)
        break;
      target.values<To>()[index] = *converted;
    }
  }
  return index;
}

Tensor convertInput(StringRef name, const Tensor &tensor, DType wanted) {
  if (tensor.dtype() == wanted)
    return tensor;
  if (!isConvertible(tensor.dtype(), wanted))
    fail<InputError>("input '{0}' is {1}, but the model wants {2}\n"
                     "  hint: if the values are right as they are, convert them with "
                     ".astype('{2}')",
                     name, tensor.describeType(), nameOf(wanted));

  Tensor converted = Tensor::uninitialized(wanted, tensor.shape());
  int64_t index = visitDType(tensor.dtype(), [&]<typename From>() {
    return visitDType(wanted,
                      [&]<typename To>() { return convertElements<From, To>(tensor, converted); });
  });
  if (index < tensor.size())
    fail<InputError>("input '{0}' is {1}, but the model wants {2}, and {3} at element {4} does not "
                     "fit that",
                     name, tensor.describeType(), nameOf(wanted), formatElement(tensor, index),
                     formatIndex(tensor.shape(), index));
  return converted;
}

} // namespace glassine
