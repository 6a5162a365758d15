#include "support/Table.h"
#include "tools/diff/Changes.h"
#include "tools/observe/SourceGraph.h"
#include "tools/report/Facts.h"
#include "tools/report/Report.h"

#include <cmath>

namespace glassine {
namespace {

/// The part of a run's time from which a loss is worth a reader's attention.
constexpr double notableShare = 0.05;
/// Below this, a run's time is mostly that of the hooks that measure it.
constexpr double leastTellingMs = 1;

std::string percent(double fraction) { return format("{0:F0}%", 100 * fraction); }

std::string inSample(StringRef name) {
  return name.empty() ? "" : format(" on sample '{0}'", name);
}

class Highlighter {
public:
  explicit Highlighter(const Facts &facts) : facts(facts) {}

  std::vector<Highlight> find() && {
    addFailure();
    addChecks();
    if (facts.diff) {
      addVerdict(*facts.diff);
      addNoisiest(*facts.diff);
      if (facts.diff->changes)
        add(Note, "graph",
            format("Beside {0}, the model has {1}", facts.diff->against,
                   summarizeChanges(*facts.diff->changes)));
    }
    addWarnings();
    if (facts.profile && !facts.profile->kernels.empty()) {
      addSlowest(*facts.profile);
      if (facts.profile->totalMs >= leastTellingMs) {
        addDoubts(*facts.profile);
        addLosses(*facts.profile);
      }
    }
    addMemory();
    std::ranges::stable_sort(highlights, {}, &Highlight::level);
    return std::move(highlights);
  }

private:
  using enum Highlight::Level;

  void add(Highlight::Level level, StringRef view, std::string text,
           const ModelNode *node = nullptr) {
    highlights.push_back(
        {level, view.str(), std::move(text), node ? node->name : "", node ? node->position : 0});
  }

  template <typename Test>
  const ModelNode *findNode(Test test) const {
    ArrayRef<ModelNode> nodes = facts.graph->outline().nodes;
    const ModelNode *found = llvm::find_if(nodes, test);
    return found == nodes.end() ? nullptr : found;
  }

  const ModelNode *nodeOfStep(size_t number) const {
    ArrayRef<int64_t> positions = facts.history.steps.at(number).nodes;
    return findNode(
        [&](auto &node) { return !positions.empty() && node.position == positions[0]; });
  }

  /// Two nodes may have one name, and two tensors may not.
  const ModelNode *nodeOf(StringRef name, StringRef tensor) const {
    const ModelNode *maker = facts.graph->makerOf(tensor);
    return maker && maker->name == name ? maker
                                        : findNode([&](auto &node) { return node.name == name; });
  }

  void addFailure() {
    if (!facts.error.empty())
      add(Error, "nodes", "The run failed: " + facts.error,
          facts.failedStep ? nodeOfStep(*facts.failedStep) : nullptr);
  }

  void addChecks() {
    const auto &[tensors, nans, float16, nanSample, float16Sample, _] = facts.ranges;
    for (const Finding &finding : nans.findings)
      add(Error, "ranges",
          format("Values stop being finite{0}: {1}", inSample(nanSample), summarize(finding)),
          nodeOf(finding.node, finding.tensor));
    // An infinity is beyond float16 too, but has been reported already.
    auto large = llvm::filter_to_vector<0>(
        float16.findings, [](const Finding &finding) { return std::isfinite(finding.value); });
    if (!large.empty())
      add(Warning, "ranges",
          format("Float16 would overflow{0} in {1}: {2}", inSample(float16Sample),
                 large.size() == 1 ? "one place" : format("{0} places. The first", large.size()),
                 summarize(large.front())),
          nodeOf(large.front().node, large.front().tensor));
    auto isClean = [](const CheckResult &check) { return check.findings.empty(); };
    if (facts.error.empty() && isClean(nans) && isClean(float16) && !tensors.empty())
      add(Note, "ranges",
          "On these inputs no tensor has a harmful NaN or infinity, or would overflow float16");
  }

  void addVerdict(const DiffResult &diff) {
    if (!diff.first && llvm::none_of(diff.outputs, std::mem_fn(&DiffOutput::isFar)))
      return add(Note, "error", "The run " + headlineOf(diff));
    if (!diff.first && diff.jumps.empty())
      return add(Warning, "error", "The run is " + headlineOf(diff));
    if (!diff.first) {
      const ErrorJump &jump = diff.jumps.front();
      return add(Warning, "error",
                 format("The run is {0}. The inherited error jumps most at node '{1}' ({2})",
                        headlineOf(diff), jump.node, jump.op),
                 nodeOf(jump.node, jump.tensor));
    }
    const DiffFinding &first = *diff.first;
    std::string text =
        format("The run differs from {0}{1}. The first {2} is at {3}", diff.against,
               inSample(first.sample), first.verdict == Verdict::Shape ? "wrong shape" : "fault",
               first.label);
    if (first.between.size() > 1)
      text += format(", and its cause is among the {0} nodes since the last good tensor",
                     first.between.size());
    if (first.isOurs)
      text += ". This is Glassine's fault";
    if (diff.rewrite)
      text += format(", in the rewrite '{0}'", diff.rewrite->application.rewrite);
    add(Error, "error", text, nodeOf(first.node, first.tensor));
  }

