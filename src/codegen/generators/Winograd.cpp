// A convolution by Winograd's method. A patch is a few outputs along each axis, and a plane is one
// of the products that make it:
//
//   for each block of patches, share of the panels:       a unit
//     inputs[plane, patch, :] = the transformed input of each patch
//     for each panel of output channels:
//       for each plane:  products[plane] = inputs[plane] * weights[panel, plane]
//       for each patch:  transform its products back, apply the epilogue and store
//
// The transforms mix a patch's inputs, so an infinite or huge one spoils outputs whose windows
// never see it. Such outputs are summed again, directly.

#include "plan/kinds/Winograd.h"

#include "codegen/generators/common/Generator.h"
#include "codegen/generators/common/Iteration.h"
#include "codegen/generators/common/Streams.h"
#include "codegen/generators/common/Tile.h"
#include "codegen/generators/common/WindowInput.h"

namespace glassine {

/// A pixel is summed directly if its patch's outputs are this many times as large as its own, since
/// their rounding would then swamp it. Ordinary patches of 16 pixels stay below a thousand.
constexpr double greatestSpread = 1 << 14;

namespace {

class WinogradGenerator : public Generator {
public:
  WinogradGenerator(Kernel &kernel, WinogradSchedule schedule)
      : Generator(kernel), schedule(schedule), conv(cast<ConvOp>(kernel.anchor)),
        window(conv.getWindow()), method(schedule.getPatch(), window.getSize()),
        weights(kernel.source(conv.getWeights())), tile(schedule.getTile()),
        width(schedule.getLanes()), panelWidth(tile.vectors * width),
        depth(*weights.shape()[1].constant()), sumLength(depth * elementCount(method.parts)),
        columns(*shape[1].constant()), panels(llvm::divideCeilSigned(columns, panelWidth)),
        planes(elementCount(method.products)), patchShape(patchCounts(conv, method.outputs)),
        patches(shape[0] * product(patchShape)), blockSize(schedule.getBlock() * tile.rows),
        blocks(ceilDiv(patches, blockSize)),
        input(kernel, overhangingWindow(), width, /*overhang=*/false),
        inputs(kernel.scratch(dtype, planes * inputPlane())),
        products(kernel.scratch(dtype, planes * productPlane())),
        patch(kernel.scratch(dtype, elementCount(method.outputs) * panelWidth)) {}

  Dim unitCount() const override { return blocks * schedule.getShares(); }

  std::string handicap() const override { return idleLanes(columns, width); }
  std::optional<Rewrite> approximation() const override { return Rewrite::Winograd; }

  void emitUnit(Index unit, Index firstUnit) override {
    Index shares = emit.dim(schedule.getShares()), block = unit / shares, share = unit % shares;
    auto startOf = [&](Index number) { return number * emit.dim(patches) / emit.dim(blocks); };
    Index first = startOf(block), count = startOf(block + 1) - first;
    // If this thread has just done another share of the block, the transformed inputs are there.
    emit.when(emit.less(min(share, unit - firstUnit), 1), [&] { transformInputs(first, count); });
    emit.loop(share * panels / shares, (share + 1) * panels / shares, 1, [&](Index panel) {
      emit.loop(0, planes, 1, [&](Index plane) { multiply(panel, plane, first, count); });
      emit.loop(0, count, 1, [&](Index number) { finish(panel, first, number); });
    });
  }

private:
  static constexpr DType dtype = DType::F32;

  /// The last patches reach past the input, whatever its padding.
  WindowAttr overhangingWindow() {
    Shape after(window.getAfter());
    for (auto [amount, outputs] : llvm::zip(after, method.outputs))
      amount = outputs == 1 ? amount : outputs;
    return WindowAttr::get(conv.getContext(), window.getSize(), window.getStrides(),
                           window.getDilations(), window.getBefore(), after);
  }

  // Each plane has a spare cache line, which keeps the planes out of each other's cache sets.
  int64_t inputRow() const {
    return llvm::alignTo(sumLength, width) + (depth % width == 0 ? 0 : width);
  }
  int64_t inputPlane() const {
    return blockSize * inputRow() + costs::cacheLineBytes / byteWidth(dtype);
  }
  int64_t productPlane() const {
    return blockSize * panelWidth + costs::cacheLineBytes / byteWidth(dtype);
  }

  /// The heights of the tiles, each of which takes what is too much for the next.
  SmallVector<int64_t> heights() const {
    SmallVector<int64_t> all{tile.rows, (2 * tile.rows + 2) / 3, (tile.rows + 2) / 3};
    all.erase(llvm::unique(all), all.end());
    return all;
  }

