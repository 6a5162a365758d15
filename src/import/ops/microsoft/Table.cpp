#include "import/ops/Ops.h"

namespace glassine {

OpFamily microsoftOps() { return {}; }

} // namespace glassine
