#include "plan/kinds/Winograd.h"

#include "interp/ConstantReader.h"
#include "ir/ops/OpRoles.h"
#include "plan/Nests.h"
#include "plan/Panels.h"
#include "plan/Tiles.h"
#include "plan/kinds/Contraction.h"
#include "support/Error.h"
#include "support/Progress.h"
#include "target/Costs.h"
#include "target/TypicalSizes.h"

namespace glassine {

/// The most that the method may add to the weights that a run reads. The first layers get it. Those
/// whose images are larger than what they add need none of it.
constexpr int64_t maxGrowth = 96 << 20;
/// Each share of a block transforms its inputs again, so a layer has only about this many.
constexpr int64_t wantedShares = 4;

/// The largest window. Transforming the weights takes time by the square of its taps.
constexpr int64_t maxTaps = 128;

/// The coefficients of the product of `x - root`, in ascending order of power.
static std::vector<double> polynomialWith(ArrayRef<double> roots, size_t length) {
  std::vector<double> coefficients(length);
  coefficients[0] = 1;
  for (double root : roots)
    for (size_t power = length; power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  return coefficients;
}

/// Points that are nearly each other's reciprocals lose least, several times less than 1 and 2.
static std::vector<double> pointsFor(int64_t products) {
  switch (products) {
  case 1:
    return {};
  case 2:
    return {0};
  case 4:
    return {0, 1, -1};
  case 6:
    return {0, 0.625, -0.625, 1.5, -1.5};
  default:
    return {0, 0.5, -0.5, 1, -1, 2, -2};
  }
}

/// The method multiplies two polynomials by evaluating them at some points and at infinity.
Winograd::Winograd(int64_t outputs, int64_t taps) : fromProducts(outputs) {
  int64_t products = outputs + taps - 1;
  std::vector<double> points = pointsFor(products);
  for (double point : points) {
    auto others = llvm::filter_to_vector(points, [&](double other) { return other != point; });
    toInputs.push_back(polynomialWith(others, products));
    double scale = 1;
    for (double other : others)
      scale /= point - other;
    toWeights.emplace_back();
    for (int64_t power = 0; power < taps; ++power)
      toWeights.back().push_back(scale * std::pow(point, power));
    for (auto [power, row] : llvm::enumerate(fromProducts))
      row.push_back(std::pow(point, power));
  }
  toInputs.push_back(polynomialWith(points, products));
  toWeights.emplace_back(taps).back() = 1;
  for (std::vector<double> &row : fromProducts)
    row.push_back(&row == &fromProducts.back() ? 1 : 0);
}

Patch::Patch(PatchAttr patch, ArrayRef<int64_t> window)
    : outputs(patch.getOutputs()), taps(patch.getTaps()) {
  for (auto [m, r, size] : llvm::zip(outputs, taps, window)) {
    products.push_back(m + r - 1);
    parts.push_back(llvm::divideCeilSigned(size, r));
    methods.emplace_back(m, r);
  }
}

Shape patchCounts(ConvOp conv, ArrayRef<int64_t> outputs) {
  Shape counts;
  for (auto [extent, m, dilation] :
       llvm::zip(shapeOf(conv).drop_front(2), outputs, conv.getWindow().getDilations()))
    counts.push_back(m == 1 ? extent : ceilDiv(extent, m * dilation) * dilation);
  return counts;
}

/// The patches worth a look: 4 or 6 products along both of the last two axes that allow the method,
/// or up to 8 along the last alone. Each way rounds about as much as the other.
static SmallVector<PatchAttr> candidatesFor(ConvOp conv) {
  ArrayRef<int64_t> window = conv.getWindow().getSize();
  Axes axes = axisRange(0, std::ssize(window));
  llvm::erase_if(axes, [&](int64_t axis) {
    return window[axis] == 1 || conv.getWindow().getStrides()[axis] != 1;
  });
  SmallVector<PatchAttr> candidates;
  for (size_t count = std::min<size_t>(axes.size(), 2); count > 0; --count) {
    for (int64_t products = 4; products <= (count == 2 ? 6 : maxWinogradProducts); products += 2) {
      for (int64_t longest = 2; longest < products; ++longest) {
        Extents outputs(window.size(), 1), taps = outputs;
        for (int64_t axis : ArrayRef(axes).take_back(count)) {
          taps[axis] = std::min(longest, window[axis]);
          outputs[axis] = products + 1 - taps[axis];
        }
        candidates.push_back(PatchAttr::get(conv.getContext(), outputs, taps));
      }
    }
  }
  return candidates;
}

namespace {
/// The cost model, with typical sizes for those that only a run knows.
class Costs {
public:
  Costs(ConvOp conv, const Target &target)
      : conv(conv), lanes(target.lanes(DType::F32)), inputs(*depthOf(conv).constant()),
        outputs(*shapeOf(conv.getWeights())[0].constant()) {}

  /// With fewer channels than a vector holds, the transforms would cost more than the products.
  bool hasEnoughChannels() const { return inputs >= lanes && outputs >= lanes; }

  double directCycles() const {
    return cycles(patches(Extents(rankOf(conv) - 2, 1)) *
                  static_cast<double>(tapsOf(conv) * inputs * padded(outputs)));
  }

  double cyclesWith(const Patch &patch) const {
    // The loads, stores and arithmetic for one number, in multiply-adds.
    int64_t transform = 6;
    for (int64_t products : patch.products)
      transform += products - 1;
    int64_t planes = elementCount(patch.products), parts = elementCount(patch.parts);
    int64_t perPlane =
        parts * inputs * padded(outputs) + transform * (parts * padded(inputs) + padded(outputs));
    return std::max(cycles(patches(patch.outputs) * static_cast<double>(planes * perPlane)),
                    static_cast<double>(weightBytes(planes * parts)) / costs::memoryBytesPerCycle);
  }

  /// The bytes that count towards `maxGrowth`.
  int64_t growthWith(const Patch &patch) const {
    int64_t bytes =
        weightBytes(elementCount(patch.products) * elementCount(patch.parts) - tapsOf(conv));
    double images = patches(Extents(rankOf(conv) - 2, 1)) *
                    static_cast<double>((inputs + outputs) * byteWidth(DType::F32));
    return static_cast<double>(bytes) < images ? 0 : bytes;
  }

private:
  int64_t padded(int64_t channels) const { return llvm::divideCeilSigned(channels, lanes) * lanes; }
  int64_t weightBytes(int64_t taps) const {
    return taps * inputs * outputs * byteWidth(DType::F32);
  }
  double cycles(double multiplyAdds) const {
    return multiplyAdds / static_cast<double>(lanes) * costs::multiplyAddCycles;
  }

  double patches(ArrayRef<int64_t> sizes) const {
    auto count = static_cast<double>(shapeOf(conv)[0].constant().value_or(typical::batch));
    for (const Dim &extent : shapeOf(conv).drop_front(2))
      count *= typicalSide(extent, std::ssize(sizes));
    // Only a known extent can say how much of its last patch is wasted.
    for (auto [extent, along, size] :
         llvm::zip(shapeOf(conv).drop_front(2), patchCounts(conv, sizes), sizes))
      count *= extent.isConstant() ? typicalValue(along) / std::max(typicalValue(extent), 1.0)
                                   : 1 / static_cast<double>(size);
    return count;
  }

  mutable ConvOp conv;
  int64_t lanes, inputs, outputs;
};
} // namespace

/// The patch that should be fastest, of those that add at most `spareBytes`, or null if the direct
/// sum should be.
static PatchAttr choosePatch(ConvOp conv, const Costs &costs, int64_t spareBytes) {
  if (!costs.hasEnoughChannels())
    return nullptr;
  // The method must win clearly, since it also rounds more.
  double fewest = 0.8 * costs.directCycles();
  PatchAttr best;
  for (PatchAttr candidate : candidatesFor(conv)) {
    Patch patch(candidate, conv.getWindow().getSize());
    double cycles = costs.cyclesWith(patch);
    if (cycles < fewest && costs.growthWith(patch) <= spareBytes)
      std::tie(fewest, best) = std::pair(cycles, candidate);
  }
  return best;
}

/// For each product of a patch and each part of the window, the factor of each of the window's
/// taps.
static std::vector<std::vector<double>> factorsOfTaps(const Patch &patch,
                                                      ArrayRef<int64_t> window) {
  std::vector<std::vector<double>> all;
  for (int64_t plane = 0; plane < elementCount(patch.products); ++plane) {
    for (int64_t part = 0; part < elementCount(patch.parts); ++part) {
      std::vector<double> &factors = all.emplace_back(elementCount(window), 1);
      for (int64_t tap = 0; tap < std::ssize(factors); ++tap)
        for (auto [method, product, number, r, position] :
             llvm::zip(patch.methods, indicesOf(plane, patch.products),
                       indicesOf(part, patch.parts), patch.taps, indicesOf(tap, window)))
          factors[tap] *= position / r == number ? method.toWeights[product][position % r] : 0;
    }
  }
  return all;
}

/// The weights as panels, in which each product of each part takes the place of a tap.
static Constant transformWeights(const Constant &weights, const Patch &patch, int64_t width,
                                 StringRef name) {
  int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  ArrayRef<int64_t> window = weights.shape().drop_front(2);
  std::vector<std::vector<double>> all = factorsOfTaps(patch, window);
  int64_t taps = elementCount(window), steps = std::ssize(all);
  Tensor given = evaluate(weights);
  Tensor packed(DType::F32, {llvm::divideCeilSigned(columns, width), steps, depth, width});
  // One channel's weights for a panel, as [tap, column].
  std::vector<double> own(taps * width), sums(width);
  for (int64_t first = 0; first < columns; first += width) {
    tick();
    std::ranges::fill(own, 0);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < std::min(width, columns - first); ++column) {
        const float *from = &given.values<float>()[((first + column) * depth + k) * taps];
        for (int64_t tap = 0; tap < taps; ++tap)
          own[tap * width + column] = from[tap];
      }
      for (int64_t step = 0; step < steps; ++step) {
        std::ranges::fill(sums, 0);
        for (int64_t tap = 0; tap < taps; ++tap)
          if (double factor = all[step][tap]; factor != 0)
            for (int64_t column = 0; column < width; ++column)
              sums[column] += factor * own[tap * width + column];
        std::ranges::transform(
            sums, &packed.values<float>()[first * steps * depth + (step * depth + k) * width],
            [](double sum) { return static_cast<float>(sum); });
      }
    }
  }
  return Constant::of(weights.recipe().getContext(), packed, name);
}

