#include "import/specialize/Draft.h"

#include "ir/ops/GraphOps.h"

namespace glassine {

Draft::Draft(Importer &importer)
    : importer(importer), outer(importer.cursor.builder.getBlock()),
      facts(importer.assumptions.enterRegion()), symbols(importer.values.snapshot()),
      progress(importer.progress()) {
  importer.cursor.builder.setInsertionPointToEnd(own.get());
}

void Draft::close() {
  if (!outer)
    return;
  importer.cursor.builder.setInsertionPointToEnd(std::exchange(outer, nullptr));
  importer.assumptions.leaveRegion(facts);
  importer.values.restore(symbols);
}

void Draft::keep(mlir::Region &region, ArrayRef<Dim> dims, ArrayRef<Value> values) {
  close();
  region.push_back(own.release());
  auto builder = mlir::OpBuilder::atBlockEnd(&region.front());
  YieldOp::create(builder, importer.cursor.origin, dims, values);
}

Draft::~Draft() {
  if (!own)
    return;
  close();
  importer.rewind(progress);
  importer.assumptions.forgetGuesses(facts);
  own->walk([&](mlir::Block *block) {
    for (Value argument : block->getArguments())
      importer.values.forget(argument);
    for (Operation &op : *block)
      for (Value result : op.getResults())
        importer.values.forget(result);
  });
}

} // namespace glassine