  /// The batch index of a patch, and then the position of its first output along each spatial axis.
  SmallVector<Index> cornerOf(Index number) {
    Shape counts{shape[0]};
    llvm::append_range(counts, patchShape);
    SmallVector<Index> corner = unflatten(emit, number, counts);
    for (auto [at, outputs, dilation] :
         llvm::zip(llvm::drop_begin(corner), method.outputs, window.getDilations()))
      if (outputs > 1)
        at = at / dilation * (outputs * dilation) + at % dilation;
    return corner;
  }

  /// The output that is `steps` outputs of a patch from its corner, along each axis.
  Point outputAt(ArrayRef<Index> corner, ArrayRef<Index> steps) {
    Point point = Point(emit, shape).at(0, corner[0]);
    for (auto [axis, dilation] : llvm::enumerate(window.getDilations()))
      point = point.at(static_cast<int64_t>(axis) + 2,
                       corner[axis + 1] + (steps.empty() ? 0 : steps[axis] * dilation));
    return point;
  }

  using PixelBody = function_ref<Values(const Point &output, Index start, const Values &)>;
  /// Runs `body` on each output of a patch that is inside the result, with its place in `patch`.
  Values forEachPixel(ArrayRef<Index> corner, const Values &initial, PixelBody body,
                      ArrayRef<Index> steps = {}, Index number = 0) {
    size_t axis = steps.size();
    if (axis == method.outputs.size())
      return body(outputAt(corner, steps), number * panelWidth, initial);
    int64_t outputs = method.outputs[axis], dilation = window.getDilations()[axis];
    Index left = emit.dim(shape[axis + 2]) - corner[axis + 1];
    Index count = outputs == 1 ? 1 : min(max(left + (dilation - 1), 0) / dilation, outputs);
    return emit.loop(0, count, 1, initial, [&](Index step, const Values &carried) {
      SmallVector<Index> further(steps);
      further.push_back(step);
      return forEachPixel(corner, carried, body, further, number * outputs + step);
    });
  }

  Number load(Value buffer, Index offset) {
    return Number::read(emit, {.buffer = buffer, .offset = offset}, dtype, {width, nullptr});
  }
  void save(Value buffer, Index offset, const Number &number) {
    number.write({.buffer = buffer, .offset = offset}, {width, nullptr});
  }

  Number combine(ArrayRef<double> factors, ArrayRef<Number> numbers) {
    // Starting from a term of factor 1, which most rows have, spares a multiplication.
    size_t start = llvm::find(factors, 1) - factors.begin();
    Number sum = start < factors.size() ? numbers[start] : Number();
    for (auto [position, factor, number] : llvm::enumerate(factors, numbers))
      if (factor != 0 && position != start)
        sum = !sum           ? number * factor
              : factor == 1  ? sum + number
              : factor == -1 ? sum - number
                             : number.mulAdd(number.like(factor), sum, kernel.op.getFma());
    return sum;
  }

  /// Multiplies each line along `axis` of a row-major array by the matrix, and updates `sizes`.
  std::vector<Number> transformAlong(ArrayRef<Number> array, Extents &sizes, size_t axis,
                                     const Winograd::Matrix &matrix) {
    int64_t length = sizes[axis], inner = elementCount(ArrayRef(sizes).drop_front(axis + 1));
    sizes[axis] = std::ssize(matrix);
    std::vector<Number> result(elementCount(sizes)), line(length);
    for (int64_t outer = 0; outer < std::ssize(array) / (length * inner); ++outer) {
      for (int64_t within = 0; within < inner; ++within) {
        for (int64_t i = 0; i < length; ++i)
          line[i] = array[(outer * length + i) * inner + within];
        for (int64_t i = 0; i < sizes[axis]; ++i)
          result[(outer * sizes[axis] + i) * inner + within] = combine(matrix[i], line);
      }
    }
    return result;
  }

  /// Applies each axis's matrix to a number for each plane.
  std::vector<Number> transform(Winograd::Matrix Winograd::*matrix,
                                function_ref<Number(int64_t plane)> source) {
    std::vector<Number> numbers;
    numbers.reserve(planes);
    for (int64_t plane = 0; plane < planes; ++plane)
      numbers.push_back(source(plane));
    Extents sizes = method.products;
    for (auto [axis, along] : llvm::enumerate(method.methods))
      numbers = transformAlong(numbers, sizes, axis, along.*matrix);
    return numbers;
  }

