#include "interp/Interpreter.h"

#include "interp/Accumulations.h"
#include "interp/ConstantReader.h"
#include "interp/Contractions.h"
#include "interp/Elementwise.h"
#include "interp/Movement.h"
#include "interp/Reductions.h"
#include "interp/Routines.h"
#include "ir/ScalarFn.h"
#include "support/Error.h"
#include "support/Progress.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

//===--- One op -----------------------------------------------------------------------------===//

static Tensor evaluateElementwise(Operation *op, ArrayRef<Tensor> operands,
                                  ArrayRef<int64_t> shape) {
  SmallVector<Tensor, 3> full;
  for (const Tensor &operand : operands)
    full.push_back(broadcast(operand, shape));
  DType dtype = dtypeOf(op->getResult(0));
  if (failsOnZero(functionOf(op), dtype))
    for (int64_t i = 0; i < full[1].size(); ++i)
      if (full[1].integerAt(i) == 0)
        fail<RunError>("division by zero{0}", describeElement(i, shape));
  return mapElements(functionOf(op), dtype, full);
}

/// The result of a region that has only elementwise ops.
static Tensor evaluateMaps(mlir::Region &region, const Tensor &first, ArrayRef<Tensor> others) {
  llvm::DenseMap<Value, Tensor> known{{region.getArgument(0), first}};
  for (auto [argument, tensor] : llvm::zip(region.getArguments().drop_front(), others))
    known[argument] = tensor;
  for (Operation &op : region.front().without_terminator()) {
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value v) { return known.at(v); });
    known[op.getResult(0)] = evaluateElementwise(&op, operands, first.shape());
  }
  return known.at(region.front().back().getOperand(0));
}

Tensor spreadZeroPoint(Operation *product, size_t side, Tensor zero, ArrayRef<int64_t> shape) {
  // A convolution's channels are the first axis of its weights, but the second of its result.
  if (isa<ConvOp>(product) && side == 1) {
    Extents perChannel(shape.size(), 1);
    perChannel.front() = zero.size();
    zero = zero.reshaped(perChannel);
  }
  return broadcast(zero, shape);
}

/// An operand of a product, less its zero point if `in` has those.
static Tensor factorOf(Operation *product, size_t side, ArrayRef<Tensor> in) {
  if (in.size() == 2)
    return in[side];
  Tensor zero = castElements(in[side + 2], DType::I32);
  return mapElements(
      ScalarFn::Sub, DType::I32,
      {castElements(in[side], DType::I32), spreadZeroPoint(product, side, zero, in[side].shape())});
}

/// `in` may have the decoded weights in place of their three parts.
static Tensor evaluateBlockMatMul(BlockMatMulOp op, ArrayRef<Tensor> in, ArrayRef<int64_t> shape) {
  int64_t rows = elementCount(shape.drop_back()), depth = in[0].shape().back();
  Tensor weights = in.size() == 2 ? in[1] : decodeBlocks(in[1], op.getBits(), in[2], in[3], depth);
  return matMul(in[0].reshaped({rows, depth}), weights, {rows, shape.back()}).reshaped(shape);
}

static Tensor evaluateNorm(NormOp op, const Tensor &x) {
  double epsilon = op.getEpsilon().convertToDouble();
  if (!op.getStepwise())
    return norm(x, op.getAxes(), epsilon, op.getCentered());
  using enum ScalarFn;
  auto map = [&](ScalarFn fn, const Tensor &a, const Tensor &b) {
    return mapElements(fn, x.dtype(), {a, broadcast(b, a.shape())});
  };
  auto mean = [&](const Tensor &terms) { return reduce(Reduction::Mean, terms, op.getAxes()); };
  Tensor deviation = op.getCentered() ? map(Sub, x, mean(x)) : x;
  Tensor variance =
      map(Add, mean(map(Mul, deviation, deviation)), Tensor::scalar(x.dtype(), epsilon));
  Tensor spread = mapElements(Sqrt, x.dtype(), variance);
  if (!op.getReciprocal())
    return map(Div, deviation, spread);
  Tensor ones = broadcast(Tensor::scalar(x.dtype(), 1), spread.shape());
  return map(Mul, deviation, map(Div, ones, spread));
}

