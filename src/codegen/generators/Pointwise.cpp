// Kernels without an anchor: elementwise ops, gathers, padding and copies.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"

namespace glassine {

namespace {
class PointwiseGenerator : public PointGenerator {
public:
  PointwiseGenerator(Kernel &kernel, PointwiseSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), schedule.getPiece(), schedule.getStrips()) {}

private:
  void emitPoint(const Point &point) override { Elements(kernel, point).store(kernel.stores); }
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, PointwiseSchedule schedule) {
  return std::make_unique<PointwiseGenerator>(kernel, schedule);
}

} // namespace glassine
