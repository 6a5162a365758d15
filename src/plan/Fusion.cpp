#include "plan/Fusion.h"

#include "ir/ops/OpRoles.h"
#include "ir/ops/Work.h"
#include "passes/Dequantization.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace glassine {

/// Fusing more ops saves little traffic, and costs registers and compile time in every unrolled
/// copy.
constexpr size_t maxFusedOps = 48;

namespace {
struct Group : FusionGroup {
  /// Whether nothing outside has used its results yet. Such a group can move down to a later op
  /// without passing a user, which is why fusing never makes a cycle.
  bool isOpen = true;
};

class Fuser {
public:
  Fuser(const Fusion &fusion, const Decisions &decisions) : fusion(fusion), decisions(decisions) {}

  void visit(Operation *op) {
    llvm::SmallSetVector<Group *, 4> producers;
    auto use = [&](Value operand) {
      if (Group *producer = groupOf.lookup(operand.getDefiningOp()); producer && producer->isOpen)
        producers.insert(producer);
    };
    forEachValueUsed(op, [&](Value operand) {
      use(operand);
      if (fusion.repeated.contains(operand.getDefiningOp()))
        for (mlir::OpOperand *source : fusion.sourcesOf(operand.getDefiningOp()))
          use(source->get());
    });
    for (Group *producer : producers)
      producer->isOpen = false;
    // A scatter works on a copy, and visits only some of its elements.
    if ((!isPointwise(op) && !isAnchor(op)) || isa<ScatterOp>(op) || joinsAsExtreme(op))
      return;

    Group &group = groups.emplace_back();
    group.ops = {op};
    group.anchor = isAnchor(op) ? op : nullptr;
    groupOf[op] = &group;
    // Of two anchors the later one is taken, so that the other's result waits the least.
    auto latestFirst = producers.takeVector();
    llvm::sort(latestFirst,
               [](Group *a, Group *b) { return b->ops.back()->isBeforeInBlock(a->ops.back()); });
    for (Group *producer : latestFirst)
      if (mayAbsorb(group, *producer, op))
        absorb(group, *producer);
  }

