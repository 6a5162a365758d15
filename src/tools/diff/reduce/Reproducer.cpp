#include "tools/diff/reduce/Reproducer.h"

#include "tools/diff/Comparison.h"
#include "tools/diff/Replay.h"
#include "tools/diff/reduce/Cut.h"

namespace glassine {

/// Starts from the node alone, and then from all that its kernel computes with it.
static void shrinkAndSave(const Cutter &cutter, const ObservedRun &run, const ModelNode *node,
                          function_ref<bool(const CutModel &)> shows, StringRef folder,
                          const Reporter &reporter) {
  std::vector<Nodes> starts;
  if (node)
    starts = {{node}, kernelBehind(run, node->outputs)};
  Nodes nodes = cutter.shrink(starts, shows);
  if (nodes.empty())
    return reporter.warn("no reproducer was written: no part of the model does the same again");
  if (cutter.saveReproducer(nodes, folder, reporter))
    reporter.note(describeReproducer(folder, nodes.size()));
}

static const ModelNode *findNode(const ObservedRun &run, function_ref<bool(const ModelNode &)> is) {
  auto found = llvm::find_if(run.graph().outline().nodes, is);
  return found == run.graph().outline().nodes.end() ? nullptr : &*found;
}

/// The first iterations in which the finding's element has its value.
static Extents iterationsOf(const ObservedRun &run, const Finding &finding) {
  Value value = run.graph().valueOf(finding.tensor);
  std::optional<Extents> first;
  if (!value || run.iterationsOf(value.getParentBlock()).size() < 2)
    return {};
  run.stream(value, [&](Value, ArrayRef<int64_t> iterations, const Tensor &tensor) {
    if (first || !llvm::equal(finding.index, tensor.shape(), std::less()))
      return;
    double element = elementOf(tensor, finding.index).floatAt(0);
    if (element == finding.value || (std::isnan(element) && std::isnan(finding.value)))
      first.emplace(iterations);
  });
  return first.value_or(Extents());
}

void saveReproducer(const Session &session, ArrayRef<NamedTensor> inputs, const CheckResult &result,
                    StringRef folder, const Reporter &reporter) {
  const Finding &finding = result.findings.front();
  Observer observer(session);
  ObservedRun run(observer, inputs);
  const ModelNode *node = findNode(run, [&](const ModelNode &one) {
    return one.name == finding.node && (llvm::is_contained(one.outputs, finding.tensor) ||
                                        llvm::is_contained(one.inputs, finding.tensor));
  });
  Cutter cutter(run, iterationsOf(run, finding));
  auto shows = [&](const CutModel &cut) {
    Session part = cutter.open(cut);
    return llvm::any_of(checkRun(Observer(part), cut.inputs, result.check).findings,
                        [&](const Finding &again) { return again.tensor == finding.tensor; });
  };
  shrinkAndSave(cutter, run, node, shows, folder, reporter);
}

void saveFailureReproducer(const Session &session, ArrayRef<NamedTensor> inputs, StringRef folder,
                           const Reporter &reporter) {
  Observer observer(session);
  ObservedRun run(observer, inputs);
  std::optional<ReplayFailure> failure = replay(run, ReplayRequest::fromStored(run));
  const ModelNode *node = findNode(run, [&](const ModelNode &one) {
    return failure && one.position == failure->node.getPosition();
  });
  Cutter cutter(run, failure ? failure->iterations : Extents());
  auto shows = [&](const CutModel &cut) {
    try {
      cutter.open(cut).run(cut.inputs);
      return false;
    } catch (const Error &error) {
      // With constants for its shapes, the same fault may be seen on import.
      return node ? StringRef(error.what()).contains(describe(failure->node))
                  : dynamic_cast<const RunError *>(&error) != nullptr;
    }
  };
  shrinkAndSave(cutter, run, node, shows, folder, reporter);
}

} // namespace glassine
