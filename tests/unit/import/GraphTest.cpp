#include "Harness.h"

#include "interp/Interpreter.h"

namespace glassine {
namespace {

//===--- Names and origins ------------------------------------------------------------------===//

TEST(Graph, NodesAreSortedAndKeepTheirPlaceInTheFileAsAName) {
  Imported model("(float[2] x) => (y) { y = Add(t, t) t = Neg(x) }");
  EXPECT_EQ(model.run(counting(2)), "float32[2] -2 -4");
  NodeAttr node = blamedNode(model["t"].getLoc());
  EXPECT_EQ(node.getName(), "Neg_1");
  EXPECT_EQ(node.getPosition(), 0);
}

TEST(Graph, AnIdentityAddsANameAndItsNode) {
  Imported model("(float[2] x) => (y) { same = Identity(x) t = Neg(same) y = Identity(t) }");
  EXPECT_TRUE(model["same"] == model["x"] && model["y"] == model["t"]);
  EXPECT_EQ(nodesOf(model["y"].getLoc()).size(), 2U);
}

TEST(Graph, TheObserverSeesEveryNamedTensor) {
  Imported model("(float[2] x) => (y) <float w = {3}> { t = Mul(x, w) y = Relu(t) }");
  std::vector<std::string> seen;
  interpret(model.graph(), counting(2), {[&](Value value, const Tensor &tensor) {
              if (!nameOf(value).empty())
                seen.push_back(nameOf(value).str() + " " + show(tensor));
            }});
  EXPECT_THAT(seen, ElementsAre("x float32[2] 1 2", "w float32[] 3", "t float32[2] 3 6",
                                "y float32[2] 3 6"));
}

TEST(Graph, BranchesMayReuseNames) {
  Imported model(R"((float[1] x) => (z) <bool yes = {1}> {
    y = If(yes) <then_branch = a () => (t) { t = Neg(x) }, else_branch = b () => (x) {}>
    z = If(yes) <then_branch = a () => (t) { t = Add(y, y) }, else_branch = b () => (x) {}>
  })");
  EXPECT_EQ(model.run(counting(1)), "float32[1] -2");
  EXPECT_TRUE(model["t"] == model["y"] && model["If_1/t"] == model["z"]);
}

//===--- Options ----------------------------------------------------------------------------===//

TEST(Graph, AnOverridableInitializerIsAConstantUnlessKept) {
  Model model = modelOf("(float[n] x, float[1] w = {5}) => (y) { y = Add(x, w) }");
  EXPECT_EQ(Imported(model).run(counting(1)), "float32[1] 6");
  EXPECT_EQ(Imported(model, {.keptInputs = {"w"}}).run({counting(1), counting(1)}), "float32[1] 2");
  EXPECT_EQ(Imported(model, {.dims = {{"n", 7}}}).typeOf("y"), "float32[7]");
  EXPECT_THAT([&] { Imported(model, {.dims = {{"m", 7}}}); },
              failsWith<InputError>("no named dimension 'm'; it has 'n'"));
  EXPECT_THAT([&] { Imported(model, {.bound = {{"w", integers({1})}}}); },
              failsWith<InputError>("input 'w' is int64[1], but the model wants float32[1]"));
}

static std::vector<std::string> warningsOf(StringRef graph) {
  std::vector<std::string> warnings;
  Imported model(modelOf(graph), {},
                 {.warn = [&](const std::string &message) { warnings.push_back(message); }});
  return warnings;
}

TEST(Graph, AWronglyDeclaredOutputIsAWarning) {
  EXPECT_THAT(warningsOf("(float[2] x) => (float[3] y) { y = Neg(x) }"),
              ElementsAre(HasSubstr("the model declares 'y' as float32[3], but it is float32[2]")));
}

TEST(Graph, AnnotationsInsideTheModelAreIgnored) {
  EXPECT_THAT(warningsOf("(float[2] x, bool c) => (float[2] y) <int64[3, 4] t> { t = Neg(x) "
                         "y = If(c) <then_branch = a () => (float u) { u = Neg(t) }, "
                         "else_branch = b () => (float[7] v) { v = Abs(t) }> }"),
              ElementsAre());
}

//===--- Numbers ----------------------------------------------------------------------------===//

TEST(Graph, SeveralStepsOnHalfFloatsRoundOnce) {
  EXPECT_EQ(Imported("(float[1] one) => (y) <float big = {2048}> { a = Cast<to = 10>(big) "
                     "b = Cast<to = 10>(one) s = Sum(a, b, b) y = Cast<to = 7>(s) }")
                .run(counting(1)),
            "int64[1] 2050");
}

TEST(Graph, PaddingCropsBeforeItReflects) {
  EXPECT_EQ(Imported(R"((float[n] x) => (y) <int64[2] pads = {-1, 4}> {
    y = Pad<mode = "reflect">(x, pads)
  })")
                .run(counting(4)),
            "float32[7] 2 3 4 3 2 3 4");
}

