#include "tools/observe/SourceGraph.h"

#include "glassine/custom_ops.h"
#include "import/Import.h"
#include "import/model/Protos.h"

namespace glassine {

bool isDraw(Value value) {
  auto call = value.getDefiningOp<CallOp>();
  if (const glassine_custom_op *custom = customOpOf(call))
    return custom->is_random;
  return call && call.getRoutine().starts_with("random_");
}

/// Whether the blocks are in different branches of one If.
static bool areExclusive(mlir::Block *a, mlir::Block *b) {
  for (mlir::Region *region = a->getParent(); region; region = region->getParentRegion())
    if (auto branch = dyn_cast<IfOp>(region->getParentOp()))
      if (branch->getRegion(1 - region->getRegionNumber()).isAncestor(b->getParent()))
        return true;
  return false;
}

SourceGraph::SourceGraph(const ModelSource &source, const Options &options, Weights weights) {
  auto model = std::make_shared<Model>(source.load());
  auto list = [&](ImportedNode imported) {
    blocks.push_back(imported.block);
    NodeAttr node = imported.node;
    names.nodes.push_back({node.getName().str(),
                           node.getOp().str(),
                           node.getModule().str(),
                           std::move(imported.inputs),
                           std::move(imported.outputs),
                           node.getPosition(),
                           {model, imported.proto},
                           node.getSource().str()});
  };
  source.whileUnchanged([&] {
    module =
        importModel(context, *model, options.specialization, {.list = list}, options.customOps);
    if (weights == Weights::Copied)
      storeOf(&context).detachFromFiles();
    else
      storeOf(&context).watchFiles();
  });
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

  for (const ModelNode &node : names.nodes) {
    auto written =
        llvm::make_filter_range(node.proto->output(), [](auto &name) { return !name.empty(); });
    for (auto [name, spelling] : llvm::zip(node.outputs, written))
      if (const ModelNode *first = makerOf(spelling);
          first && areExclusive(blockOf(*first), blockOf(node)))
        names.spellings[name] = spelling;
  }
  findDependences();
}

void SourceGraph::findDependences() {
  forEachOpIn(body(), [&](Operation *op) {
    Dependence ofOp = op->getNumRegions() > 0 ? Dependence::Data
                      : isa<DimsOp>(op)       ? Dependence::Shapes
                                              : Dependence::None;
    for (Value operand : op->getOperands())
      ofOp = std::max(ofOp, dependenceOf(operand));
    for (Value result : op->getResults()) {
      bool isStatic = llvm::all_of(shapeOf(result), [](auto &dim) { return dim.isConstant(); });
      dependences[result] = isDraw(result) ? Dependence::Data
                            : isStatic     ? ofOp
                                           : std::max(ofOp, Dependence::Shapes);
      drawsRandomly |= isDraw(result);
    }
  });
}

bool SourceGraph::isShapeArithmetic(const ModelNode &node) const {
  // Longer vectors are positions or indices.
  constexpr int64_t longestShape = 16;
  return llvm::all_of(node.outputs, [&](StringRef name) {
    Value value = valueOf(name);
    return value && dependenceOf(value) != Dependence::Data && !isFloat(dtypeOf(value)) &&
           rankOf(value) <= 1 && provablyAtMost(product(shapeOf(value)), longestShape);
  });
}

} // namespace glassine
