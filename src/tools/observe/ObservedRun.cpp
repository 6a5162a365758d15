#include "tools/observe/ObservedRun.h"

#include "session/Engine.h"
#include "support/Error.h"
#include "tools/observe/RunTensors.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace glassine {

bool isNamedResult(Value value) {
  if (isFlow(value.getDefiningOp()) || nameOf(value).empty())
    return false;
  return !value.getDefiningOp<ConstantOp>() ||
         llvm::any_of(value.getUsers(), llvm::IsaPred<ReturnOp>);
}

namespace {
class FunctionListener : public StepListener {
public:
  void observe(const Observation &observation) override {
    if (listen)
      listen(observation);
  }

  std::function<void(const Observation &)> listen;
};
} // namespace

static llvm::DenseSet<Value> findStored(const SourceGraph &graph, const RunTensors &tensors) {
  llvm::DenseSet<Value> stored;
  auto consider = [&](Value value) {
    if ((isDraw(value) || isNamedResult(value)) && !isList(dtypeOf(value)) &&
        tensors.isAvailable(value, value.getParentBlock()) && tensors.isStored(value))
      stored.insert(value);
  };
  llvm::for_each(graph.body().getArguments(), consider);
  forEachOpIn(graph.body(), [&](Operation *op) {
    llvm::for_each(op->getResults(), consider);
    for (mlir::Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), consider);
  });
  return stored;
}

static void findDeadOps(mlir::Block &block, const llvm::DenseSet<Value> &stored,
                        llvm::DenseSet<Operation *> &dead) {
  for (Operation &op : llvm::reverse(block)) {
    if (mlir::wouldOpBeTriviallyDead(&op) &&
        llvm::none_of(op.getResults(), [&](Value value) { return stored.contains(value); }) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) { return dead.contains(user); }))
      dead.insert(&op);
    else
      for (mlir::Region &region : op.getRegions())
        findDeadOps(region.front(), stored, dead);
  }
}

ObservedRun::ObservedRun(const Observer &observer, ArrayRef<NamedTensor> given)
    : observer(observer), feeds(given) {
  std::optional<RunTensors> tensors;
  FunctionListener listener;
  listener.listen = [&](const Observation &observation) {
    mlir::Block *block = tensors->timeline.blockAt(observation.moment);
    if (observation.moment == tensors->timeline.startOf(block))
      passes[block].emplace_back(observation.iterations);
  };
  auto listen = [&](const Attempt &attempt) -> StepListener & {
    tensors.reset();
    source = observer.graphFor(attempt.variant, attempt.options);
    variant = attempt.variant;
    inputs = attempt.inputs;
    stored = findStored(*source, tensors.emplace(*source, attempt));
    passes.clear();
    approximated.clear();
    attempt.engine.listSteps([&](const glassine_step &step) {
      if (*step.approximation)
        for (const glassine_node &node : ArrayRef(step.nodes, step.node_count))
          approximated.emplace(node.name, node.op);
    });
    return listener;
  };
  try {
    std::vector<Tensor> results = observer.run(given, listen);
    for (auto [value, result] : llvm::zip_equal(source->body().back().getOperands(), results)) {
      outputs[value] = result;
      stored.insert(value);
    }
    findDeadOps(source->body(), stored, dead);
  } catch (const Error &) {
    if (!source)
      throw;
    error = std::current_exception();
  }
}

int64_t ObservedRun::outputBytes() const {
  int64_t bytes = 0;
  for (const Tensor &output : llvm::make_second_range(outputs))
    bytes += output.byteSize();
  return bytes;
}

bool ObservedRun::approximates(Operation *op) const {
  return !approximated.empty() && llvm::any_of(nodesOf(op->getLoc()), [&](NodeAttr node) {
    return approximated.contains({node.getName().str(), node.getOp().str()});
  });
}

ArrayRef<Extents> ObservedRun::iterationsOf(mlir::Block *block) const {
  auto found = passes.find(block);
  return found == passes.end() ? ArrayRef<Extents>() : ArrayRef(found->second);
}

/// When each value that is made of weights alone is first needed. Taking it earlier would keep it
/// in memory from the start of the run.
static llvm::DenseMap<Value, Moment> findFirstNeeds(const SourceGraph &graph,
                                                    const RunTensors &tensors) {
  llvm::DenseMap<Value, Moment> needs;
  for (Operation &op : llvm::reverse(graph.body())) {
    for (Value result : op.getResults()) {
      Moment moment = needs.lookup_or(result, tensors.readyAt(result));
      for (Value operand : op.getOperands())
        if (graph.isConstant(operand))
          needs[operand] = std::min(needs.lookup_or(operand, moment), moment);
    }
  }
  return needs;
}

void ObservedRun::stream(ArrayRef<Value> wanted, Receiver receive) const {
  // Outputs are passed on as the caller got them. Unless they are random, the first run's will do,
  // so that no one waits until the end for an early one.
  llvm::SetVector<Value> inner, late;
  for (Value value : wanted) {
    if (!outputs.contains(value))
      inner.insert(value);
    else if (source->hasDraws())
      late.insert(value);
    else
      receive(value, {}, outputs.at(value));
  }
  if (inner.empty() && late.empty())
    return;

  std::optional<RunTensors> tensors;
  std::map<Moment, SmallVector<Value>> due;
  FunctionListener listener;
  auto pass = [&](const Observation &observation) {
    tensors->observe(observation);
    for (Value value : due[observation.moment])
      if (Tensor tensor = tensors->take(value).tensor)
        receive(value, observation.iterations, std::move(tensor));
  };
  auto listen = [&](const Attempt &attempt) -> StepListener & {
    listener.listen = nullptr;
    if (attempt.variant != variant)
      return listener;
    listener.listen = pass;
    tensors.emplace(*source, attempt);
    due.clear();
    llvm::DenseMap<Value, Moment> needs = findFirstNeeds(*source, *tensors);
    for (Value value : inner) {
      mlir::Block *block = value.getParentBlock();
      if (!tensors->isAvailable(value, block))
        continue;
      tensors->reserve(value, block);
      // A run that fails may not get that far.
      Moment earliest = tensors->timeline.within(block, error ? startOfRun : needs.lookup(value));
      due[std::max(earliest, tensors->readyAt(value))].push_back(value);
    }
    return listener;
  };
  std::vector<Tensor> results;
  try {
    results = observer.run(feeds, listen);
  } catch (const Error &) {
    if (error)
      return;
    throw;
  }
  if (!listener.listen)
    throw RunError("the model took another branch when it was run again on the same inputs");
  for (auto [value, result] : llvm::zip(source->body().back().getOperands(), results))
    if (late.remove(value))
      receive(value, {}, result);
}

} // namespace glassine
