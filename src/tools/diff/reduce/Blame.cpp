#include "tools/diff/reduce/Blame.h"

#include "support/TemporaryFolder.h"

#include <set>

namespace glassine {
namespace {

/// Compiles one cut in different ways.
class Trials {
public:
  Trials(const Cutter &cutter, const CutModel &cut, const Tolerance &tolerance)
      : cutter(cutter), cut(cut), tolerance(tolerance) {}

  /// The first wrong tensor when only the first `limit` rewrite applications are made.
  std::optional<std::pair<std::string, Tally>> findFault(size_t limit = SIZE_MAX) {
    Session session = open(limit);
    Observer observer(session);
    ObservedRun run(observer, cut.inputs);
    CheckedRun checked = checkAgainstInterpreter(run, tolerance);
    const CheckedTensor *first = checked.first();
    return first ? std::optional(std::pair(first->name.str(), first->tally)) : std::nullopt;
  }

  /// Bisects, and disables what it finds until the fault is gone.
  void findRewrite(Blame &blame) {
    if (findFault(0))
      return;
    blame.isRounding = passesStepByStep();
    if (blame.isRounding)
      return;
    while (findFault() && !applied.empty()) {
      std::vector<RewriteApplication> all = applied;
      auto guilty = std::partition_point(all.begin(), all.end() - 1, [&](auto &application) {
        return !findFault(application.number + 1);
      });
      if (makesWrongBits(guilty->number)) {
        blame.rewrite = blame.rewrite.value_or(GuiltyRewrite{*guilty});
        blame.rewrite->toDisable.push_back(guilty->rewrite);
      }
      disabled.push_back(guilty->rewrite);
    }
    blame.isRounding = !blame.rewrite && !disabled.empty();
  }

private:
  Session open(size_t limit) {
    return cutter.open(cut, [this, limit](Options &options) {
      options.code.disabledRewrites.insert(disabled.begin(), disabled.end());
      options.admitRewrite = [this, limit](const RewriteApplication &application) {
        // Each variant counts afresh, and the last is the one that runs.
        if (application.number == 0)
          applied.clear();
        if (application.number < limit)
          applied.push_back(application);
        return application.number < limit;
      };
    });
  }

  /// The tensor in all its iterations. Absent if the run does not store it.
  std::optional<std::string> bitsOf(StringRef tensor, size_t limit) {
    Session session = open(limit);
    Observer observer(session);
    ObservedRun run(observer, cut.inputs);
    Value value = run.graph().valueOf(tensor);
    if (!run.stores(value))
      return std::nullopt;
    std::string bits;
    run.stream(value, [&](Value, auto, const Tensor &one) { bits += one.bytes(); });
    return bits;
  }

  /// Whether that rewrite application changes the bits of the tensor that is wrong after it. If
  /// not, as for a fusion, it has only hidden the intermediate tensors, so that rounding looks like
  /// a fault.
  bool makesWrongBits(size_t number) {
    auto fault = findFault(number + 1);
    return !fault || bitsOf(fault->first, number) != bitsOf(fault->first, number + 1);
  }

  /// Whether the fault goes away without the rewrites that change no bit of the wrong tensor. A
  /// fused sin(exp(x)), for one, amplifies the last bit of exp, though each function is accurate.
  bool passesStepByStep() {
    auto fault = findFault();
    std::optional<std::string> bits = fault ? bitsOf(fault->first, SIZE_MAX) : std::nullopt;
    if (!bits)
      return false;
    std::set<std::string> rewrites;
    for (const RewriteApplication &application : applied)
      rewrites.insert(application.rewrite);
    for (const std::string &rewrite : rewrites) {
      disabled.push_back(rewrite);
      if (bitsOf(fault->first, SIZE_MAX) != bits)
        disabled.pop_back();
    }
    bool passes = !findFault();
    disabled.clear();
    return passes;
  }

  const Cutter &cutter;
  const CutModel &cut;
  const Tolerance &tolerance;
  std::vector<std::string> disabled;
  std::vector<RewriteApplication> applied;
};

} // namespace

Blame blame(const Cutter &cutter, const ObservedRun &run, const CheckedTensor &found,
            const Tolerance &tolerance) {
  const SourceGraph &graph = run.graph();
  Blame result{cutter.shrink(kernelBehind(run, found.name.str()),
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
  trials.findRewrite(result);
  return result;
}

} // namespace glassine
