#include "codegen/trace/Dataflow.h"

#include "codegen/emit/Emitter.h"
#include "codegen/emit/Upstream.h"
#include "ir/ops/LoopOps.h"

#include "llvm/ADT/StringSwitch.h"

namespace glassine::trace {

static std::string nameOfApplied(ApplyOp op) {
  if (op.getFn() == ScalarFn::Cast)
    return nameOf(op.getResultDtype()).str();
  StringRef name = stringifyScalarFn(op.getFn());
  return llvm::StringSwitch<StringRef>(name)
      .Case("add", "+")
      .Case("sub", "-")
      .Case("mul", "*")
      .Case("div", "/")
      .Case("equal", "==")
      .Case("less", "<")
      .Case("less_equal", "<=")
      .Case("rem", "fmod")
      .Default(name)
      .str();
}

std::string functionName(Operation *op) {
  if (auto apply = dyn_cast<ApplyOp>(op))
    return nameOfApplied(apply);
  if (isa<DotOp>(op))
    return "+";
  StringRef name = op->getName().stripDialect();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    name = arith::stringifyCmpFPredicate(compare.getPredicate());
  if (isa<arith::SelectOp>(op) && isa<BufferType>(op->getResult(0).getType()))
    return "";
  return llvm::StringSwitch<StringRef>(name)
      .Case("addf", "+")
      .Case("subf", "-")
      .Case("mulf", "*")
      .Case("divf", "/")
      .Case("oeq", "==")
      .Case("olt", "<")
      .Case("ole", "<=")
      .Case("uno", "is_nan")
      .Case("remf", "fmod")
      .Case("negf", "neg")
      .Case("absf", "abs")
      .Case("powf", "pow")
      .Case("roundeven", "round")
      .Case("fptosi", "int32")
      .Cases("select", "fma", name)
      .Default(isa<math::MathDialect>(op->getDialect()) ? name : "")
      .str();
}

std::optional<std::vector<int64_t>> laneSources(Operation *op) {
  if (isa<vector::BroadcastOp>(op))
    return std::vector<int64_t>(Emitter::widthOf(op->getResult(0)), 0);
  if (auto extract = dyn_cast<vector::ExtractOp>(op); extract && !extract.hasDynamicPosition())
    return extract.getStaticPosition().vec();
  if (auto shuffle = dyn_cast<vector::ShuffleOp>(op))
    return shuffle.getMask().vec();
  return std::nullopt;
}

/// A loop's result stands for its carried argument too.
static Value carrier(Value value) {
  auto argument = dyn_cast<mlir::BlockArgument>(value);
  auto loop = argument ? dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()) : nullptr;
  if (loop && argument != loop.getInductionVar())
    return loop.getTiedLoopResult(argument);
  return llvm::isa_and_present<scf::ForOp, scf::IfOp>(value.getDefiningOp()) ? value : nullptr;
}

/// The operands through which values flow into a result of a loop or a branch.
static SmallVector<mlir::OpOperand *> inflows(Value result) {
  Operation *op = result.getDefiningOp();
  unsigned number = cast<mlir::OpResult>(result).getResultNumber();
  SmallVector<mlir::OpOperand *> flows;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    flows.push_back(&loop.getInitArgsMutable()[number]);
  for (mlir::Region &region : op->getRegions())
    flows.push_back(&region.front().getTerminator()->getOpOperand(number));
  return flows;
}

void Dataflow::use(Value value, Operation *user) {
  Uses &known = uses[value];
  known.isRepeated |= known.count > 0 || value.getParentBlock() != user->getBlock() ||
                      laneSources(user).has_value();
  if (known.count++ > 0)
    return;
  Operation *op = value.getDefiningOp();
  if (Value result = carrier(value)) {
    if (variables.contains(result))
      return;
    variables.insert(result);
    for (mlir::OpOperand *flow : inflows(result)) {
      assigned.push_back({result, flow->get(), flow->getOwner()});
      pending.emplace_back(flow->get(), flow->getOwner());
    }
  } else if (op && (!functionName(op).empty() || laneSources(op))) {
    for (Value operand : llvm::SetVector<Value>(op->operand_begin(), op->operand_end()))
      pending.emplace_back(operand, op);
  }
}

Dataflow::Dataflow(Operation *function) {
  function->walk([&](WriteOp write) { pending.emplace_back(write.getValue(), write); });
  while (!pending.empty()) {
    auto [value, user] = pending.pop_back_val();
    use(value, user);
  }

  // A sum that passes into an inner loop and out again is one variable, not copies of it.
  llvm::erase_if(assigned, [&](const Assignment &assignment) {
    Value from = carrier(assignment.source);
    if (!from || uses.lookup(assignment.source).isRepeated)
      return false;
    variables.unionSets(assignment.variable, from);
    return true;
  });
  for (auto &[value, known] : uses) {
    Operation *op = value.getDefiningOp();
    bool isTwiceAnOperand = llvm::any_of(value.getUsers(), [value = value](Operation *user) {
      return !isa<arith::CmpFOp>(user) && llvm::count(user->getOperands(), value) > 1;
    });
    if (op && !functionName(op).empty() && (known.isRepeated || isTwiceAnOperand)) {
      variables.insert(value);
      assigned.push_back({value, value, op->getNextNode()});
    }
  }
}

Value Dataflow::variableOf(Value value) const {
  Value member = carrier(value) ? carrier(value) : value;
  return variables.contains(member) ? variables.getLeaderValue(member) : nullptr;
}

} // namespace glassine::trace
