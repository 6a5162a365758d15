#include "ir/ops/GraphBuilder.h"
#include "support/Error.h"

#include "mlir/AsmParser/AsmParser.h"

#include <gtest/gtest.h>

#include <random>

namespace glassine {
namespace {

//===--- Strides ----------------------------------------------------------------------------===//

/// The offset of each element, in row-major order.
std::vector<int64_t> offsetsOf(ArrayRef<Dim> shape, ArrayRef<Dim> strides) {
  std::vector<int64_t> offsets{0};
  for (auto [extent, stride] : llvm::zip(shape, strides)) {
    std::vector<int64_t> finer;
    for (int64_t offset : offsets)
      for (int64_t index = 0; index < extent.constantTerm(); ++index)
        finer.push_back(offset + index * stride.constantTerm());
    offsets = finer;
  }
  return offsets;
}

/// The only strides that could give those offsets.
Shape stridesFrom(ArrayRef<int64_t> offsets, ArrayRef<Dim> shape) {
  Shape strides;
  for (auto [extent, dense] : llvm::zip(shape, denseStrides(shape)))
    strides.push_back(extent == 1 ? 0 : offsets[dense.constantTerm()]);
  return strides;
}

TEST(ReshapedStrides, AreFoundExactlyWhereTheyExist) {
  std::mt19937 random(1);
  auto distribute = [&](ArrayRef<int64_t> factors) {
    Shape shape(1 + random() % 4, Dim(1));
    for (int64_t factor : factors)
      shape[random() % shape.size()] *= factor;
    return shape;
  };
  int views = 0, copies = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Shape shape = distribute({2, 2, 3, 3}), target = distribute({2, 2, 3, 3});
    Axes order = axisRange(0, std::ssize(shape));
    std::shuffle(order.begin(), order.end(), random);
    Shape strides = denseStrides(shape, order);
    for (Dim &stride : strides)
      stride *= std::array{1, 1, 1, 1, 0, -1, 2}[random() % 7];

    std::vector<int64_t> offsets = offsetsOf(shape, strides);
    if (std::optional<Shape> found = reshapedStrides(shape, strides, target)) {
      ++views;
      ASSERT_EQ(offsetsOf(target, *found), offsets) << trial;
    } else {
      ++copies;
      ASSERT_NE(offsetsOf(target, stridesFrom(offsets, target)), offsets) << trial;
    }
  }
  EXPECT_GT(views, 500);
  EXPECT_GT(copies, 500);
}

TEST(ReshapedStrides, SplitAndMergeSymbolicAxes) {
  Dim batch = Dim::symbol("batch"), seq = Dim::symbol("seq");
  Shape hidden{batch, seq, 384}, heads{batch, seq, 12, 32};
  EXPECT_TRUE(reshapedStrides(hidden, denseStrides(hidden), heads) == denseStrides(heads));
  EXPECT_FALSE(reshapedStrides(heads, denseStrides(heads, {0, 2, 1, 3}), hidden));
}

//===--- Attributes -------------------------------------------------------------------------===//

class Attributes : public testing::Test {
protected:
  Attributes() { context.loadDialect<GlDialect>(); }

  void expectRoundTrip(Attribute attribute) {
    std::string text = format("{0}", attribute);
    EXPECT_TRUE(mlir::parseAttribute(text, &context) == attribute) << text;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(Attributes, OriginsStaySmallAlongAChain) {
  constexpr int length = 5000;
  Location origin = mergeNodes(&context, {});
  for (int position = 0; position < length; ++position) {
    Location next = originOf(NodeAttr::get(&context, position, "Relu", "relu", "", ""));
    origin = withName(withNamesOf(mergeNodes(&context, {origin, next}), origin),
                      std::to_string(position));
    ASSERT_LT(cast<OriginAttr>(origin).getNodes().size(), 64U);
    ASSERT_LT(cast<OriginAttr>(origin).getTensors().size(), 64U);
  }
  SmallVector<NodeAttr> nodes = nodesOf(origin);
  ASSERT_EQ(std::ssize(nodes), length);
  EXPECT_EQ(nodes.back().getPosition(), length - 1);
  EXPECT_EQ(blamedNode(origin).getPosition(), 0);
  EXPECT_EQ(std::ssize(namesOf(origin)), length);
}

TEST_F(Attributes, NodesKeepAnyText) {
  expectRoundTrip(NodeAttr::get(&context, 3, "Conv", "a \"b\"\\\n>é", "m.0", "C:\\x.py:12"));
  expectRoundTrip(NodeAttr::get(&context, 0, "Add", "", "", "x.py:1"));
}

TEST_F(Attributes, InlineConstantsKeepEveryBit) {
  std::mt19937 random(2);
  for (DType dtype : {DType::F16, DType::BF16, DType::F32, DType::F64, DType::I8, DType::U8,
                      DType::I32, DType::U32, DType::I64, DType::U64}) {
    for (int trial = 0; trial < 20; ++trial) {
      std::string bytes(64 * byteWidth(dtype), 0);
      for (char &byte : bytes)
        byte =
            static_cast<char>(std::array<size_t, 5>{0, 0x7F, 0x80, 0xFF, random()}[random() % 5]);
      expectRoundTrip(InlineAttr::get(&context, dtype, bytes));
    }
  }
}

TEST_F(Attributes, RecipesParseBack) {
  Constant weights = Constant::stored(&context, "w\"", DType::F32, {10, 20}, "/a \"b\".onnx", 7);
  Constant half = Constant::of(&context, Tensor::scalar(DType::F32, 0.5));
  Constant scaled = Constant::map(ScalarFn::Mul, DType::F32, {weights, half});
  expectRoundTrip(Constant::concat({scaled, weights.slice({9, 0}, {-1, 2}, {10, 5})}, 1).recipe());
}

//===--- Minifloat --------------------------------------------------------------------------===//

template <typename T>
void compareWithAPFloat(const llvm::fltSemantics &semantics) {
  auto expectRounded = [&](double value) {
    llvm::APFloat expected(value);
    bool inexact = false;
    expected.convert(semantics, llvm::APFloat::rmNearestTiesToEven, &inexact);
    ASSERT_EQ(std::bit_cast<uint16_t>(T(value)), expected.bitcastToAPInt().getZExtValue()) << value;
  };
  double previous = 0;
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    float expected = llvm::APFloat(semantics, llvm::APInt(16, bits)).convertToFloat();
    auto actual = static_cast<float>(std::bit_cast<T>(static_cast<uint16_t>(bits)));
    if (std::isnan(expected)) {
      ASSERT_TRUE(std::isnan(actual) && std::isnan(static_cast<float>(T(actual))));
      continue;
    }
    ASSERT_EQ(std::bit_cast<uint32_t>(actual), std::bit_cast<uint32_t>(expected));
    // Ties, and the doubles beside them, are where rounding twice would show.
    double tie = actual + (actual - previous) / 2;
    if (!std::isnan(tie))
      for (double value : {tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie)})
        expectRounded(value);
    expectRounded(actual);
    previous = actual;
  }
}

TEST(Minifloat, Float16AgreesWithAPFloat) {
  compareWithAPFloat<Float16>(llvm::APFloat::IEEEhalf());
}

TEST(Minifloat, BFloat16AgreesWithAPFloat) {
  compareWithAPFloat<BFloat16>(llvm::APFloat::BFloat());
}

} // namespace
} // namespace glassine
