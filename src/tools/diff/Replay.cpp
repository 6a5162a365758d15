#include "tools/diff/Replay.h"

#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "ir/ScalarFn.h"
#include "support/Progress.h"
#include "tools/diff/noise/Arrays.h"
#include "tools/diff/noise/Epsilon.h"
#include "tools/diff/noise/Ties.h"
#include "tools/observe/TensorStream.h"

namespace glassine {

/// The loops around a block, outermost first.
static SmallVector<LoopOp> loopsAround(mlir::Block *block) {
  SmallVector<LoopOp> loops;
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (auto loop = dyn_cast<LoopOp>(op))
      loops.insert(loops.begin(), loop);
  return loops;
}

ReplayRequest ReplayRequest::fromStored(const ObservedRun &run) {
  return {.watched = run.storedValues(),
          .substitute = [](Value, auto, const Tensor &real) { return Substitute{real, true}; }};
}

static std::vector<Value> withDraws(const ObservedRun &run, std::vector<Value> values) {
  llvm::copy_if(run.storedValues(), std::back_inserter(values), isDraw);
  return values;
}

/// Whether a saved float tensor is the interpreter's to the last bit or so, as a probe's is if it
/// was recomputed. A kernel's sums are further off.
static bool looksRecomputed(const Tensor &saved, const Tensor &computed) {
  double unit = 2 * Precision::of(computed.dtype()).unit;
  bool isNear = unit > 0;
  noise::forEach([&](double a, double b) { isNear &= !(std::abs(a - b) > unit * std::abs(b)); },
                 saved, computed);
  return isNear;
}

/// The noise that may be left in a tensor that only looks recomputed. Without a cap it would grow
/// through a whole file of such tensors, and hide faults.
static Tensor cappedNoise(const Estimate &estimate) {
  constexpr double share = 0x1p-13;
  double typical = noise::rootMeanSquare(estimate.tensor);
  return noise::zipWith(
      [&](double e, double x) { return std::fmin(e, share * (typical + std::abs(x))); },
      estimate.noise, estimate.tensor);
}

namespace {

class Replayer {
public:
  Replayer(const ObservedRun &run, const ReplayRequest &request)
      : run(run), request(request), stream(run, withDraws(run, request.watched)) {}

  std::optional<ReplayFailure> replay() {
    auto graph = cast<GraphOp>(run.graph().body().getParentOp());
    InterpreterHooks hooks{.before = std::bind_front(&Replayer::before, this),
                           .after = std::bind_front(&Replayer::after, this),
                           .enter = std::bind_front(&Replayer::enter, this),
                           .skips = [&](Operation *op) { return run.isDead(op); }};
    try {
      for (auto [argument, input] : llvm::zip(graph.getBody()->getArguments(), run.arguments())) {
        Estimate given{input};
        settle(argument, given);
      }
      interpret(graph, run.arguments(), hooks);
    } catch (const Error &error) {
      if (hasRunFailed)
        throw;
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

  Tensor takeReal(Value value) try {
    return stream.take(value, iterations);
  } catch (const Error &) {
    hasRunFailed = true;
    throw;
  }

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
      report(argument, estimate);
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
    Estimate inherited{.isUnrelated = hasDiverged && isa<DimsOp>(op)};
    for (const Estimate &operand : operands) {
      inherited.hasTie |= operand.hasTie && operand.noise;
      inherited.isUnrelated |= operand.isUnrelated;
    }
    if (isa<ReadDimOp>(op))
      hasTiedDims |= operands[0].noise || operands[0].isUnrelated;

    for (auto [value, tensor] : llvm::zip(op->getResults(), tensors)) {
      Estimate &result = results.emplace_back(inherited);
      result.tensor = refined(op, operands, tensor);
      result.isConstant = run.graph().isConstant(value);
      result.hasData = run.graph().dependenceOf(value) == Dependence::Data;
      if (!isDraw(value))
        continue;
      result.isUnrelated |= request.isForeign;
      if (Tensor drawn = takeReal(value); drawn && drawn.shape() == tensor.shape())
        result.tensor = drawn;
    }
    if (!request.storage || results.empty())
      return results;
    Arithmetic arithmetic{*request.storage,
                          request.isForeign ? mayBeApproximated(op) : run.approximates(op)};
    if (!inherited.isUnrelated && !isDraw(op->getResult(0)))
      addNoise(op, operands, results, bindings, arithmetic);
    // Another outcome of a tie is tried in the same shapes.
    if (!hasTiedDims)
      followTies(op, operands, results[0], bindings, arithmetic);
    if (request.isForeign && results.size() == 1)
      followEpsilon(op, operands, results[0], bindings, *request.storage);
    return results;
  }

  /// Shows a value to the caller, and returns its substitute.
  Substitute report(Value value, Estimate estimate) {
    if (!isNamedResult(value))
      return {};
    Tensor real = takeReal(value);
    Substitute substitute =
        request.substitute ? request.substitute(value, iterations, real) : Substitute();
    if (substitute.tensor && substitute.tensor.shape() != estimate.tensor.shape()) {
      estimate.isUnrelated |= hasDiverged;
      estimate.hasTie |= hasTiedDims;
    }
    if (request.visit)
      request.visit(value, iterations, estimate, real);
    return substitute;
  }

  void settle(Value value, Estimate &estimate) {
    Substitute substitute = report(value, estimate);
    const Tensor &tensor = substitute.tensor;
    if (tensor && tensor.shape() != estimate.tensor.shape())
      estimate.isUnrelated = hasDiverged = true;
    else if (tensor && !isReference(tensor.dtype()) && !isReference(estimate.tensor.dtype()))
      goOnFrom(substitute, value, estimate);
    keep(value, estimate);
  }

  /// The noise stays unless the substitute's run made its later tensors from it.
  void goOnFrom(const Substitute &substitute, Value value, Estimate &estimate) const {
    // If nothing is known, the other side may well fuse what we do.
    if (substitute.isStored.value_or(run.stores(value))) {
      bool isDoubtful = estimate.noise && !substitute.isStored.has_value() &&
                        looksRecomputed(substitute.tensor, estimate.tensor);
      estimate.noise = isDoubtful ? cappedNoise(estimate) : Tensor();
      estimate.hasTie = false;
      estimate.byTie = {};
    }
    estimate.tensor = castElements(substitute.tensor, estimate.tensor.dtype());
    estimate.isUnrelated = false;
    estimate.byEpsilon = {};
  }

  void keep(Value value, const Estimate &estimate) {
    if (!value.use_empty())
      live[value] = {estimate, value.getNumUses()};
  }

  const ObservedRun &run;
  const ReplayRequest &request;
  TensorStream stream;
  llvm::DenseMap<Value, Live> live;
  /// The region of each branch or loop that ran last.
  llvm::DenseMap<Operation *, mlir::Block *> entered;
  Operation *running = nullptr;
  Extents iterations;
  /// Whether a shape has differed from its substitute's, after which others may rightly differ too.
  bool hasDiverged = false;
  /// Whether a size or a condition was read from an element that is in doubt.
  bool hasTiedDims = false;
  /// Whether an error is that of the model's run, and not the interpreter's.
  bool hasRunFailed = false;
};

} // namespace

std::optional<ReplayFailure> replay(const ObservedRun &run, const ReplayRequest &request) {
  beginActivity("interpreting");
  return Replayer(run, request).replay();
}

} // namespace glassine
