#include "tools/diff/Diff.h"

#include "tools/diff/Examination.h"

namespace glassine {

namespace {
/// The errors of all samples together. Variants of a model may differ in their rows.
class Totals {
public:
  void count(const Examination &examination) {
    const DiffResult &errors = examination.errors();
    llvm::StringSet<> wrong{examination.firstWrong()};
    for (const DiffRow &row : errors.rows) {
      count(row);
      if (row.verdict >= Verdict::Fault)
        wrong.insert(row.tensor);
    }
    for (StringRef tensor : wrong.keys())
      if (!tensor.empty())
        faultySamples[tensor].push_back(examination.sample().name);
    if (samples++ == 0) {
      outputs = errors.outputs;
      return;
    }
    for (auto [sum, output] : llvm::zip(outputs, errors.outputs)) {
      addTo(sum.total, output.total);
      sum.isFar |= output.isFar;
    }
  }

  /// The worst sample's result, with the errors of all.
  DiffResult around(Examination &&worst) {
    std::vector<std::string> faulty = faultySamples.lookup(worst.firstWrong());
    DiffResult result = std::move(worst).conclude();
    if (result.first && !result.worstSample.empty()) {
      result.first->sample = result.worstSample;
      result.first->faultySamples = std::move(faulty);
    }
    for (const DiffRow &row : result.rows)
      rows[places.at({row.node, row.tensor})].outputSqnr = row.outputSqnr;
    result.samples = samples;
    result.rows = std::move(rows);
    result.outputs = std::move(outputs);
    return result;
  }

private:
  /// The verdict, the own error if that is more than rounding, and the error in all.
  using Gravity = std::tuple<Verdict, double, double>;

  void count(const DiffRow &row) {
    Gravity gravity(row.verdict,
                    -std::min(row.isJudged() ? levelOf(row.own) : INFINITY, roundingSqnr),
                    -levelOf(row.total));
    auto [place, isNew] = places.try_emplace({row.node, row.tensor}, rows.size());
    if (isNew) {
      rows.push_back(row);
      gravities.push_back(gravity);
      return;
    }
    DiffRow &sum = rows[place->second];
    addTo(sum.own, row.own);
    addTo(sum.total, row.total);
    if (gravity > gravities[place->second]) {
      gravities[place->second] = gravity;
      sum.verdict = row.verdict;
      sum.worstSample = row.worstSample;
    }
  }

  size_t samples = 0;
  std::vector<DiffRow> rows;
  /// Each row's, in its worst sample.
  std::vector<Gravity> gravities;
  std::map<std::pair<std::string, std::string>, size_t> places;
  std::vector<DiffOutput> outputs;
  llvm::StringMap<std::vector<std::string>> faultySamples;
};
} // namespace

static DiffResult examineAll(const Session &session, const Samples &samples,
                             const DiffOptions &options, const Reporter &reporter) {
  const Reference &reference = options.against;
  if (reference.isInterpreter() && !options.map.empty())
    throw Error("a map pairs the tensors of a file or of another model, and there is none");
  Examiner examiner(session, options, reporter);
  Totals totals;
  std::unique_ptr<Examination> worst;
  reference.divide(samples, session.signature())([&](const Sample &sample) {
    if (reference.saved && !sample.name.empty())
      fail<Error>("{0} has the tensors of one run, and so cannot judge other samples\n"
                  "  hint: compare samples with the interpreter, another model or ONNX Runtime",
                  reference.title);
    requireSameInputs(reference, session.signature(), sample.inputs);
    blamingSample(sample, [&] {
      auto examination = std::make_unique<Examination>(examiner, sample);
      totals.count(*examination);
      if (!worst || examination->isWorseThan(*worst))
        worst = std::move(examination);
    });
  });
  if (!worst)
    throw InputError("there are no samples");
  return totals.around(std::move(*worst));
}

DiffResult diff(const Session &session, const Samples &samples, const DiffOptions &options,
                const Reporter &reporter) {
  const Session *other = options.against.model.get();
  const ModelSource &ours = session.source();
  const ModelSource &theirs = other && !other->isLibrary() ? other->source() : ours;
  DiffResult result;
  ours.whileUnchanged([&] {
    theirs.whileUnchanged([&] { result = examineAll(session, samples, options, reporter); });
  });
  return result;
}

} // namespace glassine
