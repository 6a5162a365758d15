// A 3 by 3 convolution by Winograd's method. A patch is m by m outputs, and a plane is one of the
// (m + 2)^2 products that make it:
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
        method(schedule.getOutputs()), weights(kernel.source(conv.getWeights())),
        tile(schedule.getTile()), width(schedule.getLanes()), panelWidth(tile.vectors * width),
        depth(*weights.shape()[1].constant()), columns(*shape[1].constant()),
        panels(llvm::divideCeilSigned(columns, panelWidth)),
        planes(method.products * method.products),
        patchShape{shape[0], ceilDiv(shape[2], method.outputs), ceilDiv(shape[3], method.outputs)},
        blockSize(schedule.getBlock() * tile.rows), blocks(ceilDiv(product(patchShape), blockSize)),
        input(kernel, overhangingWindow(), width, /*overhang=*/false),
        inputs(kernel.scratch(dtype, planes * inputPlane())),
        products(kernel.scratch(dtype, planes * productPlane())),
        patch(kernel.scratch(dtype, method.outputs * method.outputs * panelWidth)) {}

  Dim unitCount() const override { return blocks * schedule.getShares(); }

  void emitUnit(Index unit, Index firstUnit) override {
    Index shares = emit.dim(schedule.getShares()), block = unit / shares, share = unit % shares;
    auto startOf = [&](Index number) {
      return number * emit.dim(product(patchShape)) / emit.dim(blocks);
    };
    Index first = startOf(block), count = startOf(block + 1) - first;
    // If this thread has just done another share of the block, the transformed inputs are there.
    emit.when(emit.less(min(share, unit - firstUnit), 1), [&] { transformInputs(first, count); });
    emit.loop(share * panels / shares, (share + 1) * panels / shares, 1, [&](Index panel) {
      emit.loop(0, planes, 1, [&](Index plane) { multiply(panel, plane, count); });
      emit.loop(0, count, 1, [&](Index number) { finish(panel, first, number); });
    });
  }

