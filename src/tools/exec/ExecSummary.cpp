#include "tools/exec/ExecSummary.h"

#include "tools/exec/Tally.h"
#include "tools/exec/TallyLayout.h"

#include <map>

namespace glassine {

using namespace tallies;

static double milliseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

static ModelSummary::Comparison comparisonIn(const Tally &model) {
  ModelSummary::Comparison worst{model[ComparedRuns], milliseconds(model[ComparedTime]),
                                 milliseconds(model[PeerTime]), milliseconds(model[PeerStartTime])};
  double worstShare = 0;
  for (auto [output, name] : llvm::enumerate(llvm::drop_begin(model.labels(), FirstOutputName))) {
    double difference = model.largest(differenceOf(output));
    double magnitude = model.largest(magnitudeOf(output));
    if (difference > 0 && difference / magnitude > worstShare) {
      worstShare = difference / magnitude;
      std::tie(worst.output, worst.difference, worst.magnitude) =
          std::tie(name, difference, magnitude);
    }
  }
  return worst;
}

/// Variants have most kernels in common, whose times are summed.
static std::vector<ModelSummary::Kernel> kernelsIn(ArrayRef<Tally> variants, StringRef identity) {
  std::map<std::pair<std::string, std::string>, int64_t> times;
  for (const Tally &variant : variants)
    for (size_t step = 0; variant.labels().front() == identity && step < variant.size(); ++step)
      if (variant[step] > 0)
        times[{variant.labels()[nameOfStep(step)], variant.labels()[nodesOfStep(step)]}] +=
            variant[step];
  std::vector<ModelSummary::Kernel> kernels;
  for (const auto &[labels, time] : times)
    kernels.push_back({labels.first, labels.second, milliseconds(time)});
  std::ranges::sort(kernels, std::greater(), &ModelSummary::Kernel::ms);
  return kernels;
}

ExecSummary::ExecSummary(ExecOptions given) : options(std::move(given)) {
  std::vector<Tally> variants = Tally::openAll(options.tallyFolder, kernelsPrefix);
  std::map<std::string, int> uses;
  for (const Tally &model : Tally::openAll(options.tallyFolder, modelPrefix)) {
    const Tally::Labels &labels = model.labels();
    int use = ++uses[labels[Name]];
    models.push_back({.name = labels[Name] + (use > 1 ? "_" + std::to_string(use) : ""),
                      .path = labels[ModelPath],
                      .recording = labels[RecordingPath],
                      .runs = model[Runs],
                      .failedRuns = model[FailedRuns],
                      .runsWithNaN = model[RunsWithNaN],
                      .recordedRuns = model[SavedRuns],
                      .startMs = milliseconds(model[StartTime]),
                      .ms = milliseconds(model[RunTime]),
                      .kernels = kernelsIn(variants, labels[Identity]),
                      .comparison = comparisonIn(model)});
  }
}

bool ExecSummary::foundNaN() const {
  return llvm::any_of(models, std::mem_fn(&ModelSummary::runsWithNaN));
}

} // namespace glassine
