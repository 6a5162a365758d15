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
  // The run may write into a destination before it has read this.
  tensors.push_back({std::move(name), overlapped(tensor) ? tensor.copy() : std::move(tensor)});
}

bool Inputs::overlapped(const Tensor &tensor) const {
  auto after = startingAt.lower_bound(tensor.data() + tensor.byteSize());
  return after != startingAt.begin() && tensor.size() > 0 &&
         destinations[std::prev(after)->second].memory.bytes().end() > tensor.bytes().begin();
}

Inputs::Inputs(const nb::dict &feeds) {
  for (auto [key, value] : feeds)
    add(nameIn(key, "input"), value);
}

Inputs::Inputs(const nb::dict &feeds, const nb::dict &out, const Signature &signature) {
  for (auto [key, array] : out) {
    std::string name = nameIn(key, "output");
    Tensor memory = viewDestination(name, array);
    if (overlapped(memory))
      fail<InputError>("output '{0}' is to be written into memory that overlaps another's", name);
    if (memory.size() > 0)
      startingAt[memory.data()] = destinations.size();
    destinations.push_back({outputIndex(signature, name), memory});
    targets.push_back(nb::borrow(array));
  }
  for (auto [key, value] : feeds) {
    std::string name = nameIn(key, "input");
    auto found = startingAt.find(dataOf(value));
    Destination *shared = found == startingAt.end() ? nullptr : &destinations[found->second];
    std::optional<Extents> shape =
        shared && shared->input.empty() ? cornerShape(value, targets[found->second]) : std::nullopt;
    if (shape)
      std::tie(shared->input, shared->inputShape) = std::pair(std::move(name), *shape);
    else
      add(std::move(name), value);
  }
}

nb::object Inputs::written(size_t output) const {
  auto found = llvm::find_if(destinations, [&](auto &own) { return own.output == output; });
  return cornerOf(targets[found - destinations.begin()], found->outputShape);
}

} // namespace glassine::python
