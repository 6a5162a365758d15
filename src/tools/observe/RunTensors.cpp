#include "tools/observe/RunTensors.h"

#include "interp/Interpreter.h"
#include "support/Error.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// The use count of a value that a region reads, since a region may run any number of times.
constexpr int64_t countlessUses = INT64_MAX / 2;

/// The values that recomputing the op's results needs.
static SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs;
  forEachValueUsed(op, [&](Value value) { inputs.push_back(value); });
  return inputs;
}

/// The values that running a control op needs. A dead branch, loop or call binds its symbols when
/// its first result is recomputed.
static mlir::ValueRange needsOf(Operation *control) {
  return isFlow(control) ? mlir::ValueRange(control->getResults().take_front())
                         : control->getOperands();
}

RunTensors::RunTensors(const SourceGraph &graph, const Attempt &attempt)
    : timeline(graph, attempt.engine), graph(graph) {
  addBlock(graph.body(), nullptr, startOfRun);
  for (auto [argument, input] : llvm::zip_equal(graph.body().getArguments(), attempt.inputs)) {
    slots[argument].outcome = {input};
    for (auto [dim, extent] : llvm::zip(shapeOf(argument), input.shape()))
      if (!dim.isConstant())
        symbols.bind(dim, extent);
  }
}

void RunTensors::addBlock(mlir::Block &block, Frame *outer, Moment dimsReady) {
  Frame &frame = frames[&block] = {outer, outer ? outer->controls.size() : 0};
  dimsReady = std::max(dimsReady, timeline.startOf(&block));
  for (Value argument : block.getArguments())
    slots[argument] = {.isStored = true, .ready = timeline.startOf(&block)};

  for (Operation &op : block.without_terminator()) {
    bool runs = timeline.has(&op);
    if (runs && op.getNumRegions() > 0)
      if (Moment before = timeline.within(&block, timeline.startOf(&op.getRegion(0).front()));
          dimsReady <= before)
        forEachValueUsed(&op, [&](Value used) { recomputeBy(before, used); });
    Moment ready = dimsReady;
    forEachValueUsed(&op, [&](Value used) { ready = std::max(ready, readyAt(used)); });
    if (runs)
      for (mlir::Region &region : op.getRegions())
        addBlock(region.front(), &frame, dimsReady);

    for (Value result : op.getResults()) {
      std::optional<Moment> stored = timeline.storedAt(result);
      // A constant can be read from the model at any time, so it depends on nothing.
      slots[result] = isa<ConstantOp>(op)
                          ? Slot{.ready = timeline.startOf(&block)}
                          : Slot{stored.has_value(), stored ? std::max(*stored, dimsReady) : ready,
                                 &frame, frame.controls.size()};
    }

    if (!isa<GuardOp>(op) && symbolsDefinedBy(&op).empty())
      continue;
    if (!runs)
      frame.controls.push_back(&op);
    dimsReady = std::max(dimsReady, runs ? timeline.endOf(&op) : ready);
  }
}

void RunTensors::recomputeBy(Moment moment, Value value) {
  llvm::SetVector<Value> late;
  auto add = [&](Value needed) {
    if (readyAt(needed) > moment)
      late.insert(needed);
  };
  add(value);
  for (size_t next = 0; next < late.size(); ++next) {
    Operation *op = late[next].getDefiningOp();
    if (!op || timeline.has(op))
      return;
    forEachValueUsed(op, add);
  }
  for (Value needed : late) {
    slots[needed].isStored = false;
    slots[needed].ready = moment;
  }
}

void RunTensors::reserve(Value value, mlir::Block *block) {
  SmallVector<std::pair<Value, mlir::Block *>> pending{{value, block}};
  auto add = [&](mlir::ValueRange values, Operation *user) {
    for (Value needed : values)
      pending.emplace_back(needed, user->getBlock());
  };
  while (!pending.empty()) {
    auto [next, from] = pending.pop_back_val();
    Slot &slot = slots[next];
    bool isFirst = slot.uses == 0;
    slot.usesLeft = slot.uses = from == next.getParentBlock() ? slot.uses + 1 : countlessUses;
    if (!isFirst)
      continue;
    if (!slot.isStored)
      add(inputsOf(next.getDefiningOp()), next.getDefiningOp());
    size_t count = slot.controlsBefore;
    for (Frame *frame = slot.frame; frame; count = frame->controlsBefore, frame = frame->outer)
      for (; frame->controlsReserved < count; ++frame->controlsReserved)
        add(needsOf(frame->controls[frame->controlsReserved]),
            frame->controls[frame->controlsReserved]);
  }
}

