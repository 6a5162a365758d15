#include "session/inputs/Feeds.h"

#include "support/Suggest.h"

namespace glassine {

Feeds checkFeeds(const Signature &signature, ArrayRef<NamedTensor> given) {
  Feeds feeds(signature.inputs.size() + signature.overridable.size());
  for (const auto &[name, tensor] : given) {
    size_t index = inputIndex(signature, name);
    if (feeds[index])
      fail<InputError>("input '{0}' is given twice", name);
    feeds[index] = checkInput(inputAt(signature, index), tensor);
  }

  SmallVector<StringRef> missing;
  for (auto [input, tensor] : llvm::zip(signature.inputs, feeds))
    if (!tensor && input.dtype == DType::Optional)
      tensor = Tensor::ofItems(DType::Optional, {});
    else if (!tensor)
      missing.push_back(input.name);
  if (missing.size() == 1)
    fail<InputError>("input '{0}' is missing; the model wants {1}", missing[0],
                     inputNamed(signature, missing[0]).describeType());
  if (!missing.empty())
    fail<InputError>("inputs {0} are missing", quoteAll(missing));
  return feeds;
}

} // namespace glassine