static Tensor evaluateAttention(AttentionOp op, ArrayRef<Tensor> in, const Bindings &bindings) {
  auto apply = [&](mlir::Region &region, const Tensor &first) {
    return evaluateMaps(region, first, in.drop_front(3));
  };
  Tensor scores = matMul(in[0], apply(op.getDecodeKeys(), in[1]),
                         bindings(shapeOf(op.getScore().getArgument(0))));
  scores = softmax(apply(op.getScore(), scores), scores.rank() - 1, false);
  return matMul(apply(op.getWeigh(), scores), apply(op.getDecodeValues(), in[2]),
                bindings(shapeOf(op)));
}

static Tensor evaluateTensorOp(Operation *op, ArrayRef<Tensor> in, const Bindings &bindings) {
  Extents shape = bindings(shapeOf(op->getResult(0)));
  auto windowOf = [&](WindowAttr window) {
    return Window{window.getSize(), window.getStrides(), window.getDilations(),
                  bindings(window.getBefore())};
  };
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case([&](ConstantOp op) { return evaluate(Constant(op.getRecipe(), shape)); })
      .Case([&](DimsOp op) { return Tensor::of<int64_t>(shape, bindings(op.getValues())); })
      .Case([&](IotaOp op) { return iota(shape, op.getAxis()); })
      .Case<MapOp, QuantizeOp, DequantizeOp>(
          [&](Operation *op) { return evaluateElementwise(op, in, shape); })
      .Case<ReshapeOp, ResultOp>([&](Operation *) { return in[0].reshaped(shape); })
      .Case([&](TransposeOp op) { return transpose(in[0], op.getPermutation()); })
      .Case([&](BroadcastOp) { return broadcast(in[0], shape); })
      .Case(
          [&](SliceOp op) { return slice(in[0], bindings(op.getStarts()), op.getSteps(), shape); })
      .Case([&](ConcatOp op) { return concat(in, op.getAxis(), shape); })
      .Case([&](PadOp op) { return pad(in[0], in[1], bindings(op.getBefore()), shape); })
      .Case([&](GatherOp op) { return gather(in[0], in.drop_front(), op.getAxes(), shape); })
      .Case([&](ReduceOp op) { return reduce(op.getKind(), in[0], op.getAxes()); })
      .Case([&](ScatterOp op) {
        return scatter(op.getKind(), in[0], in[1], in.drop_front(2), op.getAxes());
      })
      .Case([&](UpdateSliceOp op) { return updateSlice(in[0], in[1], in[2], op.getAxis(), shape); })
      .Case([&](ScanOp op) { return scan(op.getKind(), in[0], op.getAxis()); })
      .Case([&](SoftmaxOp op) { return softmax(in[0], op.getAxes(), op.getLog()); })
      .Case([&](NormOp op) { return evaluateNorm(op, in[0]); })
      .Case([&](MatMulOp op) { return matMul(factorOf(op, 0, in), factorOf(op, 1, in), shape); })
      .Case([&](BlockMatMulOp op) { return evaluateBlockMatMul(op, in, shape); })
      .Case([&](AttentionOp op) { return evaluateAttention(op, in, bindings); })
      .Case([&](ConvOp op) {
        return conv(factorOf(op, 0, in), factorOf(op, 1, in), windowOf(op.getWindow()),
                    op.getGroups(), shape);
      })
      .Case([&](PoolOp op) { return pool(op.getKind(), in[0], windowOf(op.getWindow()), shape); })
      .Default([](Operation *op) -> Tensor {
        fail<InternalError>("the interpreter cannot run {0}", op->getName().getStringRef());
      });
}

/// Puts the name of the op's node before the message of any error.
template <typename Work>
static auto blaming(Operation *op, Work work) try {
  return work();
} catch (const GuardError &error) {
  fail<GuardError>("{0}: {1}", describe(blamedNode(op->getLoc())), error.what());
} catch (const Error &error) {
  fail<RunError>("{0}: {1}", describe(blamedNode(op->getLoc())), error.what());
}