namespace {
class WinogradPlan : public TiledPlan {
public:
  WinogradPlan(const KernelRequest &request, PatchAttr chosen)
      : TiledPlan(request), chosen(chosen), patch(chosen, windowOf(request.anchor).getSize()),
        depth(*depthOf(request.anchor).constant()), sumLength(depth * elementCount(patch.parts)),
        columns(shapeOf(request.anchor->getResult(0))[1]), lanes(lanesOf(DType::F32)),
        tile(chooseTile(typical::rows, columns, sumLength, Dot::of(DotKind::Fma), request.target)) {
  }

  Value loadWeights(KernelBuilder &builder, Value weights) override {
    int64_t width = tile.vectors * lanes;
    Constant given = *Constant::of(weights);
    Constant transformed = transformWeights(given, patch, width, nameOf(weights));
    // The plain weights follow, for outputs that the method would spoil. Most runs never touch
    // them.
    auto layout = PanelsAttr::get(context(), width, DotKind::Fma, 1);
    Constant plain = packPanels(request.anchor, given, layout);
    Constant both =
        Constant::concat({transformed.reshape(transformed.size()), plain.reshape(plain.size())}, 0);
    return builder.loadPanels(weights, request.memory.weights(weights, both), layout, chosen);
  }

  Schedule schedule(KernelOp, const KernelForm &form) const override {
    noteTile(request, tile, lanes);
    // A block's inputs are read again for each panel, and all the weights again for each block.
    constexpr int64_t fewestTiles = 3, mostTiles = 8;
    int64_t terms = elementCount(patch.products) * sumLength;
    int64_t fitting =
        request.target.cacheBytes * 3 / 4 / (terms * tile.rows * byteWidth(DType::F32));
    int64_t block = std::clamp(fitting, fewestTiles, mostTiles);
    Dim patches = form.shape[0] * product(patchCounts(cast<ConvOp>(form.anchor), patch.outputs));
    Dim blocks = ceilDiv(patches, block * tile.rows);
    Dim shares = min(ceilDiv(wantedShares, max(blocks, 1)), ceilDiv(columns, tile.vectors * lanes));
    return WinogradSchedule::get(
        context(), chosen, tile, lanes, chooseUnrolling(depth, tile, request.target),
        mayOutgrowCache(form.shape, request.target), block, shares, chooseGrain(terms * columns));
  }

private:
  PatchAttr chosen;
  Patch patch;
  int64_t depth, sumLength;
  Dim columns;
  int64_t lanes;
  Tile tile;
};
} // namespace

