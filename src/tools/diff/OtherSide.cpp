#include "tools/diff/OtherSide.h"

#include "support/Error.h"

namespace glassine {

llvm::StringMap<std::string> matchInputs(const Signature &ours, const Signature &other) {
  llvm::StringMap<std::string> names;
  for (const auto *ports : {&other.inputs, &other.overridable})
    for (const Declaration &port : *ports)
      names[port.name] = port.name;
  if (other.inputs.size() == ours.inputs.size() &&
      llvm::none_of(ours.inputs, [&](auto &port) { return names.contains(port.name); }))
    for (auto [port, theirs] : llvm::zip(ours.inputs, other.inputs))
      names[port.name] = theirs.name;
  return names;
}

/// The run's inputs, with those that its session has bound.
static std::vector<NamedTensor> allInputsOf(const ObservedRun &run) {
  std::vector<NamedTensor> inputs = run.given();
  for (const auto &[name, tensor] : run.session().options().specialization.bound)
    inputs.push_back({name, tensor});
  return inputs;
}

OtherSide::OtherSide(const Reference &reference, const Observer *observer, const ObservedRun &ours,
                     ArrayRef<NamedTensor> otherInputs) {
  if (!observer) {
    for (const auto &[name, tensor] :
         reference.engine ? reference.engine(allInputsOf(ours)) : *reference.saved)
      listed.push_back({name, tensor.dtype(), tensor});
    return;
  }
  const Session &other = observer->session;
  llvm::StringMap<std::string> names = matchInputs(ours.session().signature(), other.signature());
  std::vector<NamedTensor> fed = otherInputs;
  for (const auto &[name, tensor] : allInputsOf(ours))
    if (names.contains(name) && llvm::none_of(otherInputs, [&](const NamedTensor &given) {
          return given.name == names.at(name);
        }))
      fed.push_back({names.at(name), tensor});
  blamingPlace(reference.title, [&] {
    if (other.isLibrary())
      for (auto [port, tensor] : llvm::zip(other.signature().outputs, other.run(fed)))
        listed.push_back({port.name, tensor.dtype(), tensor});
    else if (std::exception_ptr failure = observed.emplace(*observer, fed).failure())
      std::rethrow_exception(failure);
  });
  if (!observed)
    return;
  for (const NodeTensor &tensor : nodeTensorsOf(*observed))
    listed.push_back({tensor.key, dtypeOf(tensor.value), {}, tensor.value, tensor.iterations});
}

OtherSide::Reader::Reader(const OtherSide &side, ArrayRef<Pairing::Pair> pairs) : run(side.run()) {
  if (!run)
    return;
  std::vector<Value> values;
  for (const Pairing::Pair &pair : pairs) {
    values.push_back(pair.theirs->value);
    ++sharedBy(*pair.theirs).usesLeft;
  }
  stream.emplace(*run, std::move(values));
}

OtherSide::Reader::Shared &OtherSide::Reader::sharedBy(const OtherTensor &tensor) {
  return shared[tensor.value][tensor.iterations];
}

Substitute OtherSide::Reader::take(const OtherTensor &wanted) {
  if (!run)
    return {wanted.tensor};
  auto &[tensor, usesLeft] = sharedBy(wanted);
  if (!tensor)
    tensor = stream->take(wanted.value, wanted.iterations);
  return {--usesLeft > 0 ? tensor : std::exchange(tensor, {}), run->stores(wanted.value)};
}

} // namespace glassine