Tensor evaluateOp(Operation *op, ArrayRef<Tensor> operands, const Bindings &bindings) {
  Tensor result = blaming(op, [&] { return evaluateTensorOp(op, operands, bindings); });
  // A tensor of strings or lists would otherwise point into the operands.
  return isReference(result.dtype()) ? result.copy() : result;
}

//===--- Guards -----------------------------------------------------------------------------===//

bool holds(int64_t lhs, Relation relation, int64_t rhs) {
  return relation == Relation::AtMost ? lhs <= rhs : (lhs == rhs) == (relation == Relation::Equal);
}

std::string describeUnmet(const Dim &lhs, Relation relation, const Dim &rhs,
                          const Bindings &bindings) {
  const char *sign = relation == Relation::AtMost  ? "<="
                     : relation == Relation::Equal ? "=="
                                                   : "!=";
  return format("it needs {0} {1} {2}, but they are {3} and {4}", lhs, sign, rhs, bindings(lhs),
                bindings(rhs));
}

void checkGuard(GuardOp guard, const Bindings &bindings) {
  if (!holds(bindings(guard.getLhs()), guard.getRelation(), bindings(guard.getRhs())))
    throw GuardError(
        format("{0}: {1}\n  {2}", describe(blamedNode(guard.getLoc())), guard.getReason(),
               describeUnmet(guard.getLhs(), guard.getRelation(), guard.getRhs(), bindings)),
        guard.getGuess());
}

static bool fits(const Tensor &tensor, TensorType type) {
  return tensor.dtype() == type.getDtype() &&
         llvm::equal(tensor.shape(), type.getShape(), [](int64_t extent, const Dim &dim) {
           return !dim.isConstant() || dim == extent;
         });
}

static Bindings bindInputs(ArrayRef<PortAttr> ports, ArrayRef<Tensor> inputs) {
  if (ports.size() != inputs.size())
    fail<InputError>("the model has {0} inputs, but was given {1}", ports.size(), inputs.size());
  for (auto [port, input] : llvm::zip(ports, inputs))
    if (!fits(input, port.getType()))
      fail<InputError>("input '{0}' is {1}, but the model wants {2}", port.getName(),
                       input.describeType(), port.getType().describe());

  Bindings bindings;
  llvm::StringMap<std::string> firstUses;
  for (auto [port, input] : llvm::zip(ports, inputs)) {
    for (auto [axis, dim, extent] : llvm::enumerate(port.getType().getShape(), input.shape())) {
      if (dim.isConstant())
        continue;
      std::string use = format("{0} at axis {1} of input '{2}'", extent, axis, port.getName());
      auto [first, isNew] = firstUses.try_emplace(dim.asAtom()->name, use);
      if (isNew)
        bindings.bind(dim, extent);
      else if (bindings(dim) != extent)
        fail<GuardError>("the dimension '{0}' is {1}, but {2}", first->getKey(), first->second,
                         use);
    }
  }
  return bindings;
}

//===--- A graph ----------------------------------------------------------------------------===//

namespace {

/// The state of one run. Strings and lists point into its inputs or into it.
class GraphRun {
public:
  GraphRun(Bindings &bindings, const InterpreterHooks &hooks) : bindings(bindings), hooks(hooks) {}

  void define(mlir::ValueRange values, ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_equal(values, tensors)) {
      if (hooks.define)
        hooks.define(value, tensor);
      if (!value.use_empty())
        live[value] = {tensor, value.getNumUses()};
    }
  }

  /// Returns the operands of the terminator.
  std::vector<Tensor> runBlock(mlir::Block &block) {
    tick();
    for (Operation &op : block.without_terminator()) {
      tick();
      if (hooks.skips && hooks.skips(&op))
        continue;
      if (hooks.before)
        hooks.before(&op, bindings);
      std::vector<Tensor> results = runOp(&op);
      if (hooks.after)
        hooks.after(&op, results, bindings);
      releaseOperands(&op);
      define(op.getResults(), results);
    }
    std::vector<Tensor> results = operandsOf(&block.back());
    releaseOperands(&block.back());
    return results;
  }

