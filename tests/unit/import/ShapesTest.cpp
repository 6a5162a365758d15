#include "Harness.h"

#include "import/Limits.h"

namespace glassine {
namespace {

//===--- Symbolic shapes --------------------------------------------------------------------===//

TEST(Shapes, ShapeArithmeticLeavesNoWork) {
  Imported model(
      R"((float[batch, seq, 6] x) => (y) <int64[2] front = {0, 1}, int64[2] heads = {2, -1}> {
    shape = Shape(x)
    outer = Gather(shape, front)
    wanted = Concat<axis = 0>(outer, heads)
    y = Reshape(x, wanted)
  })");
  EXPECT_EQ(model.typeOf("y"), "float32[batch, seq, 2, 3]");
  EXPECT_TRUE(model["wanted"].getDefiningOp<DimsOp>());
  for (StringRef op : {"gl.gather", "gl.concat", "gl.guard", "gl.read_dim"})
    EXPECT_EQ(model.count(op), 0) << op.str();
}

TEST(Shapes, PyTorchsExpandFoldsByRanges) {
  Imported model(R"((float[n] x, float[1, 3] row) => (y) <int64[1] keep = {-1}, int64 one = {1}> {
    n = Shape(x)
    wanted = Concat<axis = 0>(n, keep)
    isKept = Equal(wanted, keep)
    shape = Where(isKept, one, wanted)
    y = Expand(row, shape)
  })");
  EXPECT_EQ(model.typeOf("y"), "float32[n, 3]");
  EXPECT_EQ(model.count("gl.guard"), 0);
}

TEST(Shapes, StridedLayersStayFlat) {
  Imported model(R"((float[1, 1, h] x) => (y) {
    half = MaxPool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">(x)
    y = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(half)
  })");
  EXPECT_EQ(model.typeOf("y"), "float32[1, 1, floordiv(h + 3, 4)]");
  EXPECT_EQ(model.run(counting({1, 1, 6})), "float32[1, 1, 2] 5 6");
}

TEST(Shapes, FloatArithmeticMakesOneSymbolAndKeepsTheOtherDims) {
  Imported model(R"((float[n] x) => (y, z) <float scale = {0.5}, int64[1] two = {2}> {
    n = Shape(x)
    real = Cast<to = 1>(n)
    scaled = Mul(real, scale)
    half = Cast<to = 7>(scaled)
    wide = Concat<axis = 0>(two, half)
    tall = Concat<axis = 0>(half, two)
    y = ConstantOfShape(wide)
    z = ConstantOfShape(tall)
  })");
  EXPECT_EQ(model.count("gl.read_dim"), 1);
  EXPECT_TRUE(shapeOf(model["y"])[0] == 2 && shapeOf(model["y"])[1] == shapeOf(model["z"])[0]);
  EXPECT_EQ(model.run(counting(3)), "float32[2, 1] 0 0");
}

TEST(Shapes, DimsStayShortAlongAChain) {
  std::string graph = "(float[n] x0) => (x200) <int64[1] a = {1}, int64[1] b = {-1}> {";
  for (int i = 0; i < 200; ++i)
    graph += format("c{0} = Concat<axis = 0>(x{0}, x0) x{1} = Slice(c{0}, a, b)\n", i, i + 1);
  Imported model(graph + "}");
  EXPECT_LE(shapeOf(model["x200"])[0].complexity(), limits::maxDimComplexity);
  EXPECT_THAT(model.run(counting(3)), HasSubstr("float32[203]"));
}

TEST(Shapes, OperandsMayComeFromData) {
  Imported reshape("(float[2, 3] x, int64[3] shape) => (y) { y = Reshape(x, shape) }");
  EXPECT_THAT(reshape.run({counting({2, 3}), integers({0, -1, 1})}), HasSubstr("[2, 3, 1]"));
  EXPECT_THAT([&] { reshape.run({counting({2, 3}), integers({4, -1, 1})}); },
              failsWith<GuardError>("another number of elements"));
  EXPECT_THAT([&] { reshape.run({counting({2, 3}), integers({-2, -3, 1})}); },
              failsWith<GuardError>("below -1"));

  Imported slice("(float[n] x, int64[1] from, int64[1] to) => (y) { y = Slice(x, from, to) }");
  EXPECT_EQ(slice.run({counting(4), integers({-3}), integers({INT64_MAX})}), "float32[3] 2 3 4");
  EXPECT_EQ(slice.run({counting(4), integers({INT64_MIN}), integers({-3})}), "float32[1] 1");
  EXPECT_EQ(slice.run({counting(4), integers({3}), integers({1})}), "float32[0]");
}

//===--- Guards and variants ----------------------------------------------------------------===//

constexpr StringRef twoVectors = "(float[m] a, float[n] b) => (y) { t = Add(a, b) y = Mul(t, b) }";

TEST(Variants, DimsThatMustAgreeAreGuardedOnce) {
  Imported model(twoVectors);
  EXPECT_EQ(model.count("gl.guard"), 1);
  EXPECT_EQ(model.run({counting(2), counting(2)}), "float32[2] 2 8");
  EXPECT_THAT([&] { model.run({counting(1), counting(2)}); },
              failsWith<GuardError>("node 'Add_0' (Add): dimensions m and n do not broadcast\n"
                                    "  it needs m == n, but they are 1 and 2"));
}

