#include "tools/report/Ranges.h"

#include "tools/observe/ObservedRun.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

namespace glassine {

constexpr double largestFloat16 = 65504;

/// Counts one more iteration's tensor.
static void include(TensorRange &range, const Tensor &tensor, const Statistics &next) {
  Statistics &all = range.statistics;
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
  range.type = tensor.describeType();
}

/// Runs until the model fails. The caller has met that failure already, and shows what comes before
/// it.
static void untilFailure(function_ref<void()> run) try { run(); } catch (const RunError &) {
  return;
}

/// Each value's names, in the order of the nodes, with the inputs that no node reads at the end.
static llvm::MapVector<Value, llvm::SmallSetVector<StringRef, 1>>
namedValuesOf(const SourceGraph &graph) {
  llvm::MapVector<Value, llvm::SmallSetVector<StringRef, 1>> names;
  auto add = [&](StringRef name) {
    if (Value value = graph.valueOf(name))
      names[value].insert(graph.outline().spellingOf(name));
  };
  for (const ModelNode &node : graph.outline().nodes) {
    llvm::for_each(node.inputs, add);
    llvm::for_each(node.outputs, add);
  }
  for (Value input : graph.body().getArguments())
    add(nameOf(input));
  return names;
}

namespace {
class RangeFinder {
public:
  explicit RangeFinder(const Observer &observer) : observer(observer) {}

  void measure(const Sample &sample) {
    ++ranges.samples;
    hasNaN = hasInfinity = hasLarge = false;
    ObservedRun run(observer, sample.inputs);
    const SourceGraph &graph = run.graph();
    auto names = namedValuesOf(graph);
    std::vector<Value> streamed;
    for (const auto &[value, aliases] : names) {
      for (StringRef name : aliases) {
        const ModelNode *maker = graph.makerOf(name);
        if (places.try_emplace(name, ranges.tensors.size()).second)
          ranges.tensors.push_back(
              {.name = name.str(),
               .dtype = dtypeOf(value),
               .isRecomputed = !run.stores(value) && maker && maker->op != "Constant",
               .isConstant = graph.isConstant(value)});
      }
      const TensorRange &range = ranges.tensors[places.at(aliases.front())];
      if (!range.isConstant || range.iterations == 0)
        streamed.push_back(value);
    }
    llvm::DenseMap<Value, int64_t> iterations;
    run.stream(streamed, [&](Value value, auto, const Tensor &tensor) {
      if (++iterations[value] == 1 || !graph.isConstant(value))
        count(value, names[value].getArrayRef(), tensor, iterations[value]);
    });

    // Each check takes another run, so it is only made if it could find something.
    if (hasNaN || hasInfinity)
      check(sample, ranges.nans, ranges.nanSample);
    if (hasLarge || hasInfinity)
      check(sample, ranges.float16, ranges.float16Sample);
  }

  Ranges finish() && {
    std::erase_if(ranges.tensors, [](const TensorRange &range) { return range.iterations == 0; });
    return std::move(ranges);
  }

private:
  void count(Value value, ArrayRef<StringRef> names, const Tensor &tensor, int64_t iteration) {
    Statistics statistics = statisticsOf(tensor);
    hasNaN |= statistics.nans > 0;
    hasInfinity |= statistics.infinities > 0;
    double largest = isFloat(tensor.dtype()) ? std::max(-statistics.min, statistics.max) : 0;
    hasLarge |= largest > largestFloat16;
    if (statistics.nans + statistics.infinities > 0 || largest >= leastSuspect)
      large.insert(nameOf(value));
    for (StringRef name : names) {
      TensorRange &range = ranges.tensors[places.at(name)];
      include(range, tensor, statistics);
      range.iterations = std::max(range.iterations, iteration);
    }
  }

  void check(const Sample &sample, CheckResult &result, std::string &culprit) const {
    if (!result.findings.empty())
      return;
    untilFailure([&] { result = checkRun(observer, sample.inputs, result.check, &large); });
    if (!result.findings.empty())
      culprit = sample.name;
  }

  const Observer &observer;
  Ranges ranges;
  llvm::StringMap<size_t> places;
  /// As for `checkRun`.
  llvm::StringSet<> large;
  /// What the current sample has.
  bool hasNaN = false, hasInfinity = false, hasLarge = false;
};
} // namespace

Ranges measureRanges(const Observer &observer, const Samples &samples) {
  RangeFinder finder(observer);
  samples([&](const Sample &sample) { untilFailure([&] { finder.measure(sample); }); });
  return std::move(finder).finish();
}

} // namespace glassine
