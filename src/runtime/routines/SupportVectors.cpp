// A support vector classifier decides between each pair of classes i < j, in row-major order.

#include "runtime/routines/Support.h"

using namespace glassine::runtime;

/// float64 kernels[rows, vectors], float64 coefficients[classes - 1, vectors], float64 bias of each
/// pair, int64 first vector of each class and one more -> float64 decisions[rows, pairs], int64
/// class that wins the most pairs
GLASSINE_ROUTINE(svm_decide) {
  int64_t rows = call.shape(0)[0], vectors = call.shape(0)[1], pairs = call.shape(2)[0];
  auto starts = call.operand<int64_t>(3);
  int64_t classes = std::ssize(starts) - 1;
  std::span<double> decisions = call.result<double>(0, {rows, pairs});
  std::span<int64_t> winners = call.result<int64_t>(1, {rows});
  forEachTask<int64_t>(
      call, rows, classes * vectors, classes, [&](int64_t row, std::span<int64_t> wins) {
        const double *kernels = call.operand<double>(0).data() + row * vectors;
        auto weigh = [&](int64_t own, int64_t other) {
          const double *weights =
              call.operand<double>(1).data() + (other - (other > own)) * vectors;
          return std::inner_product(kernels + starts[own], kernels + starts[own + 1],
                                    weights + starts[own], 0.0);
        };
        std::ranges::fill(wins, 0);
        for (int64_t i = 0, pair = 0; i < classes; ++i) {
          for (int64_t j = i + 1; j < classes; ++j, ++pair) {
            double decision = weigh(i, j) + weigh(j, i) + call.operand<double>(2)[pair];
            decisions[row * pairs + pair] = decision;
            ++wins[decision > 0 ? i : j];
          }
        }
        winners[row] = std::ranges::max_element(wins) - wins.begin();
      });
}

/// The second method of Wu, Lin and Weng (2004): the `p` that adds up to 1 and minimises p'Qp. It
/// stops where LIBSVM does, whose results the models were made with.
static void couple(std::span<const double> q, std::span<double> p, std::span<double> slopes) {
  int64_t classes = std::ssize(p);
  double uniform = 1 / static_cast<double>(classes);
  std::ranges::fill(p, uniform);
  for (int64_t round = 0; round < std::max<int64_t>(100, classes); ++round) {
    for (int64_t i = 0; i < classes; ++i)
      slopes[i] = std::inner_product(p.begin(), p.end(), &q[i * classes], 0.0);
    double level = std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0);
    if (std::ranges::all_of(
            slopes, [&](double slope) { return std::abs(slope - level) < 0.005 * uniform; }))
      return;
    for (int64_t i = 0; i < classes; ++i) {
      double step = (level - slopes[i]) / q[i * classes + i];
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) {
        p[j] /= 1 + step;
        slopes[j] = (slopes[j] + step * q[i * classes + j]) / (1 + step);
      }
      level = std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0);
    }
  }
}

/// float64 chance[rows, pairs] of each pair's first class [classes] -> float64[rows, classes]
GLASSINE_ROUTINE(svm_couple) {
  int64_t rows = call.shape(0)[0], pairs = call.shape(0)[1], classes = call.integers[0];
  int64_t square = classes * classes;
  std::span<double> result = call.result<double>(0, {rows, classes});
  forEachTask<double>(call, rows, 16 * square, square + classes,
                      [&](int64_t row, std::span<double> room) {
                        std::span<double> q = room.first(square);
                        std::ranges::fill(q, 0);
                        const double *chance = call.operand<double>(0).data() + row * pairs;
                        for (int64_t i = 0; i < classes; ++i) {
                          for (int64_t j = i + 1; j < classes; ++j) {
                            double first = *chance++, second = 1 - first;
                            q[i * classes + i] += second * second;
                            q[j * classes + j] += first * first;
                            q[i * classes + j] = q[j * classes + i] = -first * second;
                          }
                        }
                        couple(q, result.subspan(row * classes, classes), room.last(classes));
                      });
}
