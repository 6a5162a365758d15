#include "import/ops/microsoft/Microsoft.h"

namespace glassine {

void microsoft::refuseInput(Node &node, size_t index, StringRef name) {
  check(!node.optionalInput(index), "its input '{0}' is not supported", name);
}

void microsoft::refuseFlag(Node &node, StringRef name) {
  check(!node.flagAttr(name), "the attribute '{0}' is not supported, unless it is 0", name);
}

Value microsoft::pick(Node &node, Value table, Value indices, int64_t axis) {
  ArrayRef<Dim> inner = shapeOf(table).drop_front(axis + 1);
  Shape shape(shapeOf(table).take_front(axis));
  llvm::append_range(shape, shapeOf(indices));
  llvm::append_range(shape, inner);
  Axes axes = axisRange(0, axis);
  axes.push_back(-1);
  llvm::append_range(axes, axisRange(axis + rankOf(indices), std::ssize(shape)));
  return node.emit().gather(table, withTrailingAxes(node, indices, std::ssize(inner)), axes, shape);
}

Value microsoft::addBias(Node &node, Value x, Value bias) {
  if (!bias)
    return x;
  constexpr StringRef reason = "the bias needs one element for each along the last axis";
  check(rankOf(x) > 0 && rankOf(bias) == 1, reason.data());
  Dim length = node.unify(shapeOf(x).back(), shapeOf(bias)[0], reason);
  return node.map(ScalarFn::Add,
                  {node.conformAxis(x, rankOf(x) - 1, length, reason),
                   node.emit().cast(node.conform(bias, length, reason), dtypeOf(x))});
}

OpFamily microsoftOps() {
  using namespace microsoft;
  OpFamily all;
  for (auto family : {attentionOps, blockOps, experimentalOps, fusedOps, groupQueryOps,
                      normalizationOps, quantizedOps, rotaryOps})
    llvm::append_range(all, family());
  return all;
}

} // namespace glassine
