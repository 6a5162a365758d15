#include "tools/observe/Observer.h"

#include "interp/Movement.h"
#include "support/Error.h"
#include "tools/observe/SourceGraph.h"

#include "llvm/ADT/StringExtras.h"

#include <mutex>
#include <numeric>

namespace glassine {

Tensor copyOf(const glassine_view &view) {
  ArrayRef<int64_t> shape(view.shape, view.rank);
  Tensor copy = Tensor::uninitialized(static_cast<DType>(view.dtype), shape);
  int64_t columns = shape.empty() ? 1 : shape.back();
  int64_t step = shape.empty() ? 0 : view.strides[view.rank - 1];
  ArrayRef<int64_t> rows = shape.empty() ? shape : shape.drop_back();
  Extents index(rows.size(), 0);
  visitDType(copy.dtype(), [&]<typename T>() {
    std::span<T> target = copy.values<T>();
    for (int64_t start = 0; start < copy.size(); start += columns, advance(index, rows)) {
      const T *row = static_cast<const T *>(view.data) +
                     std::inner_product(index.begin(), index.end(), view.strides, int64_t{0});
      for (int64_t column = 0; column < columns; ++column)
        target[start + column] = row[column * step];
    }
  });
  return isReference(copy.dtype()) ? copy.copy() : copy;
}

/// "the kernel k3_Conv, which runs 'conv' (Conv), 'relu' (Relu)".
static std::string describeKernel(const glassine_step &step) {
  std::vector<std::string> nodes;
  for (const glassine_node &node : ArrayRef(step.nodes, step.node_count))
    nodes.push_back(format("'{0}' ({1})", node.name, node.op));
  return format("the kernel {0}, which runs {1}", step.name,
                nodes.empty() ? "no node" : llvm::join(nodes, ", "));
}

Observer::Observer(const Session &session) : Observer(session, Weights::Copied) {}

std::shared_ptr<const SourceGraph> Observer::graphFor(size_t variant,
                                                      const Options &options) const {
  std::scoped_lock lock(mutex);
  if (!lastGraph || lastVariant != variant) {
    lastGraph = std::make_shared<SourceGraph>(session.source(), options, weights);
    lastVariant = variant;
  }
  return lastGraph;
}

std::vector<Tensor> Observer::run(ArrayRef<NamedTensor> inputs,
                                  function_ref<StepListener &(const Attempt &)> listen,
                                  const std::function<void(const std::string &)> &running) const {
  const Attempt *attempt = nullptr;
  StepListener *listener = nullptr;
  // The listener is made at the first step, since that imports the model, and most variants that
  // refuse the inputs do so before any step.
  auto start = [&] {
    if (!listener)
      (listener = &listen(*attempt))->observe({});
  };
  std::string kernel;
  auto setKernel = [&](std::string description) {
    kernel = std::move(description);
    if (running)
      running(kernel);
  };
  auto begin = [&](const Attempt &next) {
    attempt = &next;
    listener = nullptr;
    setKernel("");
  };
  auto step = [&](glassine_phase phase, const glassine_step &described) {
    setKernel("");
    start();
    listener->observe({momentOf(described.index, phase),
                       viewsOf(phase, described),
                       {described.iterations, described.loop_depth}});
    if (phase == GLASSINE_BEFORE)
      setKernel(describeKernel(described));
  };
  try {
    return session.run(inputs, {}, {begin, step, start});
  } catch (const RunError &error) {
    if (kernel.empty())
      throw;
    fail<RunError>("{0}\n  in {1}", error.what(), kernel);
  }
}

} // namespace glassine
