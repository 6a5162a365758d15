#include "interp/ConstantReader.h"
#include "interp/Elementwise.h"
#include "interp/Movement.h"
#include "ir/ShapeRules.h"
#include "support/Error.h"

#include <gtest/gtest.h>

#include <random>

namespace glassine {
namespace {

class ConstantReader : public testing::Test {
protected:
  ConstantReader() { context.loadDialect<GlDialect>(); }

  /// The same elements, lazily and as the interpreter computes them.
  struct Pair {
    Constant lazy;
    Tensor eager;
  };

  int64_t below(int64_t limit) { return static_cast<int64_t>(random() % limit); }

  Pair leaf(ArrayRef<int64_t> shape) {
    Tensor tensor(DType::I32, shape);
    for (int32_t &element : tensor.values<int32_t>())
      element = static_cast<int32_t>(random());
    return {Constant::of(&context, tensor), tensor};
  }

  /// One random operation on `x`.
  Pair extend(const Pair &x) {
    Extents shape(x.eager.shape());
    int64_t axis = below(x.eager.rank());
    Axes order = axisRange(0, x.eager.rank());
    std::shuffle(order.begin(), order.end(), random);
    switch (below(6)) {
    case 0:
      return {x.lazy.transpose(order), transpose(x.eager, order)};
    case 1:
      shape = permute<int64_t>(shape, order);
      return {x.lazy.reshape(shape), x.eager.reshaped(shape)};
    case 2: {
      Extents starts(shape.size(), 0), steps(shape.size(), 1);
      starts[axis] = below(shape[axis]);
      steps[axis] = std::array{-2, -1, 1, 3}[below(4)];
      int64_t room = steps[axis] > 0 ? shape[axis] - 1 - starts[axis] : starts[axis];
      shape[axis] = room / std::abs(steps[axis]) + 1;
      return {x.lazy.slice(starts, steps, shape), slice(x.eager, starts, steps, shape)};
    }
    case 3:
      shape.insert(shape.begin(), 1 + below(3));
      return {x.lazy.broadcast(shape), broadcast(x.eager, shape)};
    case 4: {
      shape[axis] = below(4);
      Pair y = leaf(shape);
      shape[axis] += 2 * x.eager.shape()[axis];
      return {Constant::concat({x.lazy, y.lazy, x.lazy}, axis),
              concat({x.eager, y.eager, x.eager}, axis, shape)};
    }
    default:
      shape[axis] = 1;
      Pair y = leaf(shape);
      return {
          Constant::map(ScalarFn::Sub, DType::I32, {x.lazy, y.lazy}),
          mapElements(ScalarFn::Sub, DType::I32, {x.eager, broadcast(y.eager, x.eager.shape())})};
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::mt19937 random{1};
};

TEST_F(ConstantReader, AgreesWithTheInterpreter) {
  for (int trial = 0; trial < 400; ++trial) {
    // Some are long enough to take several chunks, and too long to cache.
    Pair x = leaf({1 + below(7), 1 + below(7), 1 + below(trial % 20 ? 7 : 5000)});
    for (int step = 0; step < 7; ++step) {
      x = extend(x);
      Tensor actual = evaluate(x.lazy);
      ASSERT_EQ(actual.describeType(), x.eager.describeType());
      ASSERT_TRUE(actual.bytes() == x.eager.bytes()) << "trial " << trial << ", step " << step;
    }
  }
}

TEST_F(ConstantReader, StreamsWhatWouldNotFitInMemory) {
  Constant one = Constant::of(&context, Tensor::scalar(DType::F32, 1));
  Constant huge = Constant::map(ScalarFn::Neg, DType::F32, one.broadcast({1 << 20, 1 << 20}));
  struct Enough {};
  auto checkFirstChunk = [](StringRef bytes) {
    EXPECT_LE(bytes.size(), size_t{1} << 20);
    EXPECT_EQ(bytes.take_back(4), Tensor::scalar(DType::F32, -1).bytes());
    throw Enough();
  };
  EXPECT_THROW(streamRecipe(huge.recipe(), checkFirstChunk), Enough);
}

TEST_F(ConstantReader, ReadsUnalignedBytesAndAnyTrue) {
  Tensor numbers = leaf(100).eager;
  std::string bytes = "\x02" + numbers.bytes().str();
  storeOf(&context).add("file", bytes, nullptr);
  EXPECT_EQ(evaluate(Constant::stored(&context, "", DType::I32, 100, "file", 1)).bytes(),
            numbers.bytes());
  EXPECT_EQ(evaluate(Constant::stored(&context, "", DType::Bool, 100, "file", 0)).bytes()[0], 1);
}

TEST_F(ConstantReader, RefusesToReadOutsideASource) {
  storeOf(&context).add("file", "short", nullptr);
  EXPECT_THROW(evaluate(Constant::stored(&context, "w", DType::I32, 100, "file", 0)), Error);
  Attribute view = StridedAttr::get(&context, leaf(4).lazy.recipe(), 1, {2}, {3});
  EXPECT_THROW(evaluate(Constant(view, 2)), Error);
}

} // namespace
} // namespace glassine