void RunTensors::restart(mlir::Block &block, ArrayRef<int64_t> iterations) {
  auto reset = [&](Value value) {
    Slot &slot = slots[value];
    slot.usesLeft = slot.uses;
    slot.outcome.reset();
  };
  llvm::for_each(block.getArguments(), reset);
  for (Operation &op : block)
    llvm::for_each(op.getResults(), reset);
  frames[&block].controlsRun = 0;
  frames[&block].failure.clear();
  if (auto loop = dyn_cast<LoopOp>(block.getParentOp()))
    symbols.bind(loop.getSymbols().front(), iterations.back());
}

void RunTensors::observe(const Observation &observation) {
  mlir::Block *block = timeline.blockAt(observation.moment);
  if (observation.moment != startOfRun && observation.moment == timeline.startOf(block))
    restart(*block, observation.iterations);
  for (const glassine_view &view : observation.views) {
    Value value = graph.valueOf(view.name);
    auto found = slots.find(value);
    if (found == slots.end())
      continue;
    // The symbols that a branch, a loop or a call defines are dims of its results.
    if (isInternalName(view.name))
      for (auto [axis, dim] : llvm::enumerate(shapeOf(value)))
        if (dim.isSymbol())
          symbols.bind(dim, view.shape[axis]);
    if (Slot &slot = found->second; slot.isStored && slot.usesLeft > 0 && !slot.outcome)
      slot.outcome = {copyOf(view)};
  }
}

RunTensors::Outcome RunTensors::release(Value value) {
  Slot &slot = slots[value];
  Outcome outcome = slot.outcome.value();
  if (--slot.usesLeft == 0)
    slot.outcome.reset();
  return outcome;
}

void RunTensors::runControl(Frame &frame, Operation *op) {
  if (auto guard = dyn_cast<GuardOp>(op)) {
    if (frame.failure.empty())
      checkGuard(guard, symbols);
    return;
  }
  for (Value needed : needsOf(op)) {
    Outcome source = release(needed);
    if (!source.tensor)
      frame.failure = source.failure;
    else if (auto read = dyn_cast<ReadDimOp>(op); read && frame.failure.empty())
      symbols.bind(read.getSymbol(), source.tensor.integerAt(symbols(read.getElement())));
  }
}

/// Runs the frame's first `count` control ops, or else returns a value that one of them needs
/// first.
Value RunTensors::runControls(Frame &frame, size_t count) {
  if (frame.outer) {
    if (Value missing = runControls(*frame.outer, frame.controlsBefore))
      return missing;
    if (!frame.outer->failure.empty())
      frame.failure = frame.outer->failure;
  }
  for (; frame.controlsRun < count; ++frame.controlsRun) {
    for (Value needed : needsOf(frame.controls[frame.controlsRun]))
      if (!slots[needed].outcome)
        return needed;
    runControl(frame, frame.controls[frame.controlsRun]);
  }
  return {};
}

Value RunTensors::prerequisiteOf(Value value) {
  if (Frame *frame = slots[value].frame)
    if (Value missing = runControls(*frame, slots[value].controlsBefore))
      return missing;
  if (!slots[value].outcome && !isStored(value))
    for (Value input : inputsOf(value.getDefiningOp()))
      if (!slots[input].outcome)
        return input;
  return {};
}

Tensor RunTensors::evaluate(Operation *op, ArrayRef<Tensor> operands) const {
  return evaluateOp(op, operands, symbols);
}

/// Recomputes a value. A failure is kept and not thrown: the op may be dead, and otherwise its
/// kernel will report it.
void RunTensors::compute(Value value) {
  if (isStored(value))
    fail<InternalError>("the tensor '{0}' is wanted before its kernel has run", nameOf(value));
  Operation *op = value.getDefiningOp();
  Frame *frame = slots[value].frame;
  Outcome result{.failure = frame ? frame->failure : ""};
  std::vector<Tensor> operands;
  for (Value operand : inputsOf(op)) {
    Outcome outcome = release(operand);
    if (!outcome.tensor)
      result.failure = outcome.failure;
    operands.push_back(std::move(outcome.tensor));
  }
  try {
    if (result.failure.empty())
      result.tensor =
          isFlow(op)
              ? evaluateFlow(op, operands, symbols)[cast<mlir::OpResult>(value).getResultNumber()]
              : evaluate(op, operands);
  } catch (const Error &error) {
    result.failure = error.what();
  }
  slots[value].outcome = std::move(result);
}

RunTensors::Outcome RunTensors::take(Value value) {
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    if (Value prerequisite = prerequisiteOf(pending.back()))
      pending.push_back(prerequisite);
    else if (Value next = pending.pop_back_val(); !slots[next].outcome)
      compute(next);
  }
  return release(value);
}

} // namespace glassine
