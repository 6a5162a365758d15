#include "tools/diff/reduce/Reproducer.h"

#include "tools/diff/Comparison.h"
#include "tools/diff/reduce/Cut.h"
#include "tools/observe/Observer.h"

namespace glassine {

/// Starts from the node alone, and then from all that its kernel computes with it.
static void shrinkAndSave(const Cutter &cutter, const RecordedRun &run, const ModelNode *node,
                          function_ref<bool(const CutModel &)> shows, StringRef folder,
                          const Reporter &reporter) {
  std::vector<Nodes> starts;
  if (node)
    starts = {{node}, nodesBehind(run.graph(), node->outputs, [&](Value value) {
                return run.stored().has(value);
              })};
  Nodes nodes = cutter.shrink(starts, shows);
  if (nodes.empty())
    return reporter.warn("no reproducer was written: no part of the model does the same again");
  if (cutter.save(nodes, folder, reporter))
    reporter.note(describeReproducer(folder, nodes.size()));
}

static const ModelNode *findNode(const RecordedRun &run, function_ref<bool(const ModelNode &)> is) {
  auto found = llvm::find_if(run.graph().outline().nodes, is);
  return found == run.graph().outline().nodes.end() ? nullptr : &*found;
}

/// The first iterations in which the finding's element has its value.
static Extents iterationsOf(const RecordedRun &run, const Finding &finding) {
  Value value = run.graph().valueOf(finding.tensor);
  if (!value || !run.tensors().has(value))
    return {};
  for (const auto &[iterations, tensor] : run.tensors().entriesOf(value)) {
    if (!llvm::equal(finding.index, tensor.shape(), std::less()))
      continue;
    double element = elementOf(tensor, finding.index).floatAt(0);
    if (element == finding.value || (std::isnan(element) && std::isnan(finding.value)))
      return iterations;
  }
  return run.tensors().entriesOf(value).begin()->first;
}

void saveReproducer(const Session &session, ArrayRef<NamedTensor> inputs, const CheckResult &result,
                    StringRef folder, const Reporter &reporter) {
  const Finding &finding = result.findings.front();
  RecordedRun run(session, inputs);
  std::ignore = run.complete();
  const ModelNode *node = findNode(run, [&](const ModelNode &one) {
    return one.name == finding.node && (llvm::is_contained(one.outputs, finding.tensor) ||
                                        llvm::is_contained(one.inputs, finding.tensor));
  });
  Cutter cutter(session, run, iterationsOf(run, finding));
  auto shows = [&](const CutModel &cut) {
    Session part = cutter.open(cut);
    return llvm::any_of(checkRun(Observer(part), cut.inputs, result.check).findings,
                        [&](const Finding &again) { return again.tensor == finding.tensor; });
  };
  shrinkAndSave(cutter, run, node, shows, folder, reporter);
}

void saveFailureReproducer(const Session &session, ArrayRef<NamedTensor> inputs, StringRef folder,
                           const Reporter &reporter) {
  RecordedRun run(session, inputs);
  std::optional<ReplayFailure> failure = run.complete();
  const ModelNode *node = findNode(run, [&](const ModelNode &one) {
    return failure && one.position == failure->node.getPosition();
  });
  Cutter cutter(session, run, failure ? failure->iterations : Extents());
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
