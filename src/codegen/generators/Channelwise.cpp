#include "codegen/generators/Elements.h"
#include "codegen/generators/Generators.h"
#include "codegen/generators/Iteration.h"
#include "codegen/generators/LongSums.h"
#include "codegen/generators/Weights.h"
#include "codegen/generators/WindowInput.h"
#include "ir/ScalarFn.h"

#include <map>

namespace glassine {

/// The most taps that become straight-line code, in all and along the last axis.
constexpr int64_t maxUnrolledTaps = 9, maxUnrolledColumns = 7;

/// How many neighbouring outputs to compute together. They share inputs and weights.
static int64_t choosePixels(Kernel &kernel, const Dim &outputs) {
  constexpr int64_t usual = 4, most = 8, cheapEpilogue = 16;
  if (!kernel.op.getVectorized())
    return 1;
  if (!outputs.isConstant() || pointwiseCycles(kernel.op) > cheapEpilogue)
    return std::clamp<int64_t>(outputs.range().high, 1, usual);
  // A tile costs about two pixels more than it makes, for its weights and its edges.
  auto cost = [&](int64_t pixels) { return *ceilDiv(outputs, pixels).constant() * (pixels + 2); };
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= most; ++pixels)
    if (cost(pixels) < cost(best))
      best = pixels;
  return best;
}

namespace {
/// A tile is a few neighbouring pixels along the last axis by one vector of channels.
class ChannelwiseGenerator {
public:
  ChannelwiseGenerator(Kernel &kernel, WindowAttr window, Reduction kind)
      : kernel(kernel), emit(kernel.emit), window(window), kind(kind),
        shape(shapeOf(kernel.anchor->getResult(0))), lastAxis(std::ssize(shape) - 1),
        stored(dtypeOf(kernel.anchor->getResult(0))), dtype(widened(stored)),
        width(kernel.width(dtype)), pixels(choosePixels(kernel, shape.back())),
        overhang(!divideExactly(shape.back(), pixels)),
        input(kernel, window, identityOf(kind, stored), overhang) {}

  void generate() {
    Axes lineAxes = otherAxes(shape.size(), {1, lastAxis});
    Dim tilesPerLine = ceilDiv(shape.back(), pixels);
    Dim cycles = ceilDiv(shape[1], width) * pixels *
                 (elementCount(window.getSize()) + pointwiseCycles(kernel.op));
    kernel.parallel(product(permute(shape, lineAxes)) * tilesPerLine, cycles, [&](Index unit) {
      Point line = Point(emit, shape).at(lineAxes, unit / emit.dim(tilesPerLine));
      Index first = unit % emit.dim(tilesPerLine) * pixels;
      std::vector<Point> outputs;
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        outputs.push_back(line.at(lastAxis, first + pixel));
      forEachVector(emit, shape[1], width,
                    [&](Index channel, Lanes lanes) { tile(outputs, channel, lanes); });
    });
  }

private:
  void tile(ArrayRef<Point> outputs, Index channel, Lanes lanes) {
    auto at = [&](int64_t pixel) { return outputs[pixel].at(1, channel, lanes); };
    Number identity = Number::constant(emit, identityOf(kind, dtype), width);
    Values partials(pixels, kernel.suspend(at(0), identity).value());

    // The taps along the last axis are the inner ones, if they are few enough to unroll.
    Shape outerTaps = toDims(window.getSize());
    int64_t columns = window.getSize().back();
    if (columns > maxUnrolledColumns || !kernel.op.getVectorized())
      columns = 1;
    outerTaps.back() = floorDiv(outerTaps.back(), columns);
    bool unroll = kernel.op.getVectorized() && elementCount(window.getSize()) <= maxUnrolledTaps;
    auto addTaps = [&](Index number, Values sums) {
      SmallVector<Index> firstTap = unflatten(emit, number, outerTaps);
      auto tapAt = [&](int64_t column) {
        SmallVector<Index> tap = firstTap;
        tap.back() = tap.back() + column;
        return tap;
      };
      SmallVector<Number> weights;
      for (int64_t column = 0; isa<ConvOp>(kernel.anchor) && column < columns; ++column)
        weights.push_back(readWeight(tapAt(column), channel, lanes));

      for (const auto &[position, uses] : usesByInput(columns)) {
        Address row = input.row(outputs[uses.front().pixel], tapAt(uses.front().column));
        Number x = input.read(row, channel, lanes).to(dtype);
        for (auto [pixel, column] : uses) {
          Number sum = kernel.resume(at(pixel), x.with(sums[pixel]));
          sum = weights.empty() ? Number::apply(combinerOf(kind), {sum, x})
                                : x.mulAdd(weights[column], sum, kernel.op.getFma());
          sums[pixel] = kernel.suspend(at(pixel), sum).value();
        }
      }
      return sums;
    };
    Point corner = at(0);
    SumLoop loop{.steps = product(outerTaps), .termsPerStep = columns, .place = &corner};
    if (unroll || kind != Reduction::Sum)
      partials = emit.repeat(*loop.steps.constant(), unroll, partials, addTaps);
    else
      partials = sumInBlocks(kernel, loop, dtype, partials,
                             [&](Index begin, Index end, const Values &before) {
                               return emit.loop(begin, end, 1, before, addTaps);
                             });

    auto store = [&](int64_t first, int64_t count) {
      std::vector<Elements> points;
      for (int64_t pixel = first; pixel < first + count; ++pixel)
        points.emplace_back(kernel, at(pixel))
            .withAnchor(kernel.resume(at(pixel), identity.with(partials[pixel])));
      Elements::storeTogether(points, kernel.stores);
    };
    auto isInside = [&](int64_t pixel) {
      return emit.less(outputs[pixel].indices().back(), emit.dim(shape.back()));
    };
    auto storeAll = [&] { store(0, pixels); };
    auto storeThoseInside = [&] {
      store(0, 1);
      for (int64_t pixel = 1; pixel < pixels - 1; ++pixel)
        emit.when(isInside(pixel), [&] { store(pixel, 1); });
    };
    if (overhang)
      emit.when(isInside(pixels - 1), storeAll, storeThoseInside);
    else
      storeAll();
  }

  struct Use {
    int64_t pixel, column;
  };

  /// Groups the tile's taps by the input that they read, so that each is loaded once.
  std::map<int64_t, SmallVector<Use>> usesByInput(int64_t columns) const {
    std::map<int64_t, SmallVector<Use>> uses;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      for (int64_t column = 0; column < columns; ++column)
        uses[pixel * window.getStrides().back() + column * window.getDilations().back()].push_back(
            {pixel, column});
    return uses;
  }

  Number readWeight(ArrayRef<Index> tap, Index channel, Lanes lanes) {
    SmallVector<Index> indices{channel, 0};
    llvm::append_range(indices, tap);
    return weightsAt(kernel, indices, lanes).to(dtype);
  }

  Kernel &kernel;
  Emitter &emit;
  WindowAttr window;
  Reduction kind;
  ArrayRef<Dim> shape;
  int64_t lastAxis;
  DType stored, dtype;
  int64_t width, pixels;
  /// Whether the last tile of a line may reach past its end.
  bool overhang;
  WindowInput input;
};
} // namespace

void generateChannelwise(Kernel &kernel) {
  if (auto pool = dyn_cast<PoolOp>(kernel.anchor))
    ChannelwiseGenerator(kernel, pool.getWindow(), pool.getKind()).generate();
  else
    ChannelwiseGenerator(kernel, cast<ConvOp>(kernel.anchor).getWindow(), Reduction::Sum)
        .generate();
}

} // namespace glassine
