#include "import/ops/Bounds.h"

namespace glassine {

void requireWithin(Node &node, Value integers, const Dim &low, const Dim &high, StringRef reason) {
  Value flat =
      node.emit().reshape(node.emit().cast(integers, DType::I64), product(shapeOf(integers)));
  // The bound is included in the reduction, so that an empty tensor has an extreme too.
  auto extreme = [&](Reduction kind, ScalarFn fn, const Dim &bound) {
    Value found = node.map(fn, {node.emit().reduce(kind, flat, 0), node.scalar(bound)});
    return node.values().read(found).front();
  };
  Dim least = extreme(Reduction::Min, ScalarFn::Min, low);
  Dim greatest = extreme(Reduction::Max, ScalarFn::Max, high);
  node.assumptions().require(isAtMost(low, least), reason);
  node.assumptions().require(isAtMost(greatest, high), reason);
}

} // namespace glassine
