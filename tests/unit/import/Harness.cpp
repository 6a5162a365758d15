#include "Harness.h"

#include "interp/Interpreter.h"
#include "tensor/Print.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <numeric>

namespace glassine {

Tensor counting(ArrayRef<int64_t> shape) {
  Tensor tensor(DType::F32, shape);
  std::span<float> values = tensor.values<float>();
  std::iota(values.begin(), values.end(), 1.0F);
  return tensor;
}

Tensor integers(std::initializer_list<int64_t> values) {
  return Tensor::of<int64_t>(std::ssize(values), values);
}

std::string show(const Tensor &tensor) {
  std::string text = tensor.describeType();
  for (int64_t index = 0; index < tensor.size(); ++index) {
    std::string element = formatElement(tensor, index);
    StringRef digits = element;
    if (!digits.consume_back(".0"))
      digits.consume_back(".");
    text += " " + digits.str();
  }
  return text;
}

Model modelOf(StringRef graph, int opset) {
  return Model::fromText(
      format(R"(<ir_version: 10, opset_import: ["" : {0}]> g {1})", opset, graph));
}

static std::string print(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module.print(os, mlir::OpPrintingFlags().enableDebugInfo());
  return text;
}

Imported::Imported(const Model &model, const Specialization &specialization,
                   const ImportListener &listener)
    : module(importModel(context, model, specialization, listener)) {
  EXPECT_TRUE(succeeded(mlir::verify(*module)));
  std::string text = print(*module);
  auto parsed = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  EXPECT_EQ(parsed ? print(*parsed) : "", text);
}

Value Imported::operator[](StringRef name) const {
  SmallVector<Value> values(graph().getBody()->getArguments());
  for (Operation &op : *graph().getBody())
    llvm::append_range(values, op.getResults());
  llvm::erase_if(values,
                 [&](Value value) { return !llvm::is_contained(namesOf(value.getLoc()), name); });
  if (values.size() != 1)
    fail<InternalError>("{0} values are named '{1}'", values.size(), name);
  return values.front();
}

int Imported::count(StringRef op) const {
  return static_cast<int>(llvm::count_if(
      *graph().getBody(), [&](Operation &each) { return each.getName().getStringRef() == op; }));
}

std::string Imported::run(ArrayRef<Tensor> inputs) const {
  return show(interpret(graph(), inputs).front());
}

} // namespace glassine
