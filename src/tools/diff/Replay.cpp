#include "tools/diff/Replay.h"

#include "glassine/custom_ops.h"
#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "ir/ScalarFn.h"
#include "support/Progress.h"
#include "tools/diff/noise/Arrays.h"
#include "tools/diff/noise/Epsilon.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace glassine {

/// The loops around a block, outermost first.
static SmallVector<LoopOp> loopsAround(mlir::Block *block) {
  SmallVector<LoopOp> loops;
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (auto loop = dyn_cast<LoopOp>(op))
      loops.insert(loops.begin(), loop);
  return loops;
}

Tensor TensorLog::find(Value value, ArrayRef<int64_t> iterations) const {
  auto entries = tensors.find(value);
  if (entries == tensors.end())
    return {};
  auto found =
      entries->second.find(Extents(iterations.take_front(entries->second.begin()->first.size())));
  return found == entries->second.end() ? Tensor() : found->second;
}

bool isDraw(Value value) {
  auto call = value.getDefiningOp<CallOp>();
  if (const glassine_custom_op *custom = customOpOf(call))
    return custom->is_random;
  return call && call.getRoutine().starts_with("random_");
}

bool isWorthComparing(Value value) {
  if (isFlow(value.getDefiningOp()) || nameOf(value).empty())
    return false;
  return !value.getDefiningOp<ConstantOp>() ||
         llvm::any_of(value.getUsers(), llvm::IsaPred<ReturnOp>);
}

/// Adds to `dead` the ops that the real run neither did nor needed. Running them might fail.
static void findDeadOps(mlir::Block &block, const TensorLog &stored,
                        llvm::DenseSet<Operation *> &dead) {
  for (Operation &op : llvm::reverse(block)) {
    if (mlir::wouldOpBeTriviallyDead(&op) &&
        llvm::none_of(op.getResults(), [&](Value value) { return stored.has(value); }) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) { return dead.contains(user); }))
      dead.insert(&op);
    else
      for (mlir::Region &region : op.getRegions())
        findDeadOps(region.front(), stored, dead);
  }
}

namespace {

class Replayer {
public:
  explicit Replayer(const ReplayRequest &request) : request(request) {}

  std::optional<ReplayFailure> run(GraphOp graph, ArrayRef<Tensor> inputs) {
    for (auto [argument, input] : llvm::zip_equal(graph.getBody()->getArguments(), inputs)) {
      Estimate given{input};
      settle(argument, given);
    }
    llvm::DenseSet<Operation *> dead;
    if (request.skipsDeadOps)
      findDeadOps(*graph.getBody(), *request.stored, dead);
    InterpreterHooks hooks{.before = std::bind_front(&Replayer::before, this),
                           .after = std::bind_front(&Replayer::after, this),
                           .enter = std::bind_front(&Replayer::enter, this),
                           .skips = [&](Operation *op) { return dead.contains(op); }};
    try {
      interpret(graph, inputs, hooks);
    } catch (const Error &error) {
      return ReplayFailure{error.what(), blamedNode(running ? running->getLoc() : graph.getLoc()),
                           iterations};
    }
    return std::nullopt;
  }

private:
  struct Live {
    Estimate estimate;
    unsigned usesLeft;
  };

