// The updates of a scatter. An earlier kernel has copied the data into the result's buffer.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"

namespace glassine {

namespace {
class ScatterGenerator : public PointGenerator {
public:
  ScatterGenerator(Kernel &kernel, ScatterSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), /*piece=*/0) {}

private:
  void emitPoint(const Point &point) override {
    Elements(kernel, point).scatter(cast<ScatterOp>(kernel.anchor));
  }
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ScatterSchedule schedule) {
  return std::make_unique<ScatterGenerator>(kernel, schedule);
}

} // namespace glassine
