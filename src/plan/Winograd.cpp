#include "plan/Winograd.h"

#include "interp/ConstantReader.h"

namespace glassine {

constexpr int64_t windowSize = 3;

/// The coefficients of the product of `x - root`, in ascending order of power.
static std::vector<double> polynomialWith(ArrayRef<double> roots, size_t length) {
  std::vector<double> coefficients(length);
  coefficients[0] = 1;
  for (double root : roots)
    for (size_t power = length; power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  return coefficients;
}

/// It multiplies two polynomials by evaluating them at some points and at infinity.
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

bool suitsWinograd(ConvOp conv) {
  WindowAttr window = conv.getWindow();
  return dtypeOf(conv) == DType::F32 && conv.getGroups() == 1 &&
         window.getSize() == ArrayRef<int64_t>{windowSize, windowSize} &&
         window.getStrides() == ArrayRef<int64_t>{1, 1} &&
         window.getDilations() == ArrayRef<int64_t>{1, 1} &&
         constantValues(shapeOf(conv.getWeights()));
}

int64_t winogradGrowth(ConvOp conv, int64_t outputs) {
  int64_t side = outputs + windowSize - 1;
  return *product(shapeOf(conv.getWeights()).take_front(2)).constant() *
         (side * side - windowSize * windowSize) * byteWidth(DType::F32);
}

int64_t chooseWinograd(ConvOp conv, const Target &target, int64_t spareBytes) {
  // A side that only the run knows is taken to be this long, and the batch to be 1.
  constexpr int64_t usualSide = 56;
  // What one core reads from memory in a cycle, and the operations that transform one number.
  constexpr double bytesPerCycle = 6, transformOperations = 12;
  auto sizeOf = [](const Dim &dim, int64_t usual) {
    return static_cast<double>(dim.constant().value_or(usual));
  };
  ArrayRef<Dim> result = shapeOf(conv);
  double images = sizeOf(result[0], 1), height = sizeOf(result[2], usualSide),
         width = sizeOf(result[3], usualSide);
  double inputs = sizeOf(shapeOf(conv.getWeights())[1], 0), outputs = sizeOf(result[1], 0);
  double perCycle = 2.0 * static_cast<double>(target.lanes(DType::F32));

  // It must win clearly, since it also rounds more.
  double fewest =
      0.8 * images * height * width * windowSize * windowSize * inputs * outputs / perCycle;
  int64_t best = 0;
  for (int64_t m : {2, 4}) {
    auto side = static_cast<double>(m);
    double tiles = images * std::ceil(height / side) * std::ceil(width / side),
           planes = (side + 2) * (side + 2);
    double arithmetic =
        planes * tiles * (inputs * outputs + transformOperations * (inputs + outputs)) / perCycle;
    double cycles = std::max(arithmetic, planes * inputs * outputs * sizeof(float) / bytesPerCycle);
    if (cycles < fewest && inputs >= perCycle && outputs >= perCycle &&
        winogradGrowth(conv, m) <= spareBytes)
      std::tie(fewest, best) = std::pair(cycles, m);
  }
  return best;
}

Constant packWinogradPanels(const Constant &weights, const Winograd &method, int64_t width,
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

} // namespace glassine
