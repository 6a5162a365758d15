#include "codegen/generators/common/Elements.h"
#include "codegen/generators/common/Generator.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/LongSums.h"
#include "codegen/generators/common/Streams.h"
#include "codegen/generators/common/Weights.h"
#include "codegen/generators/common/WindowInput.h"
#include "ir/ScalarFn.h"
#include "ir/ops/OpRoles.h"

#include <map>

namespace glassine {

static Reduction reductionOf(Operation *anchor) {
  auto pool = dyn_cast<PoolOp>(anchor);
  return pool ? pool.getKind() : Reduction::Sum;
}

/// Products of bytes are summed in float32, which has FMA, as long as every sum is exact there.
static DType sumTypeOf(Operation *anchor) {
  constexpr int64_t maxExactTaps = (1 << 24) / (255 * 255);
  return isIntegerProduct(anchor) && tapsOf(anchor) <= maxExactTaps
             ? DType::F32
             : widened(dtypeOf(anchor->getResult(0)));
}

namespace {
/// Pooling and depthwise convolution. A unit is a few neighbouring pixels along the last axis, and
/// a tile is those pixels by one vector of channels.
///
/// A convolution with small groups is a sum of depthwise ones, each of which gives all the lanes of
/// a group one of its inputs.
class ChannelwiseGenerator : public Generator {
public:
  ChannelwiseGenerator(Kernel &kernel, ChannelwiseSchedule schedule)
      : Generator(kernel), schedule(schedule), window(windowOf(kernel.anchor)),
        kind(reductionOf(kernel.anchor)), group(groupSizesOf(kernel.anchor)),
        lastAxis(std::ssize(shape) - 1), lineAxes(otherAxes(shape.size(), {1, lastAxis})),
        dtype(sumTypeOf(kernel.anchor)), width(schedule.getLanes()), pixels(schedule.getPixels()),
        overhang(!divideExactly(shape.back(), pixels)), input(kernel, window, width, overhang) {}

  Dim unitCount() const override {
    return product(permute(shape, lineAxes)) * ceilDiv(shape.back(), pixels);
  }

  std::string handicap() const override {
    std::string idle = idleLanes(shape[1], width);
    return idle.empty() ? "few operations for each load, as channels do not mix" : idle;
  }

