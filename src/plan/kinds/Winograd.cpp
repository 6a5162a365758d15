#include "plan/kinds/Winograd.h"

#include "interp/ConstantReader.h"
#include "ir/ops/OpRoles.h"
#include "plan/Nests.h"
#include "plan/Panels.h"
#include "plan/Tiles.h"
#include "plan/kinds/Contraction.h"
#include "support/Error.h"
#include "target/Costs.h"
#include "target/TypicalSizes.h"

namespace glassine {

constexpr int64_t windowSize = 3;
/// The most that the method may add to the weights that a run reads. The first layers get it, which
/// have the fewest weights for their work.
constexpr int64_t maxGrowth = 96 << 20;
/// Each share of a block transforms its inputs again, so a layer has only about this many.
constexpr int64_t wantedShares = 4;

/// The coefficients of the product of `x - root`, in ascending order of power.
static std::vector<double> polynomialWith(ArrayRef<double> roots, size_t length) {
  std::vector<double> coefficients(length);
  coefficients[0] = 1;
  for (double root : roots)
    for (size_t power = length; power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  return coefficients;
}

/// The method multiplies two polynomials by evaluating them at some points and at infinity.
Winograd::Winograd(int64_t outputs) : outputs(outputs), products(outputs + windowSize - 1) {
  // Points that are nearly each other's reciprocals lose several times less than 1 and 2 would.
  std::vector<double> points = outputs == 2 ? std::vector<double>{0, 1, -1}
                                            : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5};
  fromProducts.resize(outputs);
  for (double point : points) {
    auto others = llvm::filter_to_vector(points, [&](double other) { return other != point; });
    toInputs.push_back(polynomialWith(others, products));
    double scale = 1;
    for (double other : others)
      scale /= point - other;
    toWeights.push_back({scale, scale * point, scale * point * point});
    for (auto [power, row] : llvm::enumerate(fromProducts))
      row.push_back(std::pow(point, power));
  }
  toInputs.push_back(polynomialWith(points, products));
  toWeights.push_back({0, 0, 1});
  for (std::vector<double> &row : fromProducts)
    row.push_back(&row == &fromProducts.back() ? 1 : 0);
}

/// The bytes that the method adds to the weights of one convolution.
static int64_t growthOf(ConvOp conv, int64_t outputs) {
  int64_t side = outputs + windowSize - 1;
  return *product(shapeOf(conv.getWeights()).take_front(2)).constant() *
         (side * side - windowSize * windowSize) * byteWidth(DType::F32);
}

/// The m that should be fastest, of those that add at most `spareBytes`, or 0 if the direct sum
/// should be.
static int64_t chooseOutputs(ConvOp conv, const Target &target, int64_t spareBytes) {
  // The operations that transform one number.
  constexpr double transformOperations = 12;
  auto sizeOf = [](const Dim &dim, int64_t usual) {
    return static_cast<double>(dim.constant().value_or(usual));
  };
  ArrayRef<Dim> result = shapeOf(conv);
  double images = sizeOf(result[0], typical::batch),
         height = sizeOf(result[2], typical::featureMapSide),
         width = sizeOf(result[3], typical::featureMapSide);
  double inputs = sizeOf(shapeOf(conv.getWeights())[1], 0), outputs = sizeOf(result[1], 0);
  double perCycle = static_cast<double>(target.lanes(DType::F32)) / costs::multiplyAddCycles;

  // The method must win clearly, since it also rounds more.
  double fewest =
      0.8 * images * height * width * windowSize * windowSize * inputs * outputs / perCycle;
  int64_t best = 0;
  for (int64_t m : {2, 4}) {
    auto side = static_cast<double>(m);
    double tiles = images * std::ceil(height / side) * std::ceil(width / side),
           planes = (side + 2) * (side + 2);
    double arithmetic =
        planes * tiles * (inputs * outputs + transformOperations * (inputs + outputs)) / perCycle;
    double cycles = std::max(arithmetic, planes * inputs * outputs * sizeof(float) /
                                             costs::memoryBytesPerCycle);
    if (cycles < fewest && inputs >= perCycle && outputs >= perCycle &&
        growthOf(conv, m) <= spareBytes)
      std::tie(fewest, best) = std::pair(cycles, m);
  }
  return best;
}

/// The weights as panels, in which each of the method's products takes the place of a tap.
static Constant transformWeights(const Constant &weights, const Winograd &method, int64_t width,
                                 StringRef name) {
  int64_t columns = weights.shape()[0], depth = weights.shape()[1], side = method.products;
  Tensor given = evaluate(weights);
  Tensor packed(DType::F32, {llvm::divideCeilSigned(columns, width), side, side, depth, width});
  auto dot = [](ArrayRef<double> row, double a, double b, double c) {
    return row[0] * a + row[1] * b + row[2] * c;
  };
  for (int64_t first = 0; first < columns; first += width) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = first; column < std::min(first + width, columns); ++column) {
        const float *taps = &given.values<float>()[(column * depth + k) * windowSize * windowSize];
        float *next =
            &packed.values<float>()[first * side * side * depth + k * width + column - first];
        for (const std::vector<double> &down : method.toWeights) {
          auto combined = [&](int64_t x) {
            return dot(down, taps[x], taps[windowSize + x], taps[2 * windowSize + x]);
          };
          double left = combined(0), middle = combined(1), right = combined(2);
          for (const std::vector<double> &across : method.toWeights)
            *std::exchange(next, next + depth * width) =
                static_cast<float>(dot(across, left, middle, right));
        }
      }
    }
  }
  return Constant::of(weights.recipe().getContext(), packed, name);
}