  void addNoisiest(const DiffResult &diff) {
    const DiffRow *worst = nullptr;
    for (const DiffRow &row : diff.rows)
      if (row.own && row.own->sqnr() < (worst ? worst->own->sqnr() : INFINITY))
        worst = &row;
    if (worst)
      add(Note, "error",
          format("The most new error shows at node '{0}' ({1}), with an SQNR of {2:F1} dB",
                 worst->node, worst->op, worst->own->sqnr()),
          nodeOf(worst->node, worst->tensor));
  }

  void addWarnings() {
    constexpr size_t maxShown = 3;
    ArrayRef<std::string> warnings = facts.history.warnings;
    for (const std::string &warning : warnings.take_front(maxShown))
      add(Warning, "nodes", "The compiler warns: " + warning);
    if (warnings.size() > maxShown)
      add(Warning, "nodes",
          format("The compiler has {0} more warnings", warnings.size() - maxShown));
  }

  void addSlowest(const Profile &profile) {
    double inKernels = profile.kernelMs();
    std::map<std::string, double> byOp;
    for (const ProfileRow &kernel : profile.kernels)
      byOp[kernel.op] += kernel.ms;
    auto op = std::ranges::max_element(byOp, {}, &decltype(byOp)::value_type::second);
    auto kernel = std::ranges::max_element(profile.kernels, {}, &ProfileRow::ms);
    if (inKernels > 0 && profile.kernels.size() > 1)
      add(Note, "time",
          format("{0} takes {1} of the kernels' time. The slowest kernel, {2}, takes {3:P1}",
                 op->first, percent(op->second / inKernels), kernel->name, kernel->ms / inKernels),
          nodeOfStep(kernel->number));
  }

  void addDoubts(const Profile &profile) {
    if (double spread = profile.spreadMs / profile.totalMs; spread >= 4 * notableShare)
      return add(Warning, "time",
                 format("The times are noisy: the quartiles of the runs are {0} apart. The machine "
                        "may have been busy",
                        percent(spread)));
    if (double outside = 1 - profile.kernelMs() / profile.totalMs; outside >= 4 * notableShare)
      add(Warning, "time", format("{0} of a run is spent between kernels", percent(outside)));
  }

  void addLosses(const Profile &profile) {
    struct Loss {
      double ms = 0;
      size_t kernels = 0;
      const ProfileRow *worst = nullptr;
    };
    std::map<std::string, Loss> byCause;
    for (const ProfileRow &kernel : profile.kernels) {
      if (kernel.causes.empty())
        continue;
      Loss &loss = byCause[kernel.causes.front()];
      loss.ms += kernel.wasteMs;
      ++loss.kernels;
      if (!loss.worst || kernel.wasteMs > loss.worst->wasteMs)
        loss.worst = &kernel;
    }
    for (const auto &[cause, loss] : byCause)
      if (loss.ms >= notableShare * profile.totalMs)
        add(Warning, "time",
            format("{0} of a run is lost in {1}: {2}", percent(loss.ms / profile.totalMs),
                   loss.kernels == 1 ? loss.worst->name : format("{0} kernels", loss.kernels),
                   cause),
            nodeOfStep(loss.worst->number));

    auto worst = std::ranges::max_element(profile.kernels, {}, &ProfileRow::wasteMs);
    if (worst->causes.empty() && worst->wasteMs >= notableShare * profile.totalMs)
      add(Note, "time",
          format("{0} has the most to gain: {1:F2} ms beyond what the machine's limits need",
                 worst->name, worst->wasteMs),
          nodeOfStep(worst->number));
  }

  void addMemory() {
    const Summary &summary = facts.summary;
    if (size_t count = summary.heapBuffers.size(); count > summary.buffers.size())
      add(Note, "memory",
          format("{0} of {1} buffers are on the heap, since their sizes depend on data or a branch "
                 "or a loop hands them on",
                 count, count + summary.buffers.size()));
    if (summary.lowerBoundBytes == 0)
      return;
    double excess =
        static_cast<double>(summary.arenaBytes) / static_cast<double>(summary.lowerBoundBytes) - 1;
    add(Note, "memory",
        format("The arena takes {0}{1}, and is fullest at step {2}",
               formatBytes(summary.arenaBytes),
               excess < 2 * notableShare ? ""
                                         : format(", {0} more than is ever live", percent(excess)),
               summary.peakKernel),
        nodeOfStep(summary.peakKernel));
  }

  const Facts &facts;
  std::vector<Highlight> highlights;
};

} // namespace

std::vector<Highlight> findHighlights(const Facts &facts) { return Highlighter(facts).find(); }

} // namespace glassine
