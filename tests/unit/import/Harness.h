#pragma once

#include "import/Import.h"

#include <gmock/gmock.h>

namespace glassine {

using testing::ElementsAre;
using testing::HasSubstr;

/// A float32 tensor that counts from 1.
Tensor counting(ArrayRef<int64_t> shape);
/// An int64 vector.
Tensor integers(std::initializer_list<int64_t> values);

/// The type and the flat elements: "int64[2] 3 4".
std::string show(const Tensor &tensor);

/// Matches a function that throws an `E` with those words.
template <typename E>
auto failsWith(const std::string &words) {
  return testing::ThrowsMessage<E>(HasSubstr(words));
}

/// A model of one graph in ONNX's text syntax.
Model modelOf(StringRef graph, int opset = 21);

/// An imported model, whose IR has been verified and has parsed back from its text.
class Imported {
public:
  explicit Imported(const Model &model, const Specialization &specialization = {},
                    const ImportListener &listener = {});
  explicit Imported(StringRef graph, const Specialization &specialization = {})
      : Imported(modelOf(graph), specialization) {}

  GraphOp graph() const { return graphOf(*module); }
  /// The value that has this ONNX name.
  Value operator[](StringRef name) const;
  std::string typeOf(StringRef name) const { return glassine::typeOf((*this)[name]).describe(); }
  /// The number of ops of a name, such as "gl.guard".
  int count(StringRef op) const;
  /// The first output, as `show` gives it.
  std::string run(ArrayRef<Tensor> inputs) const;

private:
  MLIRContext context{MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace glassine
