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

/// For a tensor that is no list.
onnx::TensorProto toProto(const NamedTensor &named);

/// The numbers as ONNX's `raw_data`, which packs those of fewer than 8 bits.
std::string rawDataOf(const Tensor &tensor);

/// The contents of a .pb file, for a tensor or a sequence of them. Throws `Error` for other lists,
/// and past protobuf's limit of 2 GB.
std::string serializeProto(const NamedTensor &named);

/// What `count` numbers take as `raw_data`.
int64_t packedBytes(DType dtype, int64_t count);

} // namespace glassine
