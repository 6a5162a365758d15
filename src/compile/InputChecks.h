#pragma once

#include "compile/Options.h"
#include "import/model/Model.h"
#include "tensor/NamedTensor.h"

/// Checks of what users feed, for every engine. All throw `InputError`.
namespace glassine {

/// The input with that number, counting the required inputs and then the overridable ones.
const Declaration &inputAt(const Signature &signature, size_t index);
size_t inputIndex(const Signature &signature, StringRef name);
size_t outputIndex(const Signature &signature, StringRef name);

inline const Declaration &inputNamed(const Signature &signature, StringRef name) {
  return inputAt(signature, inputIndex(signature, name));
}

/// The input's type as a `TypePath`.
SmallVector<DType> typePathOf(const Declaration &input);

/// Whether a shape has the declared rank and the dims that are fixed.
bool fitsShape(const Declaration &input, ArrayRef<int64_t> shape);

/// The tensor in the input's element type.
Tensor checkInput(const Declaration &input, const Tensor &tensor);

/// A serialisation that is equal exactly for tensors of equal types and contents, whatever the
/// addresses of their strings and items.
std::string contentsAsText(const Tensor &tensor);

/// Checks the options that name inputs and dims, and converts the bound tensors. Returns the
/// signature that they leave.
Signature applyShapeOptions(const Signature &declared, Options &options);

} // namespace glassine
