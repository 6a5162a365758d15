#include "tools/diff/noise/Ties.h"

#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "ir/ShapeRules.h"
#include "support/Error.h"
#include "support/Progress.h"
#include "tools/diff/noise/Arrays.h"

#include <cstring>

namespace glassine {

using namespace noise;

/// A tie is followed through this many ops and bytes of tensors, and is tried in this many ways.
constexpr int64_t maxOps = 128, maxBytes = 256 << 20;
constexpr size_t maxTrials = 256;

namespace {
/// An op with a tie, and what has been spent on following it.
struct Tie {
  Estimate scores, chosen;
  /// TopK's axis, or else those of ArgMax's rows.
  std::optional<int64_t> rankedAxis;
  Axes rowAxes;
  int64_t ops = 0, bytes = 0;
};

/// New values for elements of the tied op's result, by their positions.
using Outcome = SmallVector<std::pair<int64_t, int64_t>, 2>;
/// The outcomes of one row of ArgMax, or of one place among the top k.
using Decision = std::vector<Outcome>;
} // namespace

struct Derivation {
  std::shared_ptr<Tie> tie;
  /// Null for the tied op itself.
  Operation *op = nullptr;
  /// Those that follow from the tie have nothing but their own derivation.
  std::vector<Estimate> operands;
  Bindings bindings;
  Arithmetic arithmetic;
};

static int64_t bytesOf(const Estimate &x) { return x.tensor.byteSize() + x.noise.byteSize(); }

static std::shared_ptr<Tie> tieIn(Operation *op, ArrayRef<Estimate> operands,
                                  const Estimate &result, const Bindings &bindings) {
  if (ReduceOp extreme = extremeSoughtBy(op))
    return std::make_shared<Tie>(Tie{.chosen = result, .rowAxes = Axes(extreme.getAxes())});
  auto call = dyn_cast<CallOp>(op);
  if (!call || call.getRoutine() != "top_k")
    return nullptr;
  return std::make_shared<Tie>(
      Tie{{operands[0].tensor, operands[0].noise}, result, bindings(call.getIntegers()[0])});
}

void followTies(Operation *op, ArrayRef<Estimate> operands, Estimate &result,
                const Bindings &bindings, Arithmetic arithmetic) {
  if (!result.noise || !result.hasTie || isReference(result.tensor.dtype()))
    return;
  const auto *source = llvm::find_if(operands, [](const Estimate &x) { return !!x.byTie; });
  if (source == operands.end() || isa<CallOp>(op)) {
    if (std::shared_ptr<Tie> tie = tieIn(op, operands, result, bindings))
      result.byTie = std::make_shared<Derivation>(Derivation{tie});
    return;
  }
  Derivation derivation{source->byTie->tie, op, {}, bindings, arithmetic};
  Tie &tie = *derivation.tie;
  for (const Estimate &x : operands) {
    bool follows = x.byTie && x.byTie->tie == derivation.tie;
    derivation.operands.push_back(follows ? Estimate{.byTie = x.byTie}
                                          : Estimate{x.tensor, x.noise, x.hasTie});
    tie.bytes += bytesOf(x);
  }
  if (++tie.ops <= maxOps && tie.bytes <= maxBytes)
    result.byTie = std::make_shared<Derivation>(std::move(derivation));
}

/// ArgMax's comparison marks each row's maximum, and any one of the rivals may be the only mark.
static std::vector<Decision> decisionsOfRows(const Tie &tie) {
  ArrayRef<int64_t> shape = tie.chosen.tensor.shape();
  Extents strides = rowMajorStrides(shape);
  std::map<int64_t, SmallVector<int64_t, 2>> rivals;
  size_t count = 0;
  for (int64_t i = 0; i < tie.chosen.noise.size(); ++i) {
    if (tie.chosen.noise.values<double>()[i] == 0)
      continue;
    if (++count > 2 * maxTrials)
      return {};
    int64_t row = i;
    for (int64_t axis : tie.rowAxes)
      row -= i / strides[axis] % shape[axis] * strides[axis];
    rivals[row].push_back(i);
  }
  std::vector<Decision> decisions;
  for (ArrayRef<int64_t> row : llvm::make_second_range(rivals)) {
    Decision &decision = decisions.emplace_back();
    for (int64_t winner : row) {
      Outcome &outcome = decision.emplace_back();
      for (int64_t position : row)
        outcome.emplace_back(position, position == winner);
    }
  }
  return decisions;
}

/// A place among the top k may go to any element whose score is within noise of its holder's.
static std::vector<Decision> decisionsOfPlaces(const Tie &tie, int64_t axis) {
  const Tensor &places = tie.chosen.tensor;
  Tensor scores = wide(tie.scores), noise = noiseOf(tie.scores);
  int64_t length = scores.shape()[axis], k = places.shape()[axis];
  int64_t stride = rowMajorStrides(scores.shape())[axis];
  std::vector<Decision> decisions;
  for (int64_t i = 0; i < places.size(); ++i) {
    if (tie.chosen.noise.values<double>()[i] == 0)
      continue;
    if (decisions.size() == maxTrials)
      return {};
    auto at = [&](const Tensor &tensor, int64_t index) {
      return tensor.values<double>()[(i / stride / k * length + index) * stride + i % stride];
    };
    Decision &decision = decisions.emplace_back();
    int64_t holder = places.values<int64_t>()[i];
    for (int64_t rival = 0; rival < length && decision.size() <= maxTrials; ++rival)
      if (!(std::abs(at(scores, rival) - at(scores, holder)) >
            at(noise, rival) + at(noise, holder)))
        decision.push_back({{i, rival}});
  }
  return decisions;
}

static Estimate derive(const Derivation &derivation,
                       llvm::DenseMap<const Derivation *, Estimate> &known,
                       const Estimate &chosen) {
  if (!derivation.op)
    return chosen;
  if (auto found = known.find(&derivation); found != known.end())
    return found->second;
  auto operands = llvm::map_to_vector(derivation.operands, [&](const Estimate &x) {
    return x.byTie ? derive(*x.byTie, known, chosen) : x;
  });
  auto tensors = llvm::map_to_vector(operands, [](const Estimate &x) { return x.tensor; });
  Estimate result{evaluateOp(derivation.op, tensors, derivation.bindings)};
  result.hasTie = llvm::any_of(operands, [](const Estimate &x) { return x.hasTie && x.noise; });
  addNoise(derivation.op, operands, result, derivation.bindings, derivation.arithmetic);
  return known[&derivation] = result;
}

/// The derived tensor after one outcome of a decision, while all other decisions are still in
/// doubt. Absent if that makes an op fail, which it did not in the run that was observed.
static std::optional<Estimate> tryOut(const Derivation &derivation, const Decision &decision,
                                      const Outcome &outcome) try {
  tick();
  const Estimate &original = derivation.tie->chosen;
  Tensor values = castElements(original.tensor, DType::I64).copy(), doubt = original.noise.copy();
  for (const Outcome &any : decision)
    for (int64_t position : llvm::make_first_range(any))
      doubt.values<double>()[position] = 0;
  for (auto [position, value] : outcome)
    values.values<int64_t>()[position] = value;
  bool isInDoubt = largest(doubt) > 0;
  llvm::DenseMap<const Derivation *, Estimate> known;
  return derive(
      derivation, known,
      {castElements(values, original.tensor.dtype()), isInDoubt ? doubt : Tensor(), isInDoubt});
} catch (const RunError &) {
  return std::nullopt;
}

/// All combinations of the decisions' outcomes, as one decision. Absent if there are too many.
static std::optional<Decision> combine(ArrayRef<Decision> decisions) {
  Decision all(1);
  for (const Decision &decision : decisions) {
    if (all.size() * decision.size() > maxTrials)
      return std::nullopt;
    for (const Outcome &earlier : std::exchange(all, {}))
      for (const Outcome &outcome : decision)
        llvm::append_range(all.emplace_back(earlier), outcome);
  }
  return all;
}

namespace {
/// An estimate, with how far beyond its noise each element is from the observed one.
struct Candidate {
  Candidate(const Estimate &x, const Tensor &observed)
      : estimate{x.tensor.copy(), noiseOf(x).copy(), /*hasTie=*/true},
        miss(zipWith([](double a, double b, double e) { return gapBetween(a, b) - e; }, x.tensor,
                     observed, estimate.noise)) {}