  /// The input behind a plane of one part of the window. The zeros that fill up the last part see
  /// only padding, since no test of the outputs would notice the rounding of a huge input there.
  Address inputOf(const Point &corner, ArrayRef<Index> part, int64_t plane) {
    SmallVector<Index> tap;
    Value isSeen;
    for (auto [axis, within] : llvm::enumerate(indicesOf(plane, method.products))) {
      int64_t taps = method.taps[axis], reach = method.outputs[axis] + window.getSize()[axis] - 1;
      tap.push_back(part[axis] * taps + within);
      if ((method.parts[axis] - 1) * taps + within >= reach)
        isSeen = emit.both(isSeen, emit.less(tap.back(), reach));
    }
    return input.row(corner, tap, isSeen);
  }

  void transformInputs(Index first, Index count) {
    emit.loop(0, count, 1, [&](Index number) {
      Point corner = outputAt(cornerOf(first + number), {});
      emit.loop(0, elementCount(method.parts), 1, [&](Index part) {
        std::vector<Address> pixels;
        pixels.reserve(planes);
        for (int64_t plane = 0; plane < planes; ++plane)
          pixels.push_back(inputOf(corner, unflatten(emit, part, toDims(method.parts)), plane));
        forEachVector(emit, depth, width, [&](Index channel, Lanes lanes) {
          std::vector<Number> transformed = transform(&Winograd::toInputs, [&](int64_t plane) {
            return input.read(pixels[plane], channel, lanes);
          });
          // The next part overwrites the lanes that are off.
          for (int64_t plane = 0; plane < planes; ++plane)
            save(inputs, number * inputRow() + part * depth + channel + plane * inputPlane(),
                 transformed[plane]);
        });
      });
    });
  }

  /// Fetches a panel's part of what will be read and written at the pixels of a patch, and of the
  /// inputs at those of the next block's patch. That spreads the traffic over the products.
  void fetchFor(Index panel, Index number, Index count) {
    constexpr int64_t line = costs::cacheLineBytes / sizeof(float);
    forEachPixel(cornerOf(number), {}, [&](const Point &output, Index, const Values &none) {
      fetchResults(kernel, output.at(1, panel * panelWidth), 1, panelWidth, 0, 0);
      return none;
    });
    int64_t share = llvm::divideCeilSigned(depth, panels * line) * line;
    forEachPixel(cornerOf(number + count), {}, [&](const Point &output, Index, const Values &none) {
      Value row = input.row(output, lastTapOf(conv)).buffer;
      emit.loop(panel * share, panel * share + share, line,
                [&](Index k) { emit.prefetch(row, k); });
      return none;
    });
  }

  void multiply(Index panel, Index plane, Index first, Index count) {
    Address start = weights.atOffset((panel * planes + plane) * (sumLength * panelWidth));
    Value packed = emit.advance(start.buffer, start.offset, dtype);
    int64_t unrolling = schedule.getUnrolling();
    // The next plane's weights are spread over this one's tiles.
    Index perStep = min((panelWidth - 1) / ((count + (tile.rows - 1)) / tile.rows) + 1,
                        costs::cacheLineBytes / byteWidth(dtype) / unrolling);
    emit.loop(0, count, tile.rows, [&](Index firstRow) {
      if (schedule.getStream()) {
        // Each plane's tile sees to a share of that tile's patches.
        emit.loop(firstRow + plane, min(firstRow + tile.rows, count), planes,
                  [&](Index number) { fetchFor(panel, first + number, count); });
      }
      Value rows = emit.advance(inputs, plane * inputPlane() + firstRow * inputRow(), dtype);
      auto multiplyTile = [&](int64_t height) {
        // Rows past the last repeat it, since what an earlier kernel left there may be denormal.
        SmallVector<Value> starts;
        for (int64_t r = 0; r < height; ++r)
          starts.push_back(emit.advance(rows, min(count - firstRow - 1, r) * inputRow(), dtype));
        auto left = [&](int64_t r, Index k) {
          return Number::read(emit, {.buffer = starts[r], .offset = k}, dtype, {});
        };
        auto right = [&](Index k, int64_t v) { return load(packed, k * panelWidth + v * width); };
        auto fetch = [&](Index k) {
          emit.prefetch(packed,
                        sumLength * panelWidth + (firstRow / tile.rows * sumLength + k) * perStep);
        };
        Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
        SmallVector<Number> sums = accumulate(kernel, {height, tile.vectors},
                                              SmallVector<Number>(height * tile.vectors, zero),
                                              sumLength, unrolling, {left, right, fetch});
        for (auto [number, sum] : llvm::enumerate(sums))
          save(products,
               plane * productPlane() + firstRow * panelWidth +
                   static_cast<int64_t>(number) * width,
               sum);
      };
      withShortestTile(emit, heights(), count - firstRow, multiplyTile);
    });
  }