  SmallVector<Estimate> estimatesOf(mlir::ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return live.at(value).estimate; });
  }

  void locate(mlir::Block *block, const Bindings &bindings) {
    iterations.clear();
    for (LoopOp loop : loopsAround(block))
      iterations.push_back(bindings(loop.getSymbols().front()));
  }

  void before(Operation *op, const Bindings &bindings) {
    running = op;
    locate(op->getBlock(), bindings);
    if (op->getNumRegions() > 0)
      entered.erase(op);
  }

  /// The estimates that a branch or a loop carries: those that its last region yielded or, before
  /// any has run, those of its operands.
  SmallVector<Estimate> carriedBy(Operation *flow) const {
    mlir::Block *block = entered.lookup(flow);
    return estimatesOf(block ? block->back().getOperands() : flow->getOperands());
  }

  void enter(mlir::Block &block, ArrayRef<Tensor> arguments, const Bindings &bindings) {
    locate(&block, bindings);
    SmallVector<Estimate> carried = carriedBy(block.getParentOp());
    for (auto [argument, tensor, estimate] : llvm::zip(block.getArguments(), arguments, carried)) {
      estimate.tensor = tensor;
      estimate.isConstant = false;
      keep(argument, estimate);
      if (request.visit && isWorthComparing(argument))
        request.visit(argument, iterations, estimate);
    }
    entered[block.getParentOp()] = &block;
  }

  void after(Operation *op, MutableArrayRef<Tensor> tensors, const Bindings &bindings) {
    locate(op->getBlock(), bindings);
    SmallVector<Estimate> results =
        op->getNumRegions() > 0 ? carriedBy(op) : estimate(op, tensors, bindings);
    for (auto [value, tensor, result] : llvm::zip(op->getResults(), tensors, results)) {
      if (op->getNumRegions() > 0) {
        result.tensor = tensor;
        result.isConstant = false;
        result.isUnrelated |= hasTiedDims;
      }
      settle(value, result);
      tensor = result.tensor;
    }
    forEachValueUsed(op, [&](Value value) {
      // A value that only skipped ops use has been skipped too.
      if (auto found = live.find(value); value.getParentBlock() == op->getBlock() &&
                                         found != live.end() && --found->second.usesLeft == 0)
        live.erase(found);
    });
  }

  /// The result of a float32 function such as exp, recomputed in float64. The interpreter sums in
  /// float64, but calls the C library's functions in their own type.
  static Tensor refined(Operation *op, ArrayRef<Estimate> operands, const Tensor &result) {
    auto map = dyn_cast<MapOp>(op);
    if (!map || !isExpensive(map.getFn()) || result.dtype() != DType::F32 ||
        changesType(map.getFn()))
      return result;
    SmallVector<Tensor> wide;
    for (const Estimate &operand : operands)
      wide.push_back(broadcast(noise::wide(operand), result.shape()));
    return castElements(mapElements(map.getFn(), DType::F64, wide), DType::F32);
  }

  SmallVector<Estimate> estimate(Operation *op, ArrayRef<Tensor> tensors,
                                 const Bindings &bindings) {
    SmallVector<Estimate> operands = estimatesOf(op->getOperands()), results;
    Estimate inherited{
        .isUnrelated = hasDiverged && isa<DimsOp>(op), .isConstant = true, .hasData = false};
    for (const Estimate &operand : operands) {
      inherited.hasTie |= operand.hasTie && operand.noise;
      inherited.isUnrelated |= operand.isUnrelated;
      inherited.isConstant &= operand.isConstant;
      inherited.hasData |= operand.hasData;
    }
    if (isa<ReadDimOp>(op))
      hasTiedDims |= operands[0].noise || operands[0].isUnrelated;
    inherited.isConstant &= !isa<DimsOp>(op);

    for (auto [value, tensor] : llvm::zip(op->getResults(), tensors)) {
      Estimate &result = results.emplace_back(inherited);
      result.tensor = refined(op, operands, tensor);
      result.isConstant &= llvm::all_of(shapeOf(value), [](auto &dim) { return dim.isConstant(); });
      if (!isDraw(value))
        continue;
      result.isConstant = false;
      result.hasData = true;
      result.isUnrelated |= request.hasOtherDraws;
      if (Tensor drawn = request.stored->find(value, iterations);
          drawn && drawn.shape() == tensor.shape())
        result.tensor = drawn;
    }
    if (request.storage && !inherited.isUnrelated && !results.empty() && !isDraw(op->getResult(0)))
      addNoise(op, operands, results, bindings, *request.storage);
    if (request.followsEpsilons && results.size() == 1)
      followEpsilon(op, operands, results[0], bindings, *request.storage);
    return results;
  }

  /// Reports a value to the caller, and then replaces it with its substitute if it has one.
  void settle(Value value, Estimate &estimate) {
    Tensor substitute =
        request.substitutes ? request.substitutes->find(value, iterations) : Tensor();
    bool fits = substitute && substitute.shape() == estimate.tensor.shape();
    if (substitute && !fits) {
      estimate.isUnrelated |= hasDiverged;
      estimate.hasTie |= hasTiedDims;
    }
    if (request.visit && isWorthComparing(value))
      request.visit(value, iterations, estimate);
    if (substitute && !fits) {
      estimate.isUnrelated = hasDiverged = true;
    } else if (fits && !isReference(substitute.dtype()) && !isReference(estimate.tensor.dtype())) {
      estimate.tensor = castElements(substitute, estimate.tensor.dtype());
      estimate.isUnrelated = false;
      estimate.byEpsilon = {};
      // The noise of a tensor inside one of our kernels is kept: the other side may have fused it
      // too, and then its later tensors were not made from this one.
      if (request.stored->has(value)) {
        estimate.noise = {};
        estimate.hasTie = false;
      }
    }
    keep(value, estimate);
  }

  void keep(Value value, const Estimate &estimate) {
    if (!value.use_empty())
      live[value] = {estimate, value.getNumUses()};
  }

  const ReplayRequest &request;
  llvm::DenseMap<Value, Live> live;
  /// The region of each branch or loop that ran last.
  llvm::DenseMap<Operation *, mlir::Block *> entered;
  Operation *running = nullptr;
  Extents iterations;
  /// Whether a shape has differed from its substitute's, after which others may rightly differ too.
  bool hasDiverged = false;
  /// Whether a size or a condition was read from an element that is in doubt.
  bool hasTiedDims = false;
};

} // namespace

std::optional<ReplayFailure> replay(const SourceGraph &graph, ArrayRef<Tensor> inputs,
                                    const ReplayRequest &request) {
  beginActivity("interpreting");
  return Replayer(request).run(cast<GraphOp>(graph.body().getParentOp()), inputs);
}

} // namespace glassine