namespace {
class WinogradPlan : public TiledPlan {
public:
  WinogradPlan(const KernelRequest &request, int64_t outputs)
      : TiledPlan(request), method(outputs), depth(*depthOf(request.anchor).constant()),
        columns(shapeOf(request.anchor->getResult(0))[1]), lanes(lanesOf(DType::F32)),
        tile(chooseTile(typical::rows, columns, depth, Dot::of(DotKind::Fma), request.target)) {}

  Value loadWeights(KernelBuilder &builder, Value weights) override {
    int64_t width = tile.vectors * lanes;
    Constant given = *Constant::of(weights);
    Constant transformed = transformWeights(given, method, width, nameOf(weights));
    // The plain weights follow, for outputs that the method would spoil. Most runs never touch
    // them.
    auto layout = PanelsAttr::get(context(), width, DotKind::Fma, 1);
    Constant plain = packPanels(request.anchor, given, layout);
    Constant both =
        Constant::concat({transformed.reshape(transformed.size()), plain.reshape(plain.size())}, 0);
    return builder.loadPanels(weights, request.memory.weights(weights, both), layout,
                              method.outputs);
  }

  Schedule schedule(KernelOp, const KernelForm &form) const override {
    noteTile(request, tile, lanes);
    // A block's inputs are read again for each panel, and all the weights again for each block.
    constexpr int64_t fewestTiles = 3, mostTiles = 8;
    int64_t planes = method.products * method.products;
    int64_t fitting =
        request.target.cacheBytes * 3 / 4 / (planes * depth * tile.rows * byteWidth(DType::F32));
    int64_t block = std::clamp(fitting, fewestTiles, mostTiles);
    Dim patches = form.shape[0] * ceilDiv(form.shape[2], method.outputs) *
                  ceilDiv(form.shape[3], method.outputs);
    Dim blocks = ceilDiv(patches, block * tile.rows);
    Dim shares = min(ceilDiv(wantedShares, max(blocks, 1)), ceilDiv(columns, tile.vectors * lanes));
    return WinogradSchedule::get(context(), method.outputs, tile, lanes,
                                 chooseUnrolling(depth, tile, request.target), block, shares,
                                 chooseGrain(planes * depth * columns));
  }

private:
  Winograd method;
  int64_t depth;
  Dim columns;
  int64_t lanes;
  Tile tile;
};
} // namespace

std::unique_ptr<KernelPlan> planWinograd(const KernelRequest &request) {
  auto conv = llvm::dyn_cast_if_present<ConvOp>(request.anchor);
  if (!conv || !suitsWinograd(conv) || !request.decisions.isEnabled(Rewrite::PackWeights))
    return nullptr;
  std::optional<Constant> weights = Constant::of(conv.getWeights());
  if (!weights || weights->withoutBroadcast().size() < weights->size())
    return nullptr;
  int64_t outputs = chooseOutputs(conv, request.target, maxGrowth - request.memory.weightGrowth);
  if (outputs == 0)
    request.decisions.decline(
        Rewrite::Winograd, conv.getLoc(),
        "it has too few channels or pixels to gain, or the weights have grown enough");
  if (outputs == 0 ||
      !request.decisions.allow(Rewrite::Winograd, conv.getLoc(),
                               format("makes {0} by {0} outputs at a time", outputs)))
    return nullptr;
  request.memory.weightGrowth += growthOf(conv, outputs);
  return std::make_unique<WinogradPlan>(request, outputs);
}

} // namespace glassine