  /// Takes over each element whose miss is `better` in the other.
  template <typename Better>
  void merge(const Candidate &other, Better better) {
    int64_t width = byteWidth(estimate.tensor.dtype());
    for (int64_t i = 0; i < miss.size(); ++i) {
      if (!better(other.miss.values<double>()[i], miss.values<double>()[i]))
        continue;
      miss.values<double>()[i] = other.miss.values<double>()[i];
      estimate.noise.values<double>()[i] = other.estimate.noise.values<double>()[i];
      std::memcpy(estimate.tensor.data() + i * width, other.estimate.tensor.data() + i * width,
                  width);
    }
  }

  Estimate estimate;
  Tensor miss;
};
} // namespace

std::optional<Estimate> resolveTies(const Estimate &computed, const Tensor &observed) {
  if (!computed.byTie || !computed.noise || isReference(observed.dtype()) ||
      observed.shape() != computed.tensor.shape())
    return std::nullopt;
  const Tie &tie = *computed.byTie->tie;
  std::vector<Decision> decisions =
      tie.rankedAxis ? decisionsOfPlaces(tie, *tie.rankedAxis) : decisionsOfRows(tie);
  size_t trials = 0;
  for (const Decision &decision : decisions)
    trials += decision.size();
  if (trials == 0 || trials > 2 * maxTrials)
    return std::nullopt;
  if (std::optional<Decision> all = combine(decisions))
    decisions = {*all};

  // An element must fit some outcome of every decision.
  Candidate worst(computed, observed);
  for (const Decision &decision : decisions) {
    std::optional<Candidate> best;
    for (const Outcome &outcome : decision) {
      std::optional<Estimate> trial = tryOut(*computed.byTie, decision, outcome);
      if (trial && best)
        best->merge({*trial, observed}, std::less());
      else if (trial)
        best.emplace(*trial, observed);
    }
    if (best)
      worst.merge(*best, std::greater());
  }
  return worst.estimate;
}

} // namespace glassine
