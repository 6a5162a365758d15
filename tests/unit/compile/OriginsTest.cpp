#include "compile/Compilation.h"
#include "interp/Interpreter.h"

#include <gmock/gmock.h>

#include <random>

namespace glassine {
namespace {

/// Gives every graph pass something to do.
constexpr StringRef model = R"(
  <ir_version: 8, opset_import: ["" : 15]>
  g (float[n,2,3,3] x) => (float[n,9,2] y, float[n,2,3,3] c2)
  <float[2,2,1,1] w = {1, -2, 3, 0.5}, float[2] b = {1, -1}, float[2] scale = {6, 8},
   float[2] mean = {2, 0}, float[2] var = {4, 9}, float zero = {0}, float one = {1},
   float two = {2}, float half = {0.5}, int64[3] flat = {0, 2, 9}, int64[2] rows = {0, 18}>
  {
    root2 = Sqrt(two)
    unused = Exp(x)
    c = Conv(x, w, b)
    bn = BatchNormalization(c, scale, b, mean, var)
    c2 = Conv(bn, w)
    bn2 = BatchNormalization(c2, scale, b, mean, var)
    same = Add(bn2, zero)
    up = Add(same, one)
    further = Add(up, two)
    g1 = Div(further, root2)
    g2 = Erf(g1)
    g3 = Add(g2, one)
    g4 = Mul(further, g3)
    gelu = Mul(g4, half)
    r1 = Reshape(gelu, rows)
    r2 = Reshape(r1, flat)
    m = ReduceMean<axes = [-1]>(r2)
    again = ReduceMean<axes = [-1]>(r2)
    d = Sub(r2, m)
    d2 = Sub(r2, again)
    square = Pow(d2, two)
    variance = ReduceMean<axes = [-1]>(square)
    safe = Add(variance, half)
    spread = Sqrt(safe)
    norm = Div(d, spread)
    t = Transpose<perm = [1, 0, 2]>(norm)
    y = Transpose<perm = [1, 2, 0]>(t)
  })";

std::map<std::string, Tensor> namedValues(GraphOp graph, const Tensor &input) {
  std::map<std::string, Tensor> values;
  interpret(graph, input, {[&](Value value, const Tensor &tensor) {
              for (StringRef name : namesOf(value.getLoc()))
                EXPECT_TRUE(values.emplace(name, tensor).second)
                    << name.str() << " is on two values";
            }});
  return values;
}

std::set<std::string> nodeNames(GraphOp graph) {
  std::set<std::string> names;
  for (Operation &op : *graph.getBody())
    for (NodeAttr node : nodesOf(op.getLoc()))
      names.insert(node.getName().str());
  return names;
}

TEST(Origins, EveryNameMeansTheSameAfterEveryPass) {
  Tensor input(DType::F32, {2, 2, 3, 3});
  std::mt19937 random(7);
  for (float &element : input.values<float>())
    element = std::normal_distribution<float>(0, 0.1)(random);

  Compilation compilation({}, {});
  compilation.import(Model::fromText(model));
  std::map<std::string, Tensor> imported = namedValues(compilation.graph(), input);
  std::set<std::string> nodes = nodeNames(compilation.graph());
  // All nodes stay accounted for, but the dead one and the one that only makes a constant.
  ASSERT_EQ(nodes.erase("Exp_1") + nodes.erase("Sqrt_0"), 2U);

  for (const PipelinePass &pass : pipeline()) {
    if (pass.stage != Stage::Optimized)
      continue;
    SCOPED_TRACE(pass.name.str());
    std::string before = compilation.print();
    compilation.run(pass);
    EXPECT_NE(compilation.print(), before);
    EXPECT_THAT(nodeNames(compilation.graph()), testing::IsSupersetOf(nodes));
    for (const auto &[name, actual] : namedValues(compilation.graph(), input)) {
      const Tensor &expected = imported.at(name);
      ASSERT_EQ(actual.describeType(), expected.describeType()) << name;
      for (int64_t i = 0; i < actual.size(); ++i)
        ASSERT_NEAR(actual.floatAt(i), expected.floatAt(i), 1e-4) << name << " at " << i;
    }
  }
  std::map<std::string, Tensor> left = namedValues(compilation.graph(), input);
  for (const char *name : {"bn", "same", "gelu", "r2", "norm", "y"})
    EXPECT_TRUE(left.contains(name)) << name;
}

} // namespace
} // namespace glassine