  void emitUnit(Index unit, Index) override {
    Index unitsPerLine = emit.dim(ceilDiv(shape.back(), pixels));
    Point line = Point(emit, shape).at(lineAxes, unit / unitsPerLine);
    Index first = unit % unitsPerLine * pixels;
    std::vector<Point> outputs;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      outputs.push_back(line.at(lastAxis, first + pixel));
    forEachVector(emit, shape[1], width,
                  [&](Index channel, Lanes lanes) { tile(outputs, channel, lanes); });
  }

private:
  void tile(ArrayRef<Point> outputs, Index channel, Lanes lanes) {
    auto at = [&](int64_t pixel) { return outputs[pixel].at(1, channel, lanes); };
    if (schedule.getStream())
      fetchAhead(outputs, channel);
    Number identity = Number::constant(emit, identityOf(kind, dtype), width);
    Values partials(pixels, identity.value());
    SmallVector<Number> zeros;
    for (Value zero : zeroPointsOf(kernel.anchor))
      zeros.push_back(Elements(kernel, at(0)).of(zero).to(dtype));
    auto centred = [&](const Number &x, size_t side) {
      return zeros.empty() ? x.to(dtype) : x.to(dtype) - zeros[side];
    };

    // Each step of the loop over the taps takes `columns` of them, along the last axis.
    int64_t columns = schedule.getColumns();
    Shape outerTaps = toDims(window.getSize());
    outerTaps.back() = floorDiv(outerTaps.back(), columns);
    auto addTaps = [&](Index number, Values sums) {
      SmallVector<Index> firstTap = unflatten(emit, number, outerTaps);
      auto tapAt = [&](int64_t column) {
        SmallVector<Index> tap = firstTap;
        tap.back() = tap.back() + column;
        return tap;
      };
      for (int64_t member = 0; member < group.inputs; ++member) {
        SmallVector<Number> weights;
        for (int64_t column = 0; isa<ConvOp>(kernel.anchor) && column < columns; ++column)
          weights.push_back(centred(readWeight(tapAt(column), member, channel, lanes), 1));
        for (const auto &[position, uses] : usesByInput(columns)) {
          Address row = input.row(outputs[uses.front().pixel], tapAt(uses.front().column));
          Number x = centred(readInput(row, member, channel, lanes), 0);
          for (auto [pixel, column] : uses) {
            Number sum = x.with(sums[pixel]);
            sum = weights.empty() ? Number::apply(combinerOf(kind), {sum, x})
                                  : x.mulAdd(weights[column], sum, kernel.op.getFma());
            sums[pixel] = sum.value();
          }
        }
      }
      return sums;
    };
    SumLoop loop{.steps = product(outerTaps), .termsPerStep = columns * group.inputs};
    if (schedule.getUnrolled() || kind != Reduction::Sum)
      partials = emit.repeat(*loop.steps.constant(), schedule.getUnrolled(), partials, addTaps);
    else
      partials = sumInBlocks(kernel, loop, dtype, partials,
                             [&](Index begin, Index end, const Values &before) {
                               return emit.loop(begin, end, 1, before, addTaps);
                             });

    auto store = [&](int64_t first, int64_t count) {
      std::vector<Sink::Result> results;
      for (int64_t pixel = first; pixel < first + count; ++pixel) {
        Number sum = identity.with(partials[pixel]);
        results.push_back({at(pixel), !zeros.empty() && isFloat(dtype) ? sum.wholeNumber() : sum});
      }
      sink.put(results);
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

  /// Fetches what the next unit will read and write for these channels.
  void fetchAhead(ArrayRef<Point> outputs, Index channel) {
    Value row = input.row(outputs.front(), lastTapOf(kernel.anchor)).buffer;
    Dim stride = kernel.source(kernel.anchor->getOperand(0)).strides().back();
    int64_t span = pixels * window.getStrides().back();
    for (int64_t pixel = 0; pixel < std::min(span, 2 * pixels); ++pixel)
      emit.prefetch(row,
                    emit.dim(stride * (span + pixel)) + channel / (group.outputs / group.inputs));
    for (const Point &output : outputs)
      fetchResults(kernel, output.at(1, channel), 1, width, lastAxis, pixels);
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

  /// For each output channel from `channel` on, that member of its group's inputs.
  Number readInput(const Address &row, int64_t member, Index channel, Lanes lanes) {
    if (group.outputs == 1)
      return input.read(row, channel, lanes);
    int64_t ratio = group.outputs / group.inputs, count = width / ratio;
    Lanes own = lanes.mask ? emit.firstLanes((emit.dim(shape[1]) - channel) / ratio, count)
                           : Lanes{count, nullptr};
    Number x = input.read(row, channel / ratio, own);
    return count == 1 ? x.splat(width) : x.shuffled(width, [&](int64_t lane) {
      return lane / group.outputs * group.inputs + member;
    });
  }

  Number readWeight(ArrayRef<Index> tap, int64_t member, Index channel, Lanes lanes) {
    SmallVector<Index> indices{channel, member};
    llvm::append_range(indices, tap);
    return weightsAt(kernel, indices, lanes);
  }

  ChannelwiseSchedule schedule;
  WindowAttr window;
  Reduction kind;
  GroupSizes group;
  int64_t lastAxis;
  Axes lineAxes;
  DType dtype;
  int64_t width, pixels;
  /// Whether the last tile of a line may reach past its end.
  bool overhang;
  WindowInput input;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, ChannelwiseSchedule schedule) {
  return std::make_unique<ChannelwiseGenerator>(kernel, schedule);
}

} // namespace glassine
