#pragma once

#include "tensor/Tensor.h"

namespace glassine {

constexpr llvm::StringLiteral npyMagic = "\x93NUMPY";

/// Reads the contents of an .npy file. `wanted` names the type if the file has only raw bytes, as
/// for float8. If the bytes have an `owner`, the result may take them over and not copy them.
/// Throws `Error` with the cause.
Tensor parseNpy(StringRef bytes, DType wanted, std::shared_ptr<void> owner = nullptr);

/// An .npy file is the header and then the bytes of `elements`.
struct NpyContents {
  std::string header;
  Tensor elements;
};

/// Converts a tensor that is not a list. Throws `Error` for strings that are not UTF-8.
NpyContents toNpy(const Tensor &tensor);

} // namespace glassine
