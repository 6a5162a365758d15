#include "tools/diff/SelfCheck.h"

#include "tools/diff/noise/Arrays.h"

namespace glassine {

static void add(std::optional<Distance> &sum, const Comparison &comparison) {
  if (!comparison.hasOneShape)
    return;
  sum = sum.value_or(Distance());
  *sum += comparison.distance;
}

void Tally::addOwn(const Comparison &comparison, ArrayRef<int64_t> at) {
  add(own, comparison);
  if (isFinding() || comparison.verdict <= verdict)
    return;
  verdict = comparison.verdict;
  worst = comparison.worst;
  iterations = Extents(at);
}

void Tally::addTotal(const Comparison &comparison) {
  add(total, comparison);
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
  Tensor values = noise::wide(computed);
  for (auto [value, bound] : llvm::zip(values.values<double>(), computed.noise.values<double>())) {
    if (!std::isfinite(value) || !std::isfinite(bound))
      continue;
    sum->expectedSquares += noise::squared(value);
    sum->errorSquares += noise::squared(bound);
  }
}

CheckedRun checkAgainstInterpreter(RecordedRun &run, const Tolerance &tolerance) {
  llvm::DenseMap<Value, Tally> tallies;
  CheckedRun checked;
  checked.failure = run.complete([&](Value value, auto iterations, const Estimate &computed) {
    Tensor real = run.stored().find(value, iterations);
    if (!real && computed.isConstant)
      return;
    Tally &tally = tallies[value];
    addNoiseOf(computed, tally.noise);
    if (real && !computed.isUnrelated)
      tally.addOwn(
          compare(computed.tensor, real, {value, tolerance, computed.noise, computed.hasTie}),
          iterations);
  });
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

void addInheritedErrors(const RecordedRun &run, CheckedRun &checked) {
  llvm::DenseMap<Value, Tally *> tallies;
  for (CheckedTensor &tensor : checked.tensors)
    tallies[run.graph().valueOf(tensor.name)] = &tensor.tally;
  auto visit = [&](Value value, ArrayRef<int64_t> iterations, const Estimate &computed) {
    if (Tensor real = run.tensors().find(value, iterations); real && tallies.contains(value))
      tallies[value]->addTotal(compare(computed.tensor, real, {value}));
  };
  // After a tie, the interpreter may take another path and fail on it. The errors up to there still
  // hold.
  std::ignore = run.replay({.visit = visit});
}

} // namespace glassine
