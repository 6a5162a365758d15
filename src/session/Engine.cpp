#include "session/Engine.h"

#include "import/Lists.h"
#include "interp/Movement.h"
#include "support/Error.h"
#include "support/Progress.h"

namespace glassine {

std::vector<Tensor> Engine::attempt(size_t variant, const Options &options, ArrayRef<Tensor> inputs,
                                    const RunHooks &hooks, Destinations destinations) {
  beginActivity("running");
  InPlace inPlace = InPlace::choose(cachePorts, destinations, inputs, ports.outputs.size());
  auto copied = llvm::make_filter_range(
      destinations, [&](const Destination &own) { return !inPlace.memory[own.output]; });
  SmallVector<Tensor, 0> dense;
  for (const Destination &destination : copied) {
    // The session has copied the inputs that it does not take for caches.
    for (auto [index, port] : llvm::enumerate(ports.inputs)) {
      if (inputs[index].data() != destination.memory.data() || port.name != destination.input)
        continue;
      if (dense.empty())
        llvm::append_range(dense, inputs);
      dense[index] = copyOfInput(destination);
      inputs = dense;
    }
  }

  Attempt current{variant, *this, options, inputs};
  if (hooks.begin)
    hooks.begin(current);
  std::vector<Tensor> outputs = run(inputs, hooks.step, inPlace);
  // All are checked before any is written, so that a failure leaves the caller's state usable.
  for (const Destination &destination : copied) {
    const Tensor &output = outputs[destination.output];
    checkFits(destination, ports.outputs[destination.output].name, output.dtype(), output.shape());
  }
  for (const Destination &destination : copied)
    copyIntoCorner(outputs[destination.output], destination.memory);
  for (Destination &destination : destinations)
    destination.outputShape = Extents(std::exchange(outputs[destination.output], {}).shape());
  if (hooks.end)
    hooks.end();
  return outputs;
}

Declaration Engine::declare(StringRef name, DType dtype, std::vector<DeclaredDim> shape,
                            StringRef notation) {
  return {name.str(), notation.empty() ? tensorNotation(dtype) : notation.str(), dtype,
          std::move(shape)};
}

} // namespace glassine