std::unique_ptr<KernelPlan> planWinograd(const KernelRequest &request) {
  auto conv = llvm::dyn_cast_if_present<ConvOp>(request.anchor);
  if (!conv || !suitsWinograd(conv) || !request.decisions.isEnabled(Rewrite::PackWeights) ||
      tapsOf(conv) > maxTaps)
    return nullptr;
  std::optional<Constant> weights = Constant::of(conv.getWeights());
  if (!weights || weights->withoutBroadcast().size() < weights->size())
    return nullptr;
  Costs costs(conv, request.target);
  // A sequence of unknown length may well be too short to repay reading larger weights. Windows of
  // 7 and more belong to the layers on sound, which are not.
  bool mayBeShort = rankOf(conv) == 3 && !shapeOf(conv).back().isConstant() && tapsOf(conv) < 7;
  PatchAttr chosen =
      choosePatch(conv, costs, mayBeShort ? 0 : maxGrowth - request.memory.weightGrowth);
  if (!chosen)
    request.decisions.decline(
        Rewrite::Winograd, conv.getLoc(),
        "it has too few channels or pixels to gain, or the weights have grown enough");
  if (!chosen || !request.decisions.allow(Rewrite::Winograd, conv.getLoc(),
                                          format("makes {0:$[ by ]} outputs at a time",
                                                 llvm::iterator_range(chosen.getOutputs()))))
    return nullptr;
  request.memory.weightGrowth += costs.growthWith(Patch(chosen, conv.getWindow().getSize()));
  return std::make_unique<WinogradPlan>(request, chosen);
}

} // namespace glassine
