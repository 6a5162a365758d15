#include "../GraphTest.h"

#include "interp/Interpreter.h"
#include "passes/Passes.h"

#include <random>

namespace glassine {
namespace {

using enum ScalarFn;

class Rewrites : public GraphTest {
protected:
  /// Runs a pass, and expects the interpreter to give the same bits afterwards.
  void apply(void (*pass)(mlir::ModuleOp, const Decisions &), mlir::ValueRange outputs,
             std::set<Rewrite> disabled = {}) {
    returns(outputs);
    std::mt19937 random(3);
    std::vector<Tensor> inputs;
    for (Value argument : graph.getBody()->getArguments()) {
      inputs.emplace_back(DType::F32, *constantValues(shapeOf(argument)));
      for (float &element : inputs.back().values<float>())
        element = std::normal_distribution<float>()(random);
    }
    std::vector<Tensor> expected = interpret(graph, inputs);
    pass(*module, Decisions(std::move(disabled)));
    ASSERT_TRUE(isValid());
    for (auto [after, before] : llvm::zip_equal(interpret(graph, inputs), expected))
      EXPECT_EQ(after.bytes(), before.bytes());
  }

  template <typename Op>
  size_t count() {
    return opsIn<Op>(graph).size();
  }

  Value scores() { return emit.matMul(input({2, 5, 4}), input({2, 4, 7})); }
  Value mix(Value weights) { return emit.matMul(weights, input({2, 7, 3})); }
};

TEST_F(Rewrites, AnAttentionTakesTheElementwiseOpsOnBothSides) {
  Value mask = input({5, 7}), cap = emit.scalar(DType::F32, 3);
  Value capped = emit.map(Mul, {emit.map(Tanh, emit.map(Div, {scores(), cap})), cap});
  apply(recognizeAttention,
        mix(emit.map(Mul, {emit.softmax(emit.map(Add, {capped, mask}), 2), mask})));
  ASSERT_EQ(count<AttentionOp>(), 1U);
  EXPECT_EQ(count<MatMulOp>() + count<SoftmaxOp>() + count<MapOp>(), 0U);
  AttentionOp attention = opsIn<AttentionOp>(graph)[0];
  EXPECT_EQ(attention.getExtras().size(), 2U);
  EXPECT_EQ(llvm::range_size(attention.getScore().getOps<MapOp>()), 4U);
  EXPECT_EQ(llvm::range_size(attention.getWeigh().getOps<MapOp>()), 1U);
}

TEST_F(Rewrites, OneAttentionMayFeedAnother) {
  Value first = mix(emit.softmax(scores(), 2));
  apply(recognizeAttention, mix(emit.softmax(emit.matMul(first, input({2, 3, 7})), 2)));
  EXPECT_EQ(count<AttentionOp>(), 2U);
}

TEST_F(Rewrites, AProductBelongsToOneAttention) {
  Value shared = emit.matMul(emit.softmax(scores(), 2), input({2, 7, 7}));
  apply(recognizeAttention, mix(emit.softmax(shared, 2)));
  EXPECT_EQ(count<AttentionOp>(), 1U);
}

TEST_F(Rewrites, WeightsThatAreAnOutputStay) {
  Value probabilities = emit.softmax(scores(), 2);
  apply(recognizeAttention, {mix(probabilities), probabilities});
  EXPECT_EQ(count<AttentionOp>(), 0U);
}

TEST_F(Rewrites, ASoftmaxOverQueriesIsNoAttention) {
  apply(recognizeAttention, mix(emit.softmax(scores(), 1)));
  EXPECT_EQ(count<AttentionOp>(), 0U);
}

TEST_F(Rewrites, ConstantValuesAreLeftToBePacked) {
  apply(recognizeAttention, emit.matMul(emit.softmax(scores(), 2), weights({7, 3})));
  EXPECT_EQ(count<AttentionOp>(), 0U);
}

TEST_F(Rewrites, AttentionCanBeDisabled) {
  apply(recognizeAttention, mix(emit.softmax(scores(), 2)), {Rewrite::FuseAttention});
  EXPECT_EQ(count<AttentionOp>(), 0U);
}

TEST_F(Rewrites, OnlyAnInputWithFewChannelsIsPadded) {
  Value stem = emit.conv(input({1, 3, 6, 6}), weights({16, 3, 3, 3}), window(3, 2), 1);
  apply(padInputs, emit.conv(stem, weights({4, 16, 3, 3}), window(3), 1));
  ASSERT_EQ(count<PadOp>(), 1U);
  EXPECT_TRUE(opsIn<PadOp>(graph)[0].getInput() == graph.getBody()->getArgument(0));
}

TEST_F(Rewrites, EqualOpsAreComputedOnce) {
  Value x = input({4});
  apply(eliminateCommonSubexpressions, emit.map(Sub, {emit.map(Exp, x), emit.map(Exp, x)}));
  EXPECT_EQ(count<MapOp>(), 2U);
}

TEST_F(Rewrites, InverseTransposesCancel) {
  apply(simplify, emit.transpose(emit.transpose(input({2, 3, 4}), {1, 2, 0}), {2, 0, 1}));
  EXPECT_EQ(count<TransposeOp>(), 0U);
}

TEST_F(Rewrites, OnlyTheSlicedRowOfAProductIsComputed) {
  Value product = emit.matMul(input({6, 4}), weights({4, 3}));
  apply(sliceEarly, emit.slice(product, {5, 0}, {1, 1}, {1, 3}));
  EXPECT_EQ(shapeOf(opsIn<MatMulOp>(graph)[0])[0], 1);
}

} // namespace
} // namespace glassine