  std::vector<Tensor> runOp(Operation *op) {
    std::vector<Tensor> operands = operandsOf(op);
    if (auto guard = dyn_cast<GuardOp>(op)) {
      checkGuard(guard, bindings);
      return {};
    }
    if (auto read = dyn_cast<ReadDimOp>(op)) {
      bindings.bind(read.getSymbol(), operands[0].integerAt(bindings(read.getElement())));
      return {};
    }
    if (auto branch = dyn_cast<IfOp>(op))
      return runRegion(op->getRegion(bindings(branch.getCondition()) > 0 ? 0 : 1), {});
    if (auto loop = dyn_cast<LoopOp>(op)) {
      assign(loop.getSymbols(), loop.getInitial());
      while (bindings(loop.getCondition()) > 0) {
        operands = runRegion(loop.getBodyRegion(), operands);
        collectGarbage(operands);
      }
      return operands;
    }
    if (auto call = dyn_cast<CallOp>(op))
      return blaming(op, [&] { return routines.call(call, operands, bindings); });
    return {blaming(op, [&] { return evaluateTensorOp(op, operands, bindings); })};
  }

private:
  struct Live {
    Tensor tensor;
    unsigned usesLeft;
  };

  std::vector<Tensor> operandsOf(Operation *op) const {
    std::vector<Tensor> operands;
    for (Value value : op->getOperands())
      operands.push_back(live.at(value).tensor);
    return operands;
  }

  /// A use within a region counts once, when the op around it has run.
  void releaseOperands(Operation *op) {
    forEachValueUsed(op, [&](Value value) {
      // A value that only skipped ops use has been skipped too.
      if (auto found = live.find(value); value.getParentBlock() == op->getBlock() &&
                                         found != live.end() && --found->second.usesLeft == 0)
        live.erase(found);
    });
  }

  void collectGarbage(std::vector<Tensor> &carried) {
    // Hooks may keep the tensors that they have seen.
    if (!routines.isCollectionDue() || hooks.define || hooks.after || hooks.enter)
      return;
    auto tensors = llvm::to_vector(llvm::make_pointer_range(carried));
    for (auto &entry : live)
      tensors.push_back(&entry.second.tensor);
    routines.collect(tensors);
  }

  void assign(ArrayRef<Dim> symbols, ArrayRef<Dim> dims) {
    for (auto [symbol, value] : llvm::zip(symbols, bindings(dims)))
      bindings.bind(symbol, value);
  }

  std::vector<Tensor> runRegion(mlir::Region &region, ArrayRef<Tensor> arguments) {
    mlir::Block &block = region.front();
    if (hooks.enter)
      hooks.enter(block, arguments, bindings);
    define(block.getArguments(), arguments);
    std::vector<Tensor> results = runBlock(block);
    assign(symbolsDefinedBy(region.getParentOp()), cast<YieldOp>(block.back()).getDims());
    return results;
  }

  Bindings &bindings;
  const InterpreterHooks &hooks;
  RoutineCaller routines;
  llvm::DenseMap<Value, Live> live;
};

} // namespace

static std::vector<Tensor> copiesOf(std::vector<Tensor> tensors) {
  for (Tensor &tensor : tensors)
    tensor = tensor.copy();
  return tensors;
}

std::vector<Tensor> interpret(GraphOp graph, ArrayRef<Tensor> inputs,
                              const InterpreterHooks &hooks) {
  Bindings bindings = bindInputs(portsOf(graph.getInputs()), inputs);
  GraphRun run(bindings, hooks);
  run.define(graph.getBody()->getArguments(), inputs);
  return copiesOf(run.runBlock(*graph.getBody()));
}

std::vector<Tensor> evaluateFlow(Operation *op, ArrayRef<Tensor> used, Bindings &bindings) {
  InterpreterHooks none;
  GraphRun run(bindings, none);
  forEachValueUsed(op, [&](Value value) { run.define(value, used.consume_front()); });
  return copiesOf(run.runOp(op));
}

} // namespace glassine
