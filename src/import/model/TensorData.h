#pragma once

#include "import/model/Model.h"
#include "ir/Constant.h"

namespace onnx {
class TensorProto;
} // namespace onnx

namespace glassine {

/// Turns a model's tensors into constants, whose elements stay in whichever file holds them.
class TensorData {
public:
  TensorData(MLIRContext *context, const Model &model) : context(context), model(model) {}

  /// Throws `ModelError` with `name` and the cause.
  Constant constantOf(const onnx::TensorProto &tensor, StringRef name);

private:
  Constant read(const onnx::TensorProto &tensor, StringRef name);
  // These register a source with the constant store on its first use, and return its name.
  StringRef embeddedSource();
  StringRef externalSource(StringRef location);

  MLIRContext *context;
  const Model &model;
  std::string embedded;
  llvm::StringMap<std::string> external;
};

} // namespace glassine
