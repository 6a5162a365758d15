#include "import/ops/text/Strings.h"

#include "import/ops/Ops.h"

namespace glassine {

Value forRoutine(Node &node, Value x) {
  DType dtype = dtypeOf(x);
  if (dtype == DType::String || dtype == DType::U64)
    return x;
  return node.emit().cast(x, isFloat(dtype) ? widened(dtype) : DType::I64);
}

Value castStrings(Node &node, Value x, DType to) {
  Shape shape(shapeOf(x));
  if (dtypeOf(x) == to)
    return x;
  if (to == DType::String)
    return node.call({"string_from_number", {forRoutine(node, x)}, {{to, shape}}}).front();
  DType parsed = to == DType::U64 ? to : isInteger(to) ? DType::I64 : DType::F64;
  return node.emit().cast(node.call({"string_to_number", {x}, {{parsed, shape}}}).front(), to);
}

/// A routine on each pair of elements of operands that broadcast.
static Value callOnPairs(Node &node, StringRef routine, Value a, Value b, DType result) {
  Value pair[] = {a, b};
  node.prepareBroadcast(pair);
  Shape shape = broadcastShapes(shapeOf(pair[0]), shapeOf(pair[1]));
  return node
      .call({routine,
             {node.emit().broadcast(pair[0], shape), node.emit().broadcast(pair[1], shape)},
             {{result, shape}}})
      .front();
}

Value equalStrings(Node &node, Value a, Value b) {
  return callOnPairs(node, "string_equal", a, b, DType::Bool);
}

Value concatStrings(Node &node, Value a, Value b) {
  return callOnPairs(node, "string_concat", a, b, DType::String);
}

Value zeroOf(Node &node, DType dtype) {
  return dtype == DType::String ? node.constant(Tensor::ofStrings({}, StringRef("")))
                                : node.emit().scalar(dtype, 0);
}

} // namespace glassine
