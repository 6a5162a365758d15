// Running sums and products, for as many rows at once as there are lanes.

#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Iteration.h"
#include "ir/ScalarFn.h"

namespace glassine {

namespace {
class ScanGenerator : public PointGenerator {
public:
  ScanGenerator(Kernel &kernel, ScanSchedule schedule)
      : PointGenerator(kernel, schedule.getNest(), schedule.getPiece()) {}

private:
  void emitPoint(const Point &row) override {
    auto scan = cast<ScanOp>(kernel.anchor);
    int64_t axis = scan.getAxis();
    Number none =
        Number::constant(emit, identityOf(scan.getKind(), dtypeOf(scan)), row.lanes().width);
    emit.loop(0, emit.dim(shape[axis]), 1, {none.value()}, [&](Index index, const Values &before) {
      Elements elements(kernel, row.at(axis, index));
      Number total = Number::apply(combinerOf(scan.getKind()),
                                   {none.with(before[0]), elements.of(scan.getInput())});
      elements.withAnchor(total).store(kernel.stores);
      return Values{total.value()};
    });
  }
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ScanSchedule schedule) {
  return std::make_unique<ScanGenerator>(kernel, schedule);
}

} // namespace glassine
