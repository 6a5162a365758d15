#include "inspect/diff/Blame.h"

#include "driver/TemporaryFolder.h"

namespace glassine {
namespace {

/// Compiles one cut in different ways.
class Trials {
public:
  Trials(const Cutter &cutter, const CutModel &cut, const Tolerance &tolerance)
      : cutter(cutter), cut(cut), tolerance(tolerance) {}

  /// The first wrong tensor when only the first `limit` rewrite applications are made.
  std::optional<std::pair<std::string, Tally>> findFault(size_t limit = SIZE_MAX) {
    Session session = cutter.open(cut, [&](Options &options) {
      options.disabledRewrites.insert(disabled.begin(), disabled.end());
      options.admitRewrite = [&](const RewriteApplication &application) {
        // Each variant counts afresh, and the last is the one that runs.
        if (application.number == 0)
          applied.clear();
        if (application.number < limit)
          applied.push_back(application);
        return application.number < limit;
      };
    });
    RecordedRun run(session, cut.inputs);
    CheckedRun checked = checkAgainstInterpreter(run, tolerance);
    const CheckedTensor *first = checked.first();
    return first ? std::optional(std::pair(first->name.str(), first->tally)) : std::nullopt;
  }

  /// Bisects, and disables what it finds until the fault is gone.
  std::optional<GuiltyRewrite> findRewrite() {
    if (findFault(0))
      return std::nullopt;
    std::optional<RewriteApplication> first;
    while (findFault() && !applied.empty()) {
      std::vector<RewriteApplication> all = applied;
      auto guilty = std::partition_point(all.begin(), all.end() - 1, [&](auto &application) {
        return !findFault(application.number + 1);
      });
      first = first.value_or(*guilty);
      disabled.push_back(guilty->rewrite);
    }
    return first ? std::optional(GuiltyRewrite{*first, disabled}) : std::nullopt;
  }

private:
  const Cutter &cutter;
  const CutModel &cut;
  const Tolerance &tolerance;
  std::vector<std::string> disabled;
  std::vector<RewriteApplication> applied;
};

} // namespace

Blame blame(const Cutter &cutter, const RecordedRun &run, const CheckedTensor &found,
            const Tolerance &tolerance) {
  const SourceGraph &graph = run.graph();
  Nodes kernel =
      nodesBehind(graph, found.name.str(), [&](Value value) { return run.stored().has(value); });
  Blame result{cutter.shrink(kernel,
                             [&](const CutModel &cut) {
                               return Trials(cutter, cut, tolerance).findFault().has_value();
                             }),
               found};
  if (result.nodes.empty())
    return result;

  TemporaryFolder folder;
  CutModel cut = cutter.write(result.nodes, folder.file("cut.onnx"));
  Trials trials(cutter, cut, tolerance);
  if (auto fault = trials.findFault(); fault && graph.makerOf(fault->first)) {
    const ModelNode *node = graph.makerOf(fault->first);
    result.where = {node, *llvm::find(node->outputs, fault->first), fault->second};
    if (result.where.tally.iterations.empty() && graph.blockOf(*node) != &graph.body())
      result.where.tally.iterations = found.tally.iterations;
  }
  result.rewrite = trials.findRewrite();
  return result;
}

} // namespace glassine
