#include "session/Engine.h"

#include "import/Lists.h"

#include "support/Error.h"
#include "support/Progress.h"

namespace glassine {

std::vector<Tensor> Engine::attempt(size_t variant, const Options &options, ArrayRef<Tensor> inputs,
                                    const RunHooks &hooks) {
  beginActivity("running");
  Attempt current{variant, *this, options, inputs};
  if (hooks.begin)
    hooks.begin(current);
  std::vector<Tensor> outputs = run(inputs, hooks.step);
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
