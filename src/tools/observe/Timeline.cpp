#include "tools/observe/Timeline.h"

#include "session/Engine.h"

namespace glassine {

Timeline::Timeline(const SourceGraph &graph, const Engine &engine) : blocks{&graph.body()} {
  llvm::StringMap<mlir::Block *> starting;
  llvm::StringMap<Operation *> ending;
  forEachOpIn(graph.body(), [&](Operation *op) {
    for (mlir::Region &region : op->getRegions())
      starting[stepNameAtStart(region.front())] = &region.front();
    if (isFlow(op))
      ending[stepNameAtEnd(op)] = op;
  });

  mlir::Block *current = &graph.body();
  spans[current] = {};
  engine.listSteps([&](const glassine_step &step) {
    Moment after = momentOf(step.index, GLASSINE_AFTER);
    if (mlir::Block *block = starting.lookup(step.name)) {
      spans[current = block].start = after;
    } else if (Operation *op = ending.lookup(step.name)) {
      ends[op] = after;
      current = op->getBlock();
    }
    spans[current].last = after;
    blocks.resize(after + 1, current);
    for (glassine_phase phase : {GLASSINE_BEFORE, GLASSINE_AFTER})
      for (const glassine_view &view : viewsOf(phase, step))
        // A step in another block may not run when the value is due.
        if (Value value = graph.valueOf(view.name); value && value.getParentBlock() == current)
          stored.try_emplace(value, momentOf(step.index, phase));
  });
}

Moment Timeline::within(mlir::Block *block, Moment moment) const {
  moment = std::clamp(moment, startOf(block), lastOf(block));
  while (blockAt(moment) != block)
    moment = startOf(blockAt(moment)) - 2;
  return moment;
}

} // namespace glassine