TEST(Variants, OneServesEveryLengthThatBroadcastsFromOne) {
  Imported model(twoVectors, {.witness = {{{"a", {1}}, {"b", {2}}}}});
  EXPECT_EQ(model.run({counting(1), counting(3)}), "float32[3] 2 6 12");
  EXPECT_EQ(model.run({counting(1), counting(1)}), "float32[1] 2");
}

TEST(Variants, AnInvalidWitnessIsTheInputsFault) {
  EXPECT_THAT([] { Imported(twoVectors, {.witness = {{{"a", {3}}, {"b", {2}}}}}); },
              failsWith<InputError>("but they are 3 and 2"));
  EXPECT_THAT([] { Imported(twoVectors, {.witness = {{{"a", {3, 1}}, {"b", {3}}}}}); },
              failsWith<InputError>("input 'a' is float32[3, 1], but the model wants float32[m]"));
}

TEST(Variants, DimsOfOneNameMayDiffer) {
  constexpr StringRef graph = "(float[n] a, float[n] b) => (y) { y = Concat<axis = 0>(a, b) }";
  EXPECT_THAT([&] { Imported(graph).run({counting(1), counting(2)}); },
              failsWith<GuardError>("the dimension 'n' is 1 at axis 0 of input 'a', but 2"));
  Imported variant(graph, {.witness = {{{"a", {1}}, {"b", {2}}}}});
  EXPECT_EQ(variant.run({counting(2), counting(1)}), "float32[3] 1 2 1");
}

TEST(Variants, AZeroInReshapeCopies) {
  constexpr StringRef graph =
      "(float[3] x, float[n] like) => (y) { s = Shape(like) y = Reshape(x, s) }";
  EXPECT_THROW(Imported(graph).run({counting(3), counting(int64_t{0})}), GuardError);
  Imported variant(graph, {.witness = {{{"x", {3}}, {"like", {0}}}}});
  EXPECT_EQ(variant.run({counting(3), counting(int64_t{0})}), "float32[3] 1 2 3");
}

TEST(Variants, ASizeFromDataMayBroadcastEitherWay) {
  constexpr StringRef graph =
      "(float[n] x, int64[1] size) => (y) { z = ConstantOfShape(size) y = Add(x, z) }";
  EXPECT_THROW(Imported(graph).run({counting(2), integers({1})}), GuardError);
  Imported variant(graph, {.witness = {{{"x", {2}}, {"size", {1}}}}});
  EXPECT_EQ(variant.run({counting(2), integers({1})}), "float32[2] 1 2");
  EXPECT_EQ(variant.run({counting(1), integers({3})}), "float32[3] 1 1 1");
  EXPECT_THROW(variant.run({counting(2), integers({3})}), GuardError);
}

/// As PyTorch exports `x.squeeze(0)`, followed by `rest`.
std::string squeezeIfOne(StringRef rest) {
  return R"((float[n, 2] x) => (y) <int64[1] zero = {0}, int64[1] one = {1}> {
    n = Shape<end = 1>(x)
    isOne = Equal(n, one)
    s = If(isOne) <then_branch = a () => (t) { t = Squeeze(x, zero) },
                   else_branch = b () => (t) { t = Identity(x) }>
  )" + rest.str() +
         "}";
}

TEST(Variants, BranchesOfDifferentRankMakeTwo) {
  std::string graph = squeezeIfOne("y = Neg(s)");
  EXPECT_EQ(Imported(graph).run(counting({1, 2})), "float32[2] -1 -2");
  Imported variant(graph, {.witness = {{{"x", {5, 2}}}}});
  EXPECT_EQ(variant.run(counting({2, 2})), "float32[2, 2] -1 -2 -3 -4");
  EXPECT_THROW(variant.run(counting({1, 2})), GuardError);
}

TEST(Variants, AWrongGuessDoesNotCondemnTheModel) {
  std::string graph = squeezeIfOne("y = Transpose<perm = [1, 0]>(s)");
  EXPECT_THROW(Imported{graph}, NeedsInputs);
  EXPECT_EQ(Imported(graph, {.witness = {{{"x", {5, 2}}}}}).typeOf("y"), "float32[2, n]");
}

TEST(Variants, AxesFromAnInputNeedItsValue) {
  constexpr StringRef graph =
      "(float[2, 2] x, int64[1] k) => (y) { axes = Neg(k) y = ReduceSum<keepdims = 0>(x, axes) }";
  EXPECT_THAT([&] { Imported{graph}; },
              testing::Throws<NeedsInputs>(testing::Field(&NeedsInputs::values, ElementsAre("k"))));
  EXPECT_EQ(Imported(graph, {.bound = {{"k", integers({1})}}}).run(counting({2, 2})),
            "float32[2] 3 7");
}

TEST(Variants, AnUndeclaredRankNeedsAShape) {
  constexpr StringRef graph = "(float[] x) => (y) { y = Neg(x) }";
  EXPECT_THROW(Imported{graph}, NeedsInputs);
  EXPECT_EQ(Imported(graph, {.witness = {{{"x", {4, 5}}}}}).typeOf("y"), "float32[x_0, x_1]");
  EXPECT_EQ(Imported(graph, {.shapes = {{"x", {4}}}}).typeOf("y"), "float32[4]");
}

} // namespace
} // namespace glassine
