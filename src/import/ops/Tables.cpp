#include "import/ops/Tables.h"

#include "import/ops/text/Strings.h"

namespace glassine {

Tensor vectorOf(ArrayRef<std::string> texts) {
  return Tensor::ofStrings(std::ssize(texts), llvm::to_vector_of<StringRef>(texts));
}

Value lookUp(Node &node, Value x, const Tensor &keys, bool mustFind) {
  DType dtype = dtypeOf(x);
  check(dtype == keys.dtype() || (isInteger(dtype) && isInteger(keys.dtype())) ||
            (isFloat(dtype) && isFloat(keys.dtype())),
        "its keys are {0}, so it cannot look up {1}", nameOf(keys.dtype()), nameOf(dtype));
  x = forRoutine(node, x);
  Call call{"look_up", {x}, {{DType::I64, Shape(shapeOf(x))}}, {mustFind}};
  if (dtype == DType::String)
    for (int64_t i = 0; i < keys.size(); ++i)
      call.texts.push_back(keys.stringAt(i).str());
  else
    call.operands.push_back(node.emit().cast(node.constant(keys), dtypeOf(x)));
  return node.call(call).front();
}

Value valuesAt(Node &node, Value values, Value positions) {
  return node.emit().gather(values, positions, {-1}, shapeOf(positions));
}

} // namespace glassine
