// Pooling over regions of interest. Images and results are channels-last, so that the work of
// placing a sample is shared by a vector of channels.

#include "runtime/routines/Support.h"

using namespace glassine::runtime;

namespace {
/// The operands that both routines have: images[n, height, width, channels], corners[regions, 4] as
/// (x1, y1, x2, y2) in pixels, and the int64 image of each region. The first two integers count the
/// bins, and the result is [regions, bins down, bins across, channels].
template <typename T>
struct Regions {
  explicit Regions(Invocation &call)
      : height(call.shape(0)[1]), width(call.shape(0)[2]), channels(call.shape(0)[3]),
        binsDown(call.integers[0]), binsAcross(call.integers[1]), call(call) {}

  /// Calls `pool(corners, image, row, column, bin)` for every bin. That of a region whose size is
  /// not finite is NaN instead.
  template <typename Pool>
  void forEachBin(Pool pool) const {
    auto images = call.operand<int64_t>(2);
    for (int64_t image : images)
      if (image < 0 || image >= call.shape(0)[0])
        refuse("the batch index ", image, " is out of range for a batch of ", call.shape(0)[0]);
    auto result = call.result<T>(0, {std::ssize(images), binsDown, binsAcross, channels});
    if (result.empty())
      return;
    forEachTask(call, std::ssize(images) * binsDown, 4 * binsAcross * channels, [&](int64_t task) {
      int64_t region = task / binsDown;
      const T *corners = &call.operand<T>(1)[4 * region];
      const T *image = call.operand<T>(0).data() + images[region] * height * width * channels;
      bool isFinite =
          std::isfinite(corners[2] - corners[0]) && std::isfinite(corners[3] - corners[1]);
      for (int64_t column = 0; column < binsAcross; ++column) {
        std::span<T> bin = result.subspan((task * binsAcross + column) * channels, channels);
        if (isFinite)
          pool(corners, image, task % binsDown, column, bin);
        else
          std::ranges::fill(bin, NAN);
      }
    });
  }

  int64_t height, width, channels, binsDown, binsAcross;
  Invocation &call;
};

/// The two pixels around a sample along one axis, and their weights.
template <typename T>
struct Neighbours {
  int64_t low, high;
  T lowWeight, highWeight;
};

/// The evenly spaced samples of one bin along one axis.
template <typename T>
class Samples {
public:
  /// A `ratio` of 0 asks for about one sample a pixel.
  Samples(T origin, T size, int64_t bins, int64_t bin, int64_t ratio, int64_t extent)
      : binSize(size / T(bins)), start(origin + T(bin) * binSize), extent(extent) {
    count = ratio > 0 ? T(ratio) : std::max(std::ceil(binSize), T(0));
    tried = ratio;
    if (ratio > 0 || count == 0)
      return;
    // Two samples are over half a pixel apart, so however large the bin, few are in the image.
    if (count > 1)
      first = std::clamp(std::floor((-2 - start) / (binSize / count)), T(0), count);
    tried = static_cast<int64_t>(std::min(count - first, T(2 * extent + 16)));
  }

  /// Leaves out those more than a pixel outside the image.
  template <typename Visit>
  void forEach(Visit visit) const {
    for (int64_t i = 0; i < tried && extent > 0; ++i) {
      T at = start + (first + T(i) + T(0.5)) * binSize / count;
      if (!(at >= -1 && at <= T(extent)))
        continue;
      at = std::max(at, T(0));
      int64_t low = std::min(static_cast<int64_t>(at), extent - 1);
      int64_t high = std::min(low + 1, extent - 1);
      T fraction = low == high ? 0 : at - T(low);
      visit(Neighbours<T>{low, high, 1 - fraction, fraction});
    }
  }

  T count;

private:
  T binSize, start, first = 0;
  int64_t extent, tried;
};
} // namespace

template <typename T>
static T greater(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}

template <typename T>
static void alignRegions(Invocation &call) {
  Regions<T> regions(call);
  int64_t ratio = call.integers[2];
  bool isMax = call.integers[3];
  T leastSize = call.integers[4] ? 1 : -INFINITY;
  regions.forEachBin([&](const T *corners, const T *image, int64_t row, int64_t column,
                         std::span<T> bin) {
    Samples<T> down(corners[1], std::max(corners[3] - corners[1], leastSize), regions.binsDown, row,
                    ratio, regions.height);
    Samples<T> across(corners[0], std::max(corners[2] - corners[0], leastSize), regions.binsAcross,
                      column, ratio, regions.width);
    auto pixel = [&](int64_t y, int64_t x) { return image + (y * regions.width + x) * bin.size(); };
    std::ranges::fill(bin, isMax ? -INFINITY : 0);
    int64_t inside = 0;
    down.forEach([&](Neighbours<T> y) {
      across.forEach([&](Neighbours<T> x) {
        const T *a = pixel(y.low, x.low), *b = pixel(y.low, x.high);
        const T *c = pixel(y.high, x.low), *d = pixel(y.high, x.high);
        T wa = y.lowWeight * x.lowWeight, wb = y.lowWeight * x.highWeight;
        T wc = y.highWeight * x.lowWeight, wd = y.highWeight * x.highWeight;
        ++inside;
        // ONNX's tests take the greatest of the weighted pixels, not of their sums.
        if (isMax)
          for (size_t i = 0; i < bin.size(); ++i)
            bin[i] = greater(bin[i],
                             greater(greater(wa * a[i], wb * b[i]), greater(wc * c[i], wd * d[i])));
        else
          for (size_t i = 0; i < bin.size(); ++i)
            bin[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i];
      });
    });
    // A sample outside the image is a zero.
    T count = std::max(down.count * across.count, T(1));
    if (!isMax)
      for (T &sum : bin)
        sum /= count;
    else if (T(inside) < count)
      for (T &greatest : bin)
        greatest = greater(greatest, T(0));
  });
}

/// As `Regions` says, with the further integers [samples along a bin or 0, whether to take the
/// maximum, whether a region is at least a pixel large].
GLASSINE_ROUTINE(roi_align) {
  visitFloats(call.operands[0], [&]<typename T>() { alignRegions<T>(call); });
}

/// The pixels that a bin touches along one axis, as a half-open range within the image.
template <typename T>
static std::pair<int64_t, int64_t> pixelsOfBin(T from, T to, int64_t bins, int64_t bin,
                                               int64_t extent) {
  T origin = std::round(from), size = std::max(std::round(to) - origin + 1, T(1)) / T(bins);
  auto clip = [&](T at) {
    return std::min(static_cast<int64_t>(std::clamp(origin + at, T(0), T(extent))), extent);
  };
  return {clip(std::floor(T(bin) * size)), clip(std::ceil(T(bin + 1) * size))};
}

/// As `Regions` says. A bin with no pixels is zero.
GLASSINE_ROUTINE(roi_max_pool) {
  visitFloats(call.operands[0], [&]<typename T>() {
    Regions<T> regions(call);
    regions.forEachBin(
        [&](const T *corners, const T *image, int64_t row, int64_t column, std::span<T> bin) {
          auto [top, bottom] =
              pixelsOfBin(corners[1], corners[3], regions.binsDown, row, regions.height);
          auto [left, right] =
              pixelsOfBin(corners[0], corners[2], regions.binsAcross, column, regions.width);
          std::ranges::fill(bin, top < bottom && left < right ? -INFINITY : 0);
          for (int64_t y = top; y < bottom; ++y)
            for (int64_t x = left; x < right; ++x)
              std::transform(bin.begin(), bin.end(), image + (y * regions.width + x) * bin.size(),
                             bin.begin(), greater<T>);
        });
  });
}