  std::vector<FusionGroup> takeGroups() {
    std::vector<FusionGroup> result;
    for (FusionGroup &group : groups)
      if (!group.ops.empty())
        result.push_back(std::move(group));
    return result;
  }

private:
  /// Gives the least or the greatest element of a tensor to the kernel that makes the tensor, since
  /// those do not depend on the order in which they are found. Dynamic quantisation needs both.
  bool joinsAsExtreme(Operation *op) {
    auto reduce = dyn_cast<ReduceOp>(op);
    if (!reduce || dtypeOf(reduce) != DType::F32 || product(shapeOf(reduce)) != 1 ||
        (reduce.getKind() != Reduction::Min && reduce.getKind() != Reduction::Max))
      return false;
    Value source = reduce.getInput();
    while (llvm::isa_and_present<ReshapeOp, TransposeOp>(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    Group *group = groupOf.lookup(source.getDefiningOp());
    // A tensor that nothing else wants is better made in the reduction's own loop, and not stored.
    if (!group || reduce.getInput().hasOneUse() || source.getParentBlock() != op->getBlock() ||
        !decisions.allow(Rewrite::FuseExtremes, op->getLoc(), "found as the tensor is made"))
      return false;
    group->extremes.emplace_back(reduce, source);
    return true;
  }

  /// Why `op` cannot take what it needs from `producer` straight out of registers, or nothing.
  StringRef obstacle(const Group &group, const Group &producer, Operation *op) const {
    if (group.anchor && producer.anchor)
      return "the kernel's loops are already those of another op";
    if (group.ops.size() + producer.ops.size() > maxFusedOps)
      return "the kernel would grow too long";
    ArrayRef<Dim> loops = shapeOf(isRowwise(op) ? op->getOperand(0) : op->getResult(0));
    if (shapeOf(producer.ops.back()->getResult(0)) != loops)
      return "the operand is broadcast, so it would be computed many times";
    for (mlir::OpOperand *operand : fusion.sourcesOf(op))
      if (groupOf.lookup(operand->get().getDefiningOp()) == &producer &&
          (!readsPointwise(*operand) || shapeOf(operand->get()) != loops))
        return "the operand is read at other positions than the result's";
    return "";
  }

  bool mayAbsorb(const Group &group, const Group &producer, Operation *op) const {
    // Products and windows read each operand many times, so not fusing one needs no remark.
    if (isAnchor(op) && !isRowwise(op))
      return false;
    Rewrite rewrite = isRowwise(op)                     ? Rewrite::FusePrologue
                      : group.anchor || producer.anchor ? Rewrite::FuseEpilogue
                                                        : Rewrite::FuseElementwise;
    Operation *partner = producer.anchor ? producer.anchor : producer.ops.back();
    std::string partnerName = describe(mainNodeOf(partner));
    if (StringRef why = obstacle(group, producer, op); !why.empty()) {
      decisions.decline(rewrite, op->getLoc(), "not fused with " + partnerName + ": " + why);
      return false;
    }
    return decisions.allow(rewrite, op->getLoc(), "fused with " + partnerName);
  }

  void absorb(Group &group, Group &producer) {
    for (Operation *op : producer.ops)
      groupOf[op] = &group;
    group.ops.append(producer.ops);
    producer.ops.clear();
    llvm::sort(group.ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    if (producer.anchor)
      group.anchor = producer.anchor;
  }

  const Fusion &fusion;
  const Decisions &decisions;
  std::deque<Group> groups;
  llvm::DenseMap<Operation *, Group *> groupOf;
};
} // namespace

/// Whether neighbours along `axis` come from neighbours in each of the constants behind `value`.
static bool staysContiguous(Value value, int64_t axis) {
  return llvm::all_of(value.getDefiningOp()->getOpOperands(), [&](mlir::OpOperand &operand) {
    if (!mayDequantize(operand))
      return true;
    std::optional<int64_t> source = followAxis(operand, axis);
    return source && staysContiguous(operand.get(), *source);
  });
}

static bool mayDequantizeWeights(Operation *op, const Decisions &decisions) {
  if (!isa<MatMulOp, ConvOp>(op) || !isDequantized(op->getOperand(1)))
    return false;
  if (staysContiguous(op->getOperand(1), columnAxisOfWeights(op)))
    return decisions.allow(Rewrite::FuseDecoding, op->getLoc(),
                           "decodes its weights as it reads them");
  decisions.decline(Rewrite::FuseDecoding, op->getLoc(),
                    "the columns of its weights are not along one axis of the stored ones");
  return false;
}

static bool isRepeatedByUsers(Operation *op, const Decisions &decisions) {
  auto computesPoints = [](Operation *user) { return isElementwise(user) || isRowwise(user); };
  return isa<DequantizeOp>(op) && !op->use_empty() &&
         llvm::all_of(op->getUsers(), computesPoints) &&
         llvm::none_of(op->getUsers(), llvm::IsaPred<DequantizeOp>) &&
         decisions.allow(Rewrite::FuseElementwise, op->getLoc(),
                         "computed by each kernel that uses it");
}

SmallVector<mlir::OpOperand *> Fusion::sourcesOf(Operation *op) const {
  SmallVector<mlir::OpOperand *> sources;
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    if (Operation *producer = operand.get().getDefiningOp(); repeated.contains(producer))
      llvm::append_range(sources, llvm::make_pointer_range(producer->getOpOperands()));
    else
      sources.push_back(&operand);
  }
  return sources;
}

Fusion fuse(GraphOp graph, const Decisions &decisions) {
  Fusion fusion;
  llvm::DenseSet<Operation *> dequantizers;
  std::vector<Operation *> ops = opsIn(graph);
  for (Operation *op : ops)
    if (mayDequantizeWeights(op, decisions))
      dequantizers.insert(op);
  for (Operation *op : llvm::reverse(ops))
    if (!op->use_empty() && llvm::all_of(op->getUses(), [&](mlir::OpOperand &use) {
          return (isWeights(use) ? dequantizers : fusion.dequantizing).contains(use.getOwner());
        }))
      fusion.dequantizing.insert(op);

  for (Operation *op : ops)
    if (!fusion.dequantizing.contains(op) && isRepeatedByUsers(op, decisions))
      fusion.repeated.insert(op);

  Fuser fuser(fusion, decisions);
  // A branch or a loop comes first, and closes the groups whose results are used in it.
  forEachOpIn(*graph.getBody(), [&](Operation *op) {
    if (!fusion.dequantizing.contains(op) && !fusion.repeated.contains(op))
      fuser.visit(op);
  });
  fusion.groups = fuser.takeGroups();
  for (FusionGroup &group : fusion.groups)
    group.dequantizesWeights = dequantizers.contains(group.anchor);
  return fusion;
}

} // namespace glassine