private:
  static constexpr DType dtype = DType::F32;

  /// The last patches reach past the input, whatever its padding.
  WindowAttr overhangingWindow() {
    WindowAttr window = conv.getWindow();
    return WindowAttr::get(conv.getContext(), window.getSize(), window.getStrides(),
                           window.getDilations(), window.getBefore(),
                           Shape(2, Dim(method.outputs)));
  }

  // Each plane has a spare cache line, which keeps the planes out of each other's cache sets.
  int64_t inputRow() const { return llvm::alignTo(depth, width); }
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

  /// The first output of a patch, and that moved within it.
  Point outputAt(Index number, Index down = 0, Index across = 0) {
    SmallVector<Index> at = unflatten(emit, number, patchShape);
    return Point(emit, shape)
        .at(0, at[0])
        .at(2, at[1] * method.outputs + down)
        .at(3, at[2] * method.outputs + across);
  }

  Number load(Value buffer, Index offset) {
    return Number::read(emit, {.buffer = buffer, .offset = offset}, dtype, {width, nullptr});
  }
  void save(Value buffer, Index offset, const Number &number) {
    number.write({.buffer = buffer, .offset = offset}, {width, nullptr});
  }

  SmallVector<Number> apply(const Winograd::Matrix &matrix, ArrayRef<Number> numbers) {
    SmallVector<Number> results;
    for (ArrayRef<double> row : matrix) {
      // Starting from a term of factor 1, which every row has, spares a multiplication.
      size_t start = llvm::find(row, 1) - row.begin();
      Number sum = start < row.size() ? numbers[start] : Number();
      for (auto [position, factor, number] : llvm::enumerate(row, numbers))
        if (factor != 0 && position != start)
          sum = !sum           ? number * factor
                : factor == 1  ? sum + number
                : factor == -1 ? sum - number
                               : number.mulAdd(number.like(factor), sum, kernel.op.getFma());
      results.push_back(sum);
    }
    return results;
  }

  /// Applies the matrix along both axes of a square.
  void transform(const Winograd::Matrix &matrix, function_ref<Number(int64_t y, int64_t x)> source,
                 function_ref<void(int64_t y, int64_t x, const Number &)> sink) {
    std::vector<SmallVector<Number>> rows(matrix.size());
    for (int64_t x = 0; x < method.products; ++x) {
      SmallVector<Number> column;
      for (int64_t y = 0; y < method.products; ++y)
        column.push_back(source(y, x));
      for (auto [row, number] : llvm::zip(rows, apply(matrix, column)))
        row.push_back(number);
    }
    for (auto [y, row] : llvm::enumerate(rows))
      for (auto [x, number] : llvm::enumerate(apply(matrix, row)))
        sink(static_cast<int64_t>(y), static_cast<int64_t>(x), number);
  }

  void transformInputs(Index first, Index count) {
    emit.loop(0, count, 1, [&](Index number) {
      Point corner = outputAt(first + number);
      std::vector<Address> pixels;
      for (int64_t plane = 0; plane < planes; ++plane)
        pixels.push_back(input.row(corner, {plane / method.products, plane % method.products}));
      forEachVector(emit, depth, width, [&](Index channel, Lanes lanes) {
        transform(
            method.toInputs,
            [&](int64_t y, int64_t x) {
              return input.read(pixels[y * method.products + x], channel, lanes);
            },
            [&](int64_t y, int64_t x, const Number &transformed) {
              save(inputs, number * inputRow() + channel + (y * method.products + x) * inputPlane(),
                   transformed);
            });
      });
    });
  }

  void multiply(Index panel, Index plane, Index count) {
    Address start = weights.atOffset((panel * planes + plane) * (depth * panelWidth));
    Value packed = emit.advance(start.buffer, start.offset, dtype);
    int64_t unrolling = schedule.getUnrolling();
    // The next plane's weights are spread over this one's tiles.
    Index perStep = min((panelWidth - 1) / ((count + (tile.rows - 1)) / tile.rows) + 1,
                        costs::cacheLineBytes / byteWidth(dtype) / unrolling);
    emit.loop(0, count, tile.rows, [&](Index firstRow) {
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
          emit.prefetch(packed, depth * panelWidth + (firstRow / tile.rows * depth + k) * perStep);
        };
        Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
        SmallVector<Number> sums = accumulate(kernel, {height, tile.vectors},
                                              SmallVector<Number>(height * tile.vectors, zero),
                                              depth, unrolling, {left, right, fetch});
        for (auto [number, sum] : llvm::enumerate(sums))
          save(products,
               plane * productPlane() + firstRow * panelWidth +
                   static_cast<int64_t>(number) * width,
               sum);
      };
      withShortestTile(emit, heights(), count - firstRow, multiplyTile);
    });
  }

  Index pixelStart(Index y, Index x) const { return (y * method.outputs + x) * panelWidth; }

  /// The absolute values of a pixel's channels in the patch, added up into one vector.
  Number magnitudeAt(Index y, Index x) {
    Number total;
    for (int64_t v = 0; v < tile.vectors; ++v) {
      Number part = load(patch, pixelStart(y, x) + v * width).apply(ScalarFn::Abs);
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
  void mendSpoiledPixels(Index panel, Index number, Index rows, Index pixels) {
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    Values initial{zero.value(), zero.like(INFINITY).value()};
    Values found = emit.loop(0, rows, 1, initial, [&](Index y, const Values &above) {
      return emit.loop(0, pixels, 1, above, [&](Index x, const Values &before) {
        Number own = magnitudeAt(y, x), least = own.with(before[1]);
        return Values{(own.with(before[0]) + own).value(), select(own < least, own, least).value()};
      });
    });
    Number total = zero.with(found[0]);
    emit.when(swamps(total, zero.with(found[1])), [&] {
      emit.loop(0, rows, 1, [&](Index y) {
        emit.loop(0, pixels, 1, [&](Index x) {
          emit.when(swamps(total, magnitudeAt(y, x)), [&] { sumDirectly(panel, number, y, x); });
        });
      });
    });
  }

  void sumDirectly(Index panel, Index number, Index y, Index x) {
    constexpr int64_t side = 3, taps = side * side;
    Number zero = Number::constant(emit, Tensor::scalar(dtype, 0), width);
    Point output = outputAt(number, y, x);
    Values sums = emit.loop(
        0, taps, 1, Values(tile.vectors, zero.value()), [&](Index tap, const Values &before) {
          Address row = input.row(output, {tap / side, tap % side});
          // The plain weights follow the transformed ones.
          Address start =
              weights.atOffset((panels * planes + panel * taps + tap) * (depth * panelWidth));
          Value plain = emit.advance(start.buffer, start.offset, dtype);
          auto left = [&](int64_t, Index k) { return input.read(row, k, {}); };
          auto right = [&](Index k, int64_t v) { return load(plain, k * panelWidth + v * width); };
          return valuesOf(accumulate(kernel, {1, tile.vectors}, numbersLike(zero, before), depth, 1,
                                     {left, right}));
        });
    for (int64_t v = 0; v < tile.vectors; ++v)
      save(patch, pixelStart(y, x) + v * width, zero.with(sums[v]));
  }

  void finish(Index panel, Index first, Index number) {
    emit.loop(0, panelWidth, width, [&](Index lane) {
      transform(
          method.fromProducts,
          [&](int64_t y, int64_t x) {
            return load(products,
                        number * panelWidth + lane + (y * method.products + x) * productPlane());
          },
          [&](int64_t y, int64_t x, const Number &sum) {
            save(patch, pixelStart(y, x) + lane, sum);
          });
    });
    Point corner = outputAt(first + number);
    auto within = [&](int64_t axis) {
      return min(emit.dim(shape[axis]) - corner.indices()[axis], method.outputs);
    };
    mendSpoiledPixels(panel, first + number, within(2), within(3));
    emit.loop(0, within(2), 1, [&](Index y) {
      emit.loop(0, within(3), 1, [&](Index x) {
        auto store = [&](Index lane, Lanes lanes) {
          sink.put(outputAt(first + number, y, x).at(1, panel * panelWidth + lane, lanes),
                   load(patch, pixelStart(y, x) + lane));
        };
        if (columns % panelWidth == 0) {
          for (int64_t v = 0; v < tile.vectors; ++v)
            store(v * width, {width, nullptr});
          return;
        }
        Index left = columns - panel * panelWidth;
        emit.loop(0, min(left, panelWidth), width,
                  [&](Index lane) { store(lane, emit.firstLanes(left - lane, width)); });
      });
    });
  }

  WinogradSchedule schedule;
  ConvOp conv;
  Winograd method;
  TensorAccess weights;
  Tile tile;
  int64_t width, panelWidth, depth, columns, panels, planes;
  Shape patchShape;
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
