// Random numbers. The first integer of each routine is its seed, or -1 for a new one in each run.

#include "runtime/routines/Support.h"

#include <array>
#include <optional>
#include <random>
#include <unistd.h>
#include <utility>

using namespace glassine::runtime;

namespace {
/// Draws what NumPy's `RandomState` does, in which ONNX's tests are written. The standard library's
/// distributions would differ from that, and between libraries.
class Generator {
public:
  explicit Generator(int64_t seed) : bits(static_cast<uint32_t>(seed)) {
    if (seed >= 0)
      return;
    std::array<uint32_t, 4> entropy{};
    if (getentropy(entropy.data(), sizeof entropy) != 0)
      refuse("the system gives no random seed");
    std::seed_seq sequence(entropy.begin(), entropy.end());
    bits.seed(sequence);
  }

  /// A multiple of 2^-53 in [0, 1).
  double uniform() {
    uint64_t high = bits() >> 5, low = bits() >> 6;
    return static_cast<double>(high << 26 | low) * 0x1p-53;
  }

  /// By Marsaglia's polar method, which makes two at a time.
  double normal() {
    if (spare)
      return *std::exchange(spare, std::nullopt);
    while (true) {
      double x = 2 * uniform() - 1, y = 2 * uniform() - 1, square = x * x + y * y;
      if (square >= 1 || square == 0)
        continue;
      double scale = std::sqrt(-2 * std::log(square) / square);
      spare = scale * x;
      return scale * y;
    }
  }

private:
  std::mt19937 bits;
  std::optional<double> spare;
};
} // namespace

static Generator &generatorOf(Invocation &call) {
  return Invocation::keptIn(call.site.ofRun, [&] { return Generator(call.integers[0]); });
}

/// perhaps a bool, which if false asks for zeros [seed, shape...] -> float64 in [0, 1)
GLASSINE_ROUTINE(random_uniform) {
  std::span<double> draws = call.result<double>(0, call.integers.subspan(1));
  if (!call.operands.empty() && !call.operand<uint8_t>(0)[0])
    std::ranges::fill(draws, 0);
  else
    std::ranges::generate(draws, [&generator = generatorOf(call)] { return generator.uniform(); });
}

/// [seed, shape...] -> float64 with mean 0 and variance 1
GLASSINE_ROUTINE(random_normal) {
  std::ranges::generate(call.result<double>(0, call.integers.subspan(1)),
                        [&generator = generatorOf(call)] { return generator.normal(); });
}

/// float64 weights[rows, classes] [seed, samples] -> int64[rows, samples]
GLASSINE_ROUTINE(random_choice) {
  int64_t rows = call.shape(0)[0], classes = call.shape(0)[1], samples = call.integers[1];
  std::span<int64_t> choices = call.result<int64_t>(0, {rows, samples});
  if (choices.empty())
    return;
  Generator &generator = generatorOf(call);
  std::vector<double> sums(classes);
  for (int64_t row = 0; row < rows; ++row) {
    auto weights = call.operand<double>(0).subspan(row * classes, classes);
    std::partial_sum(weights.begin(), weights.end(), sums.begin());
    if (sums.empty() || !(sums.back() > 0))
      refuse("row ", row,
             " of its input gives no probabilities: it has a NaN or no possible class");
    for (int64_t &choice : choices.subspan(row * samples, samples))
      choice = std::upper_bound(sums.begin(), sums.end() - 1, generator.uniform() * sums.back()) -
               sums.begin();
  }
}
