#include "tools/diff/OutputEffects.h"

#include "import/model/ModelWriter.h"
#include "import/model/Protos.h"
#include "interp/Elementwise.h"
#include "support/Error.h"
#include "support/TemporaryFolder.h"
#include "tools/diff/noise/Arrays.h"
#include "tools/observe/Selector.h"

namespace glassine {

bool isQuantized(const Outline &outline) {
  return llvm::any_of(outline.nodes, [](const ModelNode &node) {
    return llvm::any_of(ArrayRef<StringRef>{"uantize", "Integer", "QLinear", "NBits"},
                        [&](StringRef mark) { return StringRef(node.op).contains(mark); });
  });
}

Tensor errorOf(const Tensor &expected, const Tensor &actual) {
  Tensor error = castElements(actual, DType::F32).copy();
  Tensor reference = castElements(expected, DType::F32);
  for (auto [element, wanted] : llvm::zip(error.values<float>(), reference.values<float>()))
    element = std::isfinite(element - wanted) ? element - wanted : 0;
  return error;
}

static std::string inputFor(StringRef tensor) { return format("{0}#error", tensor); }

/// Gives the graph an input for each error, which is added to its tensor. Returns those tensors.
static std::vector<std::string> injectErrors(onnx::GraphProto &graph,
                                             const llvm::StringMap<Tensor> &errors) {
  std::vector<std::string> injected;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> old;
  old.Swap(graph.mutable_node());
  for (onnx::NodeProto &moved : old) {
    onnx::NodeProto &node = *graph.add_node() = std::move(moved);
    for (std::string &name : *node.mutable_output()) {
      if (!errors.contains(name))
        continue;
      onnx::ValueInfoProto &input = *graph.add_input();
      input.set_name(inputFor(name));
      onnx::TypeProto::Tensor &type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(onnx::TensorProto::FLOAT);
      onnx::TensorShapeProto &shape = *type.mutable_shape();
      for (int64_t extent : errors.at(name).shape())
        shape.add_dim()->set_dim_value(extent);

      onnx::NodeProto &sum = *graph.add_node();
      sum.set_op_type("Add");
      sum.add_output(injected.emplace_back(name));
      sum.add_input(name += "#exact");
      sum.add_input(input.name());
    }
  }
  return injected;
}

/// Masks would drown the signal. The rule for them is that of `quantize`, in masks.py.
static double sqnrOf(const Tensor &expected, const Tensor &actual) {
  constexpr double mildestMask = -9900, largestValue = 1e8;
  if (expected.shape() != actual.shape())
    return -INFINITY;
  auto forEachValue = [&](auto visit) {
    auto visitSmall = [&](double wanted, double found) {
      if (std::abs(wanted) < largestValue)
        visit(wanted, found);
    };
    noise::forEach(visitSmall, expected, actual);
  };
  double low = 0;
  forEachValue([&](double wanted, double) { low = std::min(low, wanted); });
  double noise = 0, lowest = 0, rest = 0, largestOfRest = 0, lowestCount = 0;
  forEachValue([&](double wanted, double found) {
    bool isLowest = wanted <= 0.99 * low;
    noise += (found - wanted) * (found - wanted);
    (isLowest ? lowest : rest) += wanted * wanted;
    lowestCount += isLowest;
    largestOfRest = std::max(largestOfRest, isLowest ? 0 : std::abs(wanted));
  });
  bool isMasked = low <= mildestMask && lowestCount > 1 && largestOfRest < -0.1 * low;
  double signal = isMasked ? rest : rest + lowest;
  return noise == 0 ? INFINITY : std::isnan(noise) ? -INFINITY : 10 * std::log10(signal / noise);
}

static double worstSqnr(ArrayRef<Tensor> expected, ArrayRef<Tensor> actual) {
  double worst = INFINITY;
  for (auto [theirs, ours] : llvm::zip(expected, actual))
    if (isFloat(theirs.dtype()))
      worst = std::min(worst, sqnrOf(theirs, ours));
  return worst;
}

llvm::StringMap<double> measureEffects(const Session &original, ArrayRef<NamedTensor> inputs,
                                       const llvm::StringMap<Tensor> &errors) {
  Model model = original.source().load();
  onnx::ModelProto proto = model.proto();
  std::vector<std::string> injected = injectErrors(*proto.mutable_graph(), errors);
  TemporaryFolder folder;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<GlDialect>();
  writeModel(proto, {}, model, &context, folder.file("model.onnx"), /*prefersExternal=*/false);
  Options options = original.options();
  options.cache = false;
  options.watch = {};
  Session session = Session::fromPath(folder.file("model.onnx"), options, {});

  std::vector<NamedTensor> feeds(inputs);
  for (const std::string &name : injected)
    feeds.push_back({inputFor(name), Tensor(DType::F32, errors.at(name).shape())});
  std::vector<Tensor> expected = session.run(feeds);
  llvm::StringMap<double> effects;
  // A model that is random by itself shows nothing in this way.
  if (worstSqnr(expected, session.run(feeds)) != INFINITY)
    return effects;
  for (auto [number, name] : llvm::enumerate(injected)) {
    Tensor &fed = feeds[inputs.size() + number].tensor;
    Tensor zeros = std::exchange(fed, errors.at(name));
    effects[name] = worstSqnr(expected, session.run(feeds));
    fed = zeros;
  }
  return effects;
}

} // namespace glassine
