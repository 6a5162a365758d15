#include "tools/report/Ranges.h"

#include "ir/ops/FlowOps.h"
#include "tools/observe/SourceGraph.h"

#include "llvm/ADT/StringSet.h"

#include <cmath>

namespace glassine {

constexpr double largestFloat16 = 65504;

static llvm::DenseSet<Value> constantsOf(const SourceGraph &graph) {
  llvm::DenseSet<Value> constants;
  forEachOpIn(graph.body(), [&](Operation *op) {
    bool readsOnlyConstants =
        op->getNumOperands() > 0 &&
        llvm::all_of(op->getOperands(), [&](Value value) { return constants.contains(value); });
    if (isa<ConstantOp>(op) || (readsOnlyConstants && !isFlow(op)))
      constants.insert_range(op->getResults());
  });
  return constants;
}

/// Counts one more iteration's tensor.
static void include(TensorRange &range, const Tensor &tensor) {
  Statistics next = statisticsOf(tensor), &all = range.statistics;
  auto old = static_cast<double>(range.elements - all.nans - all.infinities);
  auto added = static_cast<double>(tensor.size() - next.nans - next.infinities);
  if (old == 0) {
    std::tie(all.min, all.max) = std::pair(next.min, next.max);
    std::tie(all.mean, all.deviation) = std::pair(next.mean, next.deviation);
  } else if (added > 0) {
    double share = added / (old + added), shift = next.mean - all.mean;
    all.min = std::min(all.min, next.min);
    all.max = std::max(all.max, next.max);
    all.mean += share * shift;
    all.deviation =
        std::hypot(std::sqrt(1 - share) * all.deviation, std::sqrt(share) * next.deviation,
                   std::sqrt(share * (1 - share)) * shift);
  }
  all.nans += next.nans;
  all.infinities += next.infinities;
  all.zeros += next.zeros;
  all.denormals += next.denormals;
  range.elements += tensor.size();
  range.bytes = std::max(range.bytes, tensor.byteSize());
  ++range.iterations;
  range.type = tensor.describeType();
}

/// Every node's tensors, and the inputs that no node reads.
static std::vector<std::string> selectorsFor(const Outline &outline, ArrayRef<NamedTensor> inputs) {
  std::vector<std::string> selectors;
  if (!outline.nodes.empty())
    selectors.emplace_back("op:*");
  for (const NamedTensor &input : inputs)
    if (llvm::is_contained(outline.sources, input.name))
      selectors.push_back("tensor:" + input.name);
  return selectors;
}

/// Runs until the model fails. The caller has met that failure already, and shows what comes before
/// it.
static void untilFailure(function_ref<void()> run) try { run(); } catch (const RunError &) {
  return;
}

Ranges measureRanges(const Session &session, ArrayRef<NamedTensor> inputs,
                     const SourceGraph &graph) {
  Ranges ranges;
  llvm::DenseSet<Value> constants = constantsOf(graph);
  llvm::StringMap<size_t> places;
  llvm::StringSet<> seen;
  auto receive = [&](const Probe &probe) {
    // A node's input has been counted as another's output, perhaps outside the loop that it is in.
    bool isKnown = places.contains(probe.name);
    if (!probe.tensor || (probe.isInput && isKnown && graph.makerOf(probe.name)))
      return;
    Value value = graph.valueOf(probe.name);
    if ((isKnown && (constants.contains(value) || value.getParentBlock() == &graph.body())) ||
        !seen.insert(probe.key()).second)
      return;
    if (places.try_emplace(probe.name, ranges.tensors.size()).second)
      ranges.tensors.push_back({.name = probe.name.str(),
                                .dtype = probe.tensor.dtype(),
                                .isRecomputed = probe.isRecomputed,
                                .isConstant = constants.contains(value)});
    include(ranges.tensors[places.at(probe.name)], probe.tensor);
  };
  Observer observer(session);
  untilFailure(
      [&] { probeRun(observer, inputs, selectorsFor(graph.outline(), inputs), {receive}); });

  // Each check recomputes the whole model, so it is only made if it could find something.
  bool hasNaN = false, hasInfinity = false, hasLarge = false;
  for (const TensorRange &range : ranges.tensors) {
    const Statistics &statistics = range.statistics;
    hasNaN |= statistics.nans > 0;
    hasInfinity |= statistics.infinities > 0;
    hasLarge |= isFloat(range.dtype) && std::max(-statistics.min, statistics.max) > largestFloat16;
  }
  if (hasNaN || hasInfinity)
    untilFailure([&] { ranges.nans = checkRun(observer, inputs, Check::NaN); });
  if (hasLarge || hasInfinity)
    untilFailure([&] { ranges.float16 = checkRun(observer, inputs, Check::Float16); });
  return ranges;
}

} // namespace glassine
