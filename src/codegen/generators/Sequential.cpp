// The kernels whose steps must come in order: running totals, and scatters whose indices may
// repeat.

#include "codegen/generators/Elements.h"
#include "codegen/generators/Generators.h"
#include "codegen/generators/Iteration.h"
#include "ir/ScalarFn.h"
#include "plan/Layouts.h"

namespace glassine {

void generateScan(Kernel &kernel) {
  auto scan = cast<ScanOp>(kernel.anchor);
  Emitter &emit = kernel.emit;
  ArrayRef<Dim> shape = shapeOf(scan);
  int64_t axis = scan.getAxis();
  Axes order = memoryOrder(shape, kernel.stores.back().getLayout().getStrides());
  // Lanes take neighbouring rows, so a scan along the innermost axis has no use for them.
  int64_t width = order.back() == axis ? 1 : kernel.width(dtypeOf(scan));
  llvm::erase(order, axis);

  Dim cycles = shape[axis] * pointwiseCycles(kernel.op);
  forEachPoint(kernel, shape, LoopNest(kernel, shape, order, width), cycles, [&](const Point &row) {
    Number none =
        Number::constant(emit, identityOf(scan.getKind(), dtypeOf(scan)), row.lanes().width);
    emit.loop(0, emit.dim(shape[axis]), 1, {none.value()}, [&](Index index, const Values &before) {
      Elements elements(kernel, row.at(axis, index));
      Number total = Number::apply(combinerOf(scan.getKind()),
                                   {none.with(before[0]), elements.of(scan.getInput())});
      elements.withAnchor(total).store(kernel.stores);
      return Values{total.value()};
    });
  });
}

void generateScatter(Kernel &kernel) {
  auto scatter = cast<ScatterOp>(kernel.anchor);
  Emitter &emit = kernel.emit;
  ArrayRef<Dim> shape = shapeOf(scatter.getUpdates());
  int64_t rank = std::ssize(shape), split = std::max<int64_t>(rank - 1, 0);
  Axes outer = axisRange(0, split), inner = axisRange(split, rank);
  // Lanes must reach different elements, as they do along an axis that no index depends on.
  bool hasRows = rank > 0 && llvm::is_contained(scatter.getAxes(), split) &&
                 llvm::all_of(scatter.getIndices(), [](Value index) {
                   return rankOf(index) == 0 || shapeOf(index).back() == 1;
                 });

  auto update = [&](const Point &point) {
    Elements elements(kernel, point);
    Address address = elements.indexed(scatter, scatter.getIndices(), scatter.getAxes());
    address.tensor = kernel.address(kernel.stores.back(), 0, {}).tensor;
    Number value = elements.of(scatter.getUpdates());
    if (std::optional<Reduction> kind = scatter.getKind())
      value = Number::apply(combinerOf(*kind),
                            {Number::read(emit, address, value.dtype(), point.lanes()), value});
    value.write(address, point.lanes());
  };
  kernel.parallel(1, 1, [&](Index) {
    emit.loop(0, emit.dim(product(shape.take_front(split))), 1, [&](Index number) {
      Point row = Point(emit, shape).at(outer, number);
      forEachVector(emit, product(shape.drop_front(split)),
                    hasRows ? kernel.width(dtypeOf(scatter)) : 1,
                    [&](Index index, Lanes lanes) { update(row.at(inner, index, lanes)); });
    });
  });
}

} // namespace glassine
