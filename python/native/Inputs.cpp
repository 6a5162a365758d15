#include "Inputs.h"

#include "Arrays.h"

#include "compile/InputChecks.h"
#include "support/Error.h"

#include "llvm/ADT/DenseMap.h"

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
  tensors.push_back({std::move(name), std::move(tensor)});
}

Inputs::Inputs(const nb::dict &feeds) {
  for (auto [key, value] : feeds)
    add(nameIn(key, "input"), value);
}

Inputs::Inputs(const nb::dict &feeds, const nb::dict &out, const Signature &signature) {
  llvm::DenseMap<const void *, size_t> startingAt;
  for (auto [key, array] : out) {
    std::string name = nameIn(key, "output");
    Tensor memory = viewDestination(name, array);
    if (memory.size() > 0 && !startingAt.try_emplace(memory.data(), destinations.size()).second)
      fail<InputError>("output '{0}' is to be written into the same memory as another", name);
    destinations.push_back({outputIndex(signature, name), memory});
    targets.push_back(nb::borrow(array));
  }
  for (auto [key, value] : feeds) {
    std::string name = nameIn(key, "input");
    auto found = startingAt.find(dataOf(value));
    if (found == startingAt.end()) {
      add(std::move(name), value);
      continue;
    }
    Destination &destination = destinations[found->second];
    if (std::optional<Extents> shape = cornerShape(value, targets[found->second]);
        shape && destination.input.empty())
      std::tie(destination.input, destination.inputShape) = std::pair(std::move(name), *shape);
    else
      add(std::move(name), value.attr("copy")());
  }
}

nb::object Inputs::written(size_t output) const {
  auto found = llvm::find_if(destinations, [&](auto &own) { return own.output == output; });
  return cornerOf(targets[found - destinations.begin()], found->outputShape);
}

} // namespace glassine::python