  /// The absolute values of a pixel's channels in the patch, added up into one vector.
  Number magnitudeAt(Index start) {
    Number total;
    for (int64_t v = 0; v < tile.vectors; ++v) {
      Number part = load(patch, start + v * width).apply(ScalarFn::Abs);
      total = total ? total + part : part;
    }
    return total;
  }

  /// Whether `total` dwarfs `own`, or either is not finite.
  static Value swamps(const Number &total, const Number &own) {
    Number excess = (total - own * greatestSpread).acrossLanes(std::plus<>());
    return (excess <= 0).apply(ScalarFn::Not).value();
  }

  /// One test serves a whole patch, and only one that fails it is looked at pixel by pixel.
  void mendSpoiledPixels(Index panel, ArrayRef<Index> corner) {
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    Values initial{zero.value(), zero.like(INFINITY).value()};
    Values found = forEachPixel(corner, initial, [&](const Point &, Index start, const Values &so) {
      Number own = magnitudeAt(start), least = own.with(so[1]);
      return Values{(own.with(so[0]) + own).value(), select(own < least, own, least).value()};
    });
    Number total = zero.with(found[0]);
    emit.when(swamps(total, zero.with(found[1])), [&] {
      forEachPixel(corner, {}, [&](const Point &output, Index start, const Values &none) {
        emit.when(swamps(total, magnitudeAt(start)), [&] { sumDirectly(panel, output, start); });
        return none;
      });
    });
  }

  void sumDirectly(Index panel, const Point &output, Index start) {
    int64_t taps = elementCount(window.getSize());
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    Values sums = emit.loop(
        0, taps, 1, Values(tile.vectors, zero.value()), [&](Index tap, const Values &before) {
          Address row = input.row(output, unflatten(emit, tap, toDims(window.getSize())));
          // The plain weights follow the transformed ones.
          Address first = weights.atOffset(
              ((panel * taps + tap) * depth + panels * planes * sumLength) * panelWidth);
          Value plain = emit.advance(first.buffer, first.offset, dtype);
          auto left = [&](int64_t, Index k) { return input.read(row, k, {}); };
          auto right = [&](Index k, int64_t v) { return load(plain, k * panelWidth + v * width); };
          return valuesOf(accumulate(kernel, {1, tile.vectors}, numbersLike(zero, before), depth, 1,
                                     {left, right}));
        });
    for (int64_t v = 0; v < tile.vectors; ++v)
      save(patch, start + v * width, zero.with(sums[v]));
  }

  void finish(Index panel, Index first, Index number) {
    emit.loop(0, panelWidth, width, [&](Index lane) {
      std::vector<Number> sums = transform(&Winograd::fromProducts, [&](int64_t plane) {
        return load(products, number * panelWidth + lane + plane * productPlane());
      });
      for (int64_t pixel = 0; pixel < std::ssize(sums); ++pixel)
        save(patch, lane + pixel * panelWidth, sums[pixel]);
    });
    SmallVector<Index> corner = cornerOf(first + number);
    mendSpoiledPixels(panel, corner);
    forEachPixel(corner, {}, [&](const Point &output, Index start, const Values &none) {
      auto resultAt = [&](Index lane, Lanes lanes) {
        return Sink::Result{output.at(1, panel * panelWidth + lane, lanes),
                            load(patch, start + lane)};
      };
      Index left = columns - panel * panelWidth;
      if (columns % panelWidth != 0) {
        emit.loop(0, min(left, panelWidth), width, [&](Index lane) {
          sink.put(resultAt(lane, emit.firstLanes(left - lane, width)));
        });
        return none;
      }
      std::vector<Sink::Result> results;
      results.reserve(tile.vectors);
      for (int64_t v = 0; v < tile.vectors; ++v)
        results.push_back(resultAt(v * width, {width, nullptr}));
      sink.put(results);
      return none;
    });
  }

  WinogradSchedule schedule;
  ConvOp conv;
  WindowAttr window;
  Patch method;
  TensorAccess weights;
  Tile tile;
  int64_t width, panelWidth, depth, sumLength, columns, panels, planes;
  Shape patchShape;
  Dim patches;
  int64_t blockSize;
  Dim blocks;
  WindowInput input;
  /// Scratch memory.
  Value inputs, products, patch;
};

} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, WinogradSchedule schedule) {
  return std::make_unique<WinogradGenerator>(kernel, schedule);
}

} // namespace glassine
