// The noise of the runtime's routines. For most, it is estimated by calling them on perturbed
// operands.

#include "interp/Interpreter.h"
#include "support/Error.h"
#include "tools/diff/noise/Arrays.h"
#include "tools/diff/noise/Noise.h"

#include <numeric>
#include <random>

namespace glassine::noise {

/// A routine's own error, in units of rounding of a typical element and of the element itself.
constexpr double routineUnits = 64;
/// How often to call a routine on perturbed operands. A threshold takes more tries to cross.
constexpr int smoothTrials = 2, discreteTrials = 12;

/// A position is in doubt if its element is within noise of its neighbour in sorted order.
static Tensor doubtOfTopK(const Estimate &x, const Tensor &positions, int64_t axis) {
  Tensor doubt(DType::F64, positions.shape()), values = wide(x), noise = noiseOf(x);
  int64_t length = values.shape()[axis], k = positions.shape()[axis];
  int64_t stride = rowMajorStrides(values.shape())[axis];
  std::vector<int64_t> order(length);
  std::vector<bool> isTied(length);
  for (int64_t row = 0; k > 0 && row < positions.size() / k; ++row) {
    auto at = [&](int64_t i, int64_t extent) {
      return (row / stride * extent + i) * stride + row % stride;
    };
    auto value = [&](int64_t i) { return values.values<double>()[at(i, length)]; };
    auto spread = [&](int64_t i) { return noise.values<double>()[at(i, length)]; };
    std::iota(order.begin(), order.end(), 0);
    llvm::sort(order,
               [&](int64_t a, int64_t b) { return std::strong_order(value(a), value(b)) < 0; });
    // The ranges of those before and of those after it, since noise differs among them.
    double reach = -INFINITY;
    for (int64_t i : order) {
      isTied[i] = value(i) - spread(i) <= reach;
      reach = std::fmax(reach, value(i) + spread(i));
    }
    reach = INFINITY;
    for (int64_t i : llvm::reverse(order)) {
      isTied[i] = isTied[i] || value(i) + spread(i) >= reach;
      reach = std::fmin(reach, value(i) - spread(i));
    }
    for (int64_t i = 0; i < k; ++i)
      if (isTied[positions.values<int64_t>()[at(i, k)]])
        doubt.values<double>()[at(i, k)] = unbounded;
  }
  return doubt;
}

/// Calls the routine on operands that are moved within their noise, and notes what that changes.
static void perturb(CallOp op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
                    const Bindings &bindings) {
  bool isSmooth = llvm::all_of(results, [](auto &one) { return isFloat(one.tensor.dtype()); });
  std::mt19937_64 random;
  std::uniform_real_distribution<double> step(-1, 1);
  for (int trial = 0; trial < (isSmooth ? smoothTrials : discreteTrials); ++trial) {
    SmallVector<Tensor> perturbed;
    for (const Estimate &x : operands)
      perturbed.push_back(x.noise ? moved(x, [&] { return step(random); }) : x.tensor);
    std::vector<Tensor> others(results.size());
    try {
      Bindings scratch = bindings;
      others = evaluateFlow(op, perturbed, scratch);
    } catch (const Error &) {
      // An index in doubt has left its range, and so the results could be anything.
    }
    for (auto [result, other] : llvm::zip(results, others)) {
      bool fits = other && other.shape() == result.tensor.shape();
      if (fits && isFloat(other.dtype())) {
        auto largest = [](double e, double a, double b) { return std::fmax(e, std::abs(a - b)); };
        result.noise =
            zipWith(largest, noiseOf(result), wide(result), castElements(other, DType::F64));
      } else if (!fits || other.bytes() != result.tensor.bytes()) {
        result.noise = filled(result.tensor.shape(), unbounded);
        result.hasTie = true;
      }
    }
  }
}

void addCallNoise(CallOp op, ArrayRef<Estimate> operands, MutableArrayRef<Estimate> results,
                  const Bindings &bindings, Precision storage) {
  auto pointsElsewhere = [](const Estimate &x) { return isReference(x.tensor.dtype()); };
  if (llvm::any_of(operands, pointsElsewhere) || llvm::any_of(results, pointsElsewhere)) {
    double worst = 0;
    for (const Estimate &x : operands)
      worst = std::max(worst, largest(x.noise));
    for (Estimate &result : results)
      if (worst > 0 && !llvm::is_contained({"list_length", "list_rank"}, op.getRoutine()))
        result.noise = filled(result.tensor.shape(), worst);
    return;
  }
  if (op.getRoutine() == "top_k") {
    results[0].noise = doubtOfTopK(operands[0], results[0].tensor, bindings(op.getIntegers()[0]));
    results[0].hasTie |= largest(results[0].noise) > 0;
    return;
  }

  SmallVector<Estimate> loose(operands);
  // The routine rounds the overlaps that it compares, which is as if the boxes had been rounded.
  if (op.getRoutine() == "non_max_suppression") {
    double unit = (Precision::of(DType::F32) | storage).unit;
    for (Estimate &x : MutableArrayRef(loose).take_front(2))
      x.noise = zipWith([&](double value, double e) { return e + 4 * unit * std::abs(value); },
                        wide(x), noiseOf(x));
  }
  if (llvm::any_of(loose, isNoisy))
    perturb(op, loose, results, bindings);
  for (Estimate &result : results) {
    if (!isFloat(result.tensor.dtype()))
      continue;
    // Some routines work in float64 for a float32 node, which others compute in float32.
    double unit = routineUnits * Precision::of(DType::F32).unit + 4 * storage.unit;
    Tensor y = wide(result);
    double typical = rootMeanSquare(y), perturbed = result.noise ? rootMeanSquare(result.noise) : 0;
    result.noise = zipWith(
        [&](double value, double e) { return e + perturbed + unit * (std::abs(value) + typical); },
        y, noiseOf(result));
  }
}

} // namespace glassine::noise
