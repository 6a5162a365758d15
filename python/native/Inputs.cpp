#include "Inputs.h"

#include "Arrays.h"

#include "compile/InputChecks.h"
#include "support/Error.h"

#include <nanobind/stl/string.h>

namespace nb = nanobind;

namespace glassine::python {

static std::string nameIn(nb::handle key, StringRef kind) {
  std::string name;
  if (!nb::try_cast(key, name))
    fail<InputError>("an {0}'s name must be a string, not {1}", kind, nb::repr(key).c_str());
  return name;
}

void Inputs::add(std::string name, nb::handle value) {
  Tensor tensor = viewArray(name, arrays.emplace_back(nb::borrow(value)));
  addInput(std::move(name), std::move(tensor));
}

Inputs::Inputs(const nb::dict &feeds) {
  for (auto [key, value] : feeds)
    add(nameIn(key, "input"), value);
}

Inputs::Inputs(const nb::dict &feeds, const nb::dict &out, const Signature &signature) {
  for (auto [key, array] : out) {
    std::string name = nameIn(key, "output");
    Tensor memory = viewDestination(name, array);
    addDestination(name, outputIndex(signature, name), memory);
    targets.push_back(nb::borrow(array));
  }
  for (auto [key, value] : feeds) {
    std::string name = nameIn(key, "input");
    Destination *shared = vacantDestinationAt(dataOf(value));
    std::optional<Extents> shape =
        shared ? cornerShape(value, targets[shared - destinations.data()]) : std::nullopt;
    if (shape)
      std::tie(shared->input, shared->inputShape) = std::pair(std::move(name), *shape);
    else
      add(std::move(name), value);
  }
}

nb::list Inputs::outputs(ArrayRef<Tensor> results, ArrayRef<std::string> names,
                         const Signature &signature) const {
  nb::list arrays;
  for (auto [number, tensor] : llvm::enumerate(results)) {
    if (tensor) {
      arrays.append(toArray(tensor));
      continue;
    }
    size_t output = names.empty() ? number : outputIndex(signature, names[number]);
    auto found = std::ranges::find(destinations, output, &Destination::output);
    arrays.append(cornerOf(targets[found - destinations.begin()], found->outputShape));
  }
  return arrays;
}

} // namespace glassine::python
