#include "tools/diff/SelfCheck.h"

#include "tools/diff/noise/Arrays.h"

namespace glassine {

void Tally::addOwn(const Comparison &comparison, ArrayRef<int64_t> at) {
  if (comparison.hasOneShape)
    addTo(own, comparison.distance);
  if (isFinding() || comparison.verdict <= verdict)
    return;
  verdict = comparison.verdict;
  worst = comparison.worst;
  iterations = Extents(at);
}

void Tally::addTotal(const Comparison &comparison) {
  if (comparison.hasOneShape)
    addTo(total, comparison.distance);
  hasTwoShapes |= !comparison.hasOneShape;
}

const CheckedTensor *CheckedRun::first() const {
  auto found = llvm::find_if(tensors, [](auto &tensor) { return tensor.tally.isFinding(); });
  return found == tensors.end() ? nullptr : &*found;
}

static void addNoiseOf(const Estimate &computed, std::optional<Distance> &sum) {
  if (!computed.noise || !isFloat(computed.tensor.dtype()))
    return;
  sum = sum.value_or(Distance());
  auto count = [&](double value, double bound) {
    if (std::isfinite(value) && std::isfinite(bound)) {
      sum->expectedSquares += noise::squared(value);
      sum->errorSquares += noise::squared(bound);
    }
  };
  noise::forEach(count, computed.tensor, computed.noise);
}

CheckedRun checkAgainstInterpreter(const ObservedRun &run, const Tolerance &tolerance) {
  llvm::DenseMap<Value, Tally> tallies;
  ReplayRequest request = ReplayRequest::fromStored(run);
  request.storage.emplace();
  request.visit = [&](Value value, auto iterations, const Estimate &computed, const Tensor &real) {
    if (!real && computed.isConstant)
      return;
    Tally &tally = tallies[value];
    addNoiseOf(computed, tally.noise);
    if (real && !computed.isUnrelated)
      tally.addOwn(judge(computed, real, Expected::Computed, {value, tolerance}), iterations);
  };
  CheckedRun checked{.failure = replay(run, request)};
  // A value with several names counts for the node that makes it.
  for (const ModelNode &node : run.graph().outline().nodes) {
    for (StringRef name : node.outputs) {
      if (auto found = tallies.find(run.graph().valueOf(name)); found != tallies.end()) {
        checked.tensors.push_back({&node, name, found->second});
        tallies.erase(found);
      }
    }
  }
  return checked;
}

void addInheritedErrors(const ObservedRun &run, CheckedRun &checked) {
  llvm::DenseMap<Value, Tally *> tallies;
  ReplayRequest request;
  for (CheckedTensor &tensor : checked.tensors)
    if (Value value = run.graph().valueOf(tensor.name); isWorthStreaming(value))
      tallies[request.watched.emplace_back(value)] = &tensor.tally;
  request.visit = [&](Value value, auto, const Estimate &computed, const Tensor &real) {
    if (real)
      tallies[value]->addTotal(compare(computed.tensor, real, {value}));
  };
  // After a tie, the interpreter may take another path and fail on it. The errors up to there still
  // hold.
  std::ignore = replay(run, request);
}

} // namespace glassine