TEST(Graph, OldOpsetsTakeAttributes) {
  Imported model(modelOf(R"((float[4] x) => (y) {
    part = Slice<starts = [1], ends = [100]>(x)
    padded = Pad<pads = [1, 0], value = 9.0>(part)
    clipped = Clip<min = 3.0, max = 8.0>(padded)
    y = Unsqueeze<axes = [0]>(clipped)
  })",
                         /*opset=*/7));
  EXPECT_EQ(model.run(counting(4)), "float32[1, 4] 8 3 3 4");
}

TEST(Graph, RunErrorsNameTheNodeAndTheElement) {
  Imported divide("(int64[2] a, int64[2] b) => (y) { [x] y = Div(a, b) }");
  EXPECT_THAT([&] { divide.run({integers({1, 2}), integers({1, 0})}); },
              failsWith<RunError>("node 'x' (Div): division by zero at element [1]"));
  Imported gather("(float[3] x, int64[2] i) => (y) { y = Gather(x, i) }");
  EXPECT_THAT([&] { gather.run({counting(3), integers({-3, 3})}); },
              failsWith<RunError>("index 3 is out of range for an axis of size 3 at element [1]"));
}

//===--- Refusals ---------------------------------------------------------------------------===//

TEST(Graph, InvalidModelsAreExplained) {
  const std::pair<StringRef, std::string> cases[] = {
      {"y = Add(x, t) t = Neg(y)", "the graph has a cycle"},
      {"y = Neg(x) y = Abs(x)", "node 'Abs_1' (Abs): the name 'y' is already taken"},
      {"y = Neg(t)", "node 'Neg_0' (Neg): the tensor 't' is undefined"},
      {"t = Neg(x)", "the tensor 'y' is undefined"},
      {"y = Add(x, i)", "element types differ: float32 and int64\n"
                        "  'x' is float32[2, 3], 'i' is int64[1]"},
      {"y = Shape(x)", "output 'y' is declared as float32[...], but is int64[2]"},
      {"y = Elu(i)", "its input X cannot be int64"},
      {"y = Add(x)", "it has 1 inputs, but needs at least 2"},
      {"y = Add(x, \"\")", "its input B is missing"},
      {"y = MatMul(x, x)", "node 'MatMul_0' (MatMul): inner dimensions differ"},
      {"y = Concat(x, x)", "the attribute 'axis' is missing"},
      {"y = Softmax<axis = 2>(x)", "axis 2 is out of range for rank 2"},
      {"y = Softmax<axis = 1.0>(x)", "the attribute 'axis' must be int, not float"},
      {"y = Softmax<axes = 1>(x)", "it has no attribute 'axes' in opset 21"},
      {"y = Gelu<approximate = \"fast\">(x)", "must be one of none, tanh"},
      {"y = Swish(x)", "there is no such op in opset 21"},
      {"y = Cast<to = 14>(x)", "the element type complex64 is not supported"},
      {"s = Constant<value_ints = [4611686018427387904, 4]>() y = ConstantOfShape(s)", "too large"},
      {"a = Foo(x) b = Foo(a) [last] y = my.Bar(b)",
       "2 unsupported ops\n  Foo, in node 'Foo_0' and 1 more\n  my.Bar, in node 'last'"},
  };
  for (const auto &[nodes, words] : cases) {
    std::string graph = "(float[2, 3] x, int64[1] i) => (float[] y) {" + nodes.str() + "}";
    EXPECT_THAT([&] { Imported{graph}; }, failsWith<ModelError>(words));
  }
  for (int opset : {0, 30})
    EXPECT_THAT([&] { Imported(modelOf("(float x) => (x) {}", opset)); },
                failsWith<ModelError>("only 1 to 29 are supported"));
}

TEST(Graph, AnOutputThatCannotBeMadeMattersOnlyIfUsed) {
  auto graph = [](StringRef output) {
    return "(float[1, 1, 2] x) => (" + output.str() +
           ") { s = Constant<value_floats = [1.0]>() "
           "y, mean, variance = BatchNormalization<epsilon = 0.0>(x, s, s, s, s) }";
  };
  EXPECT_EQ(Imported(graph("y")).run(counting({1, 1, 2})), "float32[1, 1, 2] 1 2");
  EXPECT_THAT([&] { Imported{graph("mean")}; },
              failsWith<ModelError>("'mean' is an optional output"));
}

} // namespace
} // namespace glassine
