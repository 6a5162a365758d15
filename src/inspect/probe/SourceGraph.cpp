#include "inspect/probe/SourceGraph.h"

#include "import/Import.h"

namespace glassine {

SourceGraph::SourceGraph(const ModelSource &source, const Options &options) {
  auto list = [&](ImportedNode imported) {
    blocks.push_back(imported.block);
    NodeAttr node = imported.node;
    names.nodes.push_back({node.getName().str(), node.getOp().str(), node.getModule().str(),
                           std::move(imported.inputs), std::move(imported.outputs),
                           node.getPosition()});
  };
  module = importModel(context, source.load(),
                       {.dims = options.dims,
                        .shapes = options.shapes,
                        .bound = options.bound,
                        .keptInputs = options.keptInputs,
                        .witness = options.witness,
.refuted = options.refuted,
                        .list = list});
  context.enableMultithreading();

  for (const ModelNode &node : names.nodes)
    for (StringRef output : node.outputs)
      makers[output] = &node;
  auto record = [&](Value value) {
    for (StringRef name : namesOf(value.getLoc()))
      if (values.try_emplace(name, value).second && !makerOf(name))
        names.sources.push_back(name.str());
  };
  llvm::for_each(body().getArguments(), record);
  forEachOpIn(body(), [&](Operation *op) {
    if (!isFlow(op)) {
      llvm::for_each(op->getResults(), record);
      return;
    }
    for (Value result : op->getResults())
      values[internalNameOf(result)] = result;
    for (mlir::Region &region : op->getRegions()) {
      for (Value argument : region.getArguments()) {
        values[internalNameOf(argument)] = argument;
        record(argument);
      }
    }
  });
}

} // namespace glassine
