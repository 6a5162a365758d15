#include "ir/Dialect.h"
#include "support/Error.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <random>

namespace glassine {
namespace {

const Dim a = Dim::symbol("a"), b = Dim::symbol("b", {1, 4}), c = Dim::symbol("c", Range::any());

struct Point {
  int64_t a, b, c;
};

const std::vector<Point> points = [] {
  std::vector<Point> all;
  for (int64_t x : {0, 1, 2, 3, 7, 30})
    for (int64_t y : {1, 2, 4})
      for (int64_t z : {-9, -1, 0, 1, 5})
        all.push_back({x, y, z});
  return all;
}();

/// A dim, and its value at each of `points` by plain arithmetic.
struct Sample {
  Dim dim;
  std::vector<int64_t> values;
};

Sample randomSample(std::mt19937 &random, int depth) {
  Sample result;
  if (depth == 0 || random() % 5 == 0) {
    size_t leaf = random() % 5;
    int64_t constant = static_cast<int64_t>(random() % 13) - 4;
    result.dim = std::array<Dim, 5>{a, b, c, a, constant}[leaf];
    for (Point point : points)
      result.values.push_back(std::array{point.a, point.b, point.c, point.a, constant}[leaf]);
    return result;
  }
  Sample x = randomSample(random, depth - 1), y = randomSample(random, depth - 1);
  size_t kind = random() % 8;
  // Division by zero is unspecified, and division by a constant has the most rules.
  if (kind >= 5 && (llvm::is_contained(y.values, 0) || random() % 2)) {
    int64_t divisor = std::array{2, 3, 4, 6, -2}[random() % 5];
    y = {divisor, std::vector(points.size(), divisor)};
  }
  auto combine = [&](const Dim &dim, auto plain) {
    result.dim = dim;
    for (auto [left, right] : llvm::zip(x.values, y.values))
      result.values.push_back(plain(left, right));
    return result;
  };
  auto divide = [](int64_t l, int64_t r) { return llvm::divideFloorSigned(l, r); };
  switch (kind) {
  case 0:
    return combine(x.dim + y.dim, std::plus());
  case 1:
    return combine(x.dim - y.dim, std::minus());
  case 2:
    return combine(x.dim * y.dim, std::multiplies());
  case 3:
    return combine(min(x.dim, y.dim), std::ranges::min);
  case 4:
    return combine(max(x.dim, y.dim), std::ranges::max);
  case 5:
    return combine(floorMod(x.dim, y.dim),
                   [&](int64_t l, int64_t r) { return l - divide(l, r) * r; });
  default:
    return combine(floorDiv(x.dim, y.dim), divide);
  }
}

int64_t valueAt(const Dim &dim, Point point) {
  return *dim.substitute([&](const Dim &symbol) {
               return symbol == a ? point.a : symbol == b ? point.b : point.c;
             })
              .constant();
}

TEST(Dim, SimplifyingKeepsValuesWithinTheirRange) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    auto [dim, values] = randomSample(random, 3);
    for (auto [point, value] : llvm::zip(points, values)) {
      ASSERT_EQ(valueAt(dim, point), value) << dim.str();
      ASSERT_LE(dim.range().low, value) << dim.str();
      ASSERT_GE(dim.range().high, value) << dim.str();
    }
  }
}

TEST(Dim, ProofsAndExactQuotientsAreSound) {
  std::mt19937 random(2);
  int proofs = 0, quotients = 0;
  for (int trial = 0; trial < 10000; ++trial) {
    Sample x = randomSample(random, 3), y = randomSample(random, 2);
    if (provablyAtMost(x.dim, y.dim)) {
      ++proofs;
      ASSERT_TRUE(llvm::equal(x.values, y.values, std::less_equal()))
          << x.dim.str() << " <= " << y.dim.str();
    }
    if (std::optional<Dim> quotient = divideExactly(x.dim, y.dim)) {
      ++quotients;
      ASSERT_TRUE(*quotient * y.dim == x.dim) << x.dim.str() << " / " << y.dim.str();
    }
  }
  EXPECT_GT(proofs, 500);
  EXPECT_GT(quotients, 500);
}

TEST(Dim, ParsesBackFromText) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<GlDialect>();
  std::mt19937 random(3);
  Shape dims{Dim::symbol("x"),     Dim::symbol("f32"),      Dim::symbol("min"), Dim::symbol(""),
             Dim::symbol("2 * n"), Dim::symbol("\"\\\n>é"), INT64_MIN,          INT64_MAX,
             a + INT64_MIN};
  for (int trial = 0; trial < 2000; ++trial)
    dims.push_back(randomSample(random, 3).dim);
  for (const Dim &dim : dims) {
    mlir::Type type = TensorType::get(&context, {dim, dim}, DType::F32);
    std::string text = format("{0}", type);
    ASSERT_TRUE(mlir::parseType(text, &context) == type) << text;
  }
}

TEST(Dim, FindsTheIdentitiesThatModelsNeed) {
  EXPECT_EQ(floorDiv(a * b * 384, a * 12).str(), (32 * b).str());
  EXPECT_EQ(ceilDiv(ceilDiv(a, 2), 2).str(), ceilDiv(a, 4).str());
  EXPECT_EQ(min(min(a, 512), a).str(), "min(a, 512)");
  EXPECT_TRUE(provablyAtMost(floorDiv(a, 2), a));
  EXPECT_FALSE(provablyAtMost(a, 512));
}

TEST(Dim, OverflowIsAnError) {
  EXPECT_THROW(Dim(INT64_MAX) + 1, ModelError);
  EXPECT_THROW(a * INT64_MAX * 2, ModelError);
}

} // namespace
} // namespace glassine
