#include "plan/Fusion.h"

#include "passes/Widening.h"
#include "plan/Attention.h"
#include "plan/OpRoles.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace glassine {

/// More saves little traffic, and costs registers and compile time in every unrolled copy.
constexpr size_t maxFusedOps = 48;

namespace {
struct Group : FusionGroup {
  /// Nothing outside has used its results yet. So all of it can move down to a later op without
  /// passing a user, which is why fusing never makes a cycle.
  bool isOpen = true;
};

class Fuser {
public:
  explicit Fuser(const Decisions &decisions) : decisions(decisions) {}

  void visit(Operation *op) {
    llvm::SmallSetVector<Group *, 4> producers;
    forEachValueUsed(op, [&](Value operand) {
      if (Group *producer = groupOf.lookup(operand.getDefiningOp()); producer && producer->isOpen)
        producers.insert(producer);
    });
    for (Group *producer : producers)
      producer->isOpen = false;
    if (joinAttention(op))
      return;
    // A scatter works on a copy, and visits only some of its elements.
    if ((!isPointwise(op) && !isAnchor(op)) || isa<ScatterOp>(op))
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

  ArrayRef<Operation *> attentionEndingIn(Operation *anchor) const {
    return attentionOf.at(anchor);
  }

  std::vector<FusionGroup> takeGroups() {
    std::vector<FusionGroup> result;
    for (FusionGroup &group : groups)
      if (!group.ops.empty())
        result.push_back(std::move(group));
    return result;
  }

private:
  /// An attention's ops wait for its last, which makes the group. Returns whether `op` is one.
  bool joinAttention(Operation *op) {
    if (auto scores = dyn_cast<MatMulOp>(op); scores && !attentionOf.contains(op)) {
      SmallVector<Operation *> ops = matchAttention(scores);
      auto origins = llvm::map_to_vector(ops, std::mem_fn(&Operation::getLoc));
      if (!ops.empty() &&
          llvm::none_of(ops, [&](Operation *part) { return attentionOf.contains(part); }) &&
          decisions.allow(Rewrite::FuseAttention, mergeNodes(op->getContext(), origins),
                          "is part of an attention"))
        for (Operation *part : ops)
          attentionOf[part] = ops;
    }
    auto found = attentionOf.find(op);
    if (found == attentionOf.end())
      return false;
    if (found->second.back() == op)
      groupOf[op] =
          &groups.emplace_back(Group{{.ops = found->second, .anchor = op, .isAttention = true}});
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
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (groupOf.lookup(operand.get().getDefiningOp()) == &producer &&
          (!readsPointwise(operand) || shapeOf(operand.get()) != loops))
        return "the operand is read at other positions than the result's";
    return "";
  }

  bool mayAbsorb(const Group &group, const Group &producer, Operation *op) const {
    // These read their operands many times over, so nobody expects them to absorb anything.
    if (isAnchor(op) && !isRowwise(op))
      return false;
    Rewrite rewrite = isRowwise(op)                     ? Rewrite::FusePrologue
                      : group.anchor || producer.anchor ? Rewrite::FuseEpilogue
                                                        : Rewrite::FuseElementwise;
    Operation *partner = producer.anchor ? producer.anchor : producer.ops.back();
    std::string partnerName = describe(blamedNode(partner->getLoc()));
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
      std::tie(group.anchor, group.isAttention) = std::pair(producer.anchor, producer.isAttention);
  }

  const Decisions &decisions;
  std::deque<Group> groups;
  llvm::DenseMap<Operation *, SmallVector<Operation *>> attentionOf;
  llvm::DenseMap<Operation *, Group *> groupOf;
};
} // namespace

/// Whether neighbours along `axis` come from neighbours in each of the constants behind `value`.
static bool staysContiguous(Value value, int64_t axis) {
  return llvm::all_of(value.getDefiningOp()->getOpOperands(), [&](mlir::OpOperand &operand) {
    if (!mayWiden(operand))
      return true;
    std::optional<int64_t> source = followAxis(operand, axis);
    return source && staysContiguous(operand.get(), *source);
  });
}

static bool mayWidenWeights(Operation *op, const Decisions &decisions) {
  if (!isa<MatMulOp, ConvOp>(op) || !isWidened(op->getOperand(1)))
    return false;
  if (staysContiguous(op->getOperand(1), columnAxisOfWeights(op)))
    return decisions.allow(Rewrite::FuseWidening, op->getLoc(),
                           "widens its weights as it reads them");
  decisions.decline(Rewrite::FuseWidening, op->getLoc(),
                    "the columns of its weights are not along one axis of the stored ones");
  return false;
}

Fusion fuse(GraphOp graph, const Decisions &decisions) {
  Fusion fusion;
  llvm::DenseSet<Operation *> wideners;
  std::vector<Operation *> ops = opsIn(graph);
  for (Operation *op : ops)
    if (mayWidenWeights(op, decisions))
      wideners.insert(op);
  for (Operation *op : llvm::reverse(ops))
    if (!op->use_empty() && llvm::all_of(op->getUses(), [&](mlir::OpOperand &use) {
          return (isWeights(use) ? wideners : fusion.widening).contains(use.getOwner());
        }))
      fusion.widening.insert(op);

  Fuser fuser(decisions);
  // A branch or a loop comes first, and closes the groups whose results are used in it.
  forEachOpIn(*graph.getBody(), [&](Operation *op) {
    if (!fusion.widening.contains(op))
      fuser.visit(op);
  });
  fusion.groups = fuser.takeGroups();
  for (FusionGroup &group : fusion.groups) {
    group.widensWeights = wideners.contains(group.anchor);
    if (group.isAttention)
      for (Operation *op : fuser.attentionEndingIn(group.anchor))
        if (isa<MapOp>(op))
          fusion.onScores.insert(op);
  }
  return fusion;
}

} // namespace glassine
