#pragma once

#include "tensor/NamedTensor.h"

namespace onnx {
class TensorProto;
} // namespace onnx

namespace glassine {

/// Copies the elements that `proto` embeds, as raw bytes or in a typed field. Throws `Error` with
/// a cause that does not name the tensor, such as "it is float32[2], but has 3 elements".
Tensor fromProto(const onnx::TensorProto &proto);

/// Reads the contents of a .pb file: a list if that is wanted, and else a tensor of any type.
/// Throws as `fromProto` does.
NamedTensor parseProto(StringRef bytes, DType wanted);

/// The contents of a .pb file. Throws `Error` past protobuf's limit of 2 GB.
std::string serializeProto(const NamedTensor &named);

/// What `count` numbers take as `raw_data`, which packs those of fewer than 8 bits.
int64_t packedBytes(DType dtype, int64_t count);

} // namespace glassine
