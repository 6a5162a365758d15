#include "import/ops/Ops.h"

namespace glassine {

static Value importCast(Node &node) {
  return node.emit().cast(node.input(0), node.dtypeAttr("to"));
}

static Value importCastLike(Node &node) {
  return node.emit().cast(node.input(0), dtypeOf(node.input(1)));
}

OpFamily castOps() { return {{"Cast", importCast}, {"CastLike", importCastLike}}; }

} // namespace glassine
