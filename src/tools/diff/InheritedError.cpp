#include "tools/diff/InheritedError.h"

#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// An output is far off beyond this error, as a share of its root mean square.
constexpr double farError = 0.01;
/// In decibels: the least fall in SQNR that is a jump, and the SQNR above which none matters.
constexpr double leastFall = 12, harmlessSqnr = 100;
/// How many lesser falls are listed for a far output whose error grew without a jump.
constexpr size_t lesserFalls = 3;

using Tallies = llvm::DenseMap<Value, const Tally *>;

static double levelOf(const Tally &tally) {
  return tally.hasTwoShapes ? -INFINITY : levelOf(tally.total);
}

static bool isFar(const Tally &tally, const Tolerance &tolerance) {
  double allowed = std::max(farError, tolerance.relative.value_or(0));
  return tally.hasTwoShapes || (levelOf(tally) < -20 * std::log10(allowed) &&
                                tally.total->maxError > tolerance.absolute.value_or(0));
}

/// The node at which the error of `tensor` has grown to `sqnr`. A kernel of Sin and Neg stores only
/// the result of Neg, so that is where the error shows. If the kernel's own rounding explains the
/// error, this is the node inside it at which the estimated noise grows most.
static std::pair<const ModelNode *, StringRef>
findAmplifier(const ObservedRun &run, const Tallies &own, const ModelNode &node,
              const std::string &tensor, double sqnr) {
  // In decibels: the kernel must have made at least half of the error.
  constexpr double half = 6;
  const SourceGraph &graph = run.graph();
  std::pair<const ModelNode *, StringRef> amplifier{&node, tensor};
  const Tally *result = own.lookup(graph.valueOf(tensor));
  if (!result || result->isFinding() || !result->own || result->own->sqnr() > sqnr + half)
    return amplifier;

  llvm::DenseMap<Value, double> levels;
  double steepest = 0;
  for (const ModelNode *inner : kernelBehind(run, tensor)) {
    double before = harmlessSqnr;
    for (const std::string &name : tensorsReadBy(*inner))
      before = std::min(before, levels.lookup_or(graph.valueOf(name), before));
    for (const std::string &name : inner->outputs) {
      const Tally *tally = own.lookup(graph.valueOf(name));
      // Noise is only a bound, so it counts for no more than the error that was measured.
      double after = tally && tally->noise ? std::max(tally->noise->sqnr(), sqnr) : before;
      levels[graph.valueOf(name)] = after;
      if (before - after > steepest) {
        steepest = before - after;
        amplifier = {inner, name};
      }
    }
  }
  return amplifier;
}

/// Every node whose result has a lower SQNR than the nearest compared tensors before it.
static std::vector<ErrorJump> findFalls(const ObservedRun &run, const Tallies &own,
                                        const Tallies &tallies) {
  const SourceGraph &graph = run.graph();
  std::vector<ErrorJump> falls;
  llvm::DenseMap<Value, double> levels;
  for (const ModelNode &node : graph.outline().nodes) {
    double before = INFINITY;
    for (const std::string &name : tensorsReadBy(node)) {
      Value value = graph.valueOf(name);
      // The error that a loop carries is not known, so a jump shows at the loop's own node.
      bool isCarried = llvm::isa_and_present<mlir::BlockArgument>(value) &&
                       value.getParentBlock() != &graph.body();
      before = std::min(before, levels.lookup_or(value, isCarried ? -INFINITY : INFINITY));
    }
    for (const std::string &name : node.outputs) {
      Value value = graph.valueOf(name);
      const Tally *tally = tallies.lookup(value);
      double after = tally ? levelOf(*tally) : before;
      if (!value || !levels.try_emplace(value, after).second || !tally)
        continue;
      // Even from exact inputs, a result is rounded to its type.
      double unit = std::max(Precision::of(dtypeOf(value)).unit, Precision::of(DType::F32).unit);
      double from = std::min(before, -20 * std::log10(unit));
      if (after >= from || after >= harmlessSqnr)
        continue;
      auto [cause, tensor] = findAmplifier(run, own, node, name, after);
      falls.push_back(
          {cause->name, cause->op, graph.outline().spellingOf(tensor).str(), from, after});
    }
  }
  return falls;
}

void describeInheritedError(const ObservedRun &run, const Signature &signature,
                            const CheckedRun &own, const CheckedRun &checked,
                            const Tolerance &tolerance, DiffResult &result) {
  const SourceGraph &graph = run.graph();
  Tallies tallies, ownTallies;
  for (const CheckedTensor &tensor : own.tensors)
    ownTallies.try_emplace(graph.valueOf(tensor.name), &tensor.tally);
  for (const CheckedTensor &tensor : checked.tensors)
    if (tensor.tally.total || tensor.tally.hasTwoShapes)
      tallies.try_emplace(graph.valueOf(tensor.name), &tensor.tally);
  for (auto [port, value] : llvm::zip(signature.outputs, graph.body().back().getOperands())) {
    const Tally *tally = tallies.lookup(value);
    result.outputs.push_back(
        {port.name, tally ? tally->total : std::nullopt, tally && isFar(*tally, tolerance)});
  }

  result.jumps = findFalls(run, ownTallies, tallies);
  auto fallOf = [](const ErrorJump &jump) { return jump.before - jump.after; };
  std::ranges::stable_sort(result.jumps, std::greater(), fallOf);
  size_t count = llvm::count_if(result.jumps,
                                [&](const ErrorJump &jump) { return fallOf(jump) >= leastFall; });
  if (count == 0 && llvm::any_of(result.outputs, std::mem_fn(&DiffOutput::isFar)))
    count = std::min(lesserFalls, result.jumps.size());
  result.jumps.resize(count);
}

} // namespace glassine
