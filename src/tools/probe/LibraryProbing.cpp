#include "ir/ops/FlowOps.h"
#include "session/Engine.h"
#include "support/Error.h"
#include "support/Suggest.h"
#include "tools/probe/Probing.h"

#include "llvm/ADT/StringSet.h"

namespace glassine {
namespace {

class LibraryProbing : public StepListener {
public:
  LibraryProbing(const Attempt &attempt, const Wanted &wanted, Receiver receive)
      : attempt(attempt), receive(std::move(receive)) {
    readOutline();
    try {
      Selection selection = select(outline, wanted.selectors);
      for (const ModelNode *node : selection.nodes)
        shownFor[node->position] = node;
      loose.insert_range(selection.sources);
      std::vector<StringRef> known = outline.tensorNames();
      for (StringRef name : wanted.tensors)
        if (!llvm::is_contained(known, name))
          throw InputError(describeUnknownName("output or tensor", name, known));
      loose.insert_range(wanted.tensors);
    } catch (const InputError &error) {
      fail<InputError>("{0}\n  hint: a compiled library has only the nodes that its kernels run "
                       "and the tensors that they store; the .onnx file has all",
                       error.what());
    }
  }

  void observe(const Observation &observation) override {
    auto [moment, views, iterations] = observation;
    if (moment == startOfRun) {
      for (auto [port, input] : llvm::zip(attempt.engine.signature().inputs, attempt.inputs))
        if (loose.erase(port.name))
          receive({.name = port.name, .tensor = input});
      return;
    }
    size_t step = (moment - 1) / 2;
    const ModelNode *node = shownFor.lookup(static_cast<int64_t>(step));
    for (const glassine_view &view : views) {
      if (isInternalName(view.name))
        continue;
      if (iterations.empty() ? loose.erase(view.name) : loose.contains(view.name))
        receive({.name = view.name, .tensor = copyOf(view), .iterations = iterations});
      if (node)
        receive({.node = node,
                 .isInput = moment == momentOf(step, GLASSINE_BEFORE),
                 .name = view.name,
                 .tensor = copyOf(view),
                 .iterations = iterations});
    }
  }

private:
  /// Each node gets its step's number as its position, and its step's results as its outputs.
  void readOutline() {
    llvm::StringSet<> known;
    auto addSource = [&](StringRef name) {
      if (known.insert(name).second)
        outline.sources.push_back(name.str());
    };
    for (const Declaration &input : attempt.engine.signature().inputs)
      addSource(input.name);
    attempt.engine.listSteps([&](const glassine_step &step) {
      for (const glassine_view &view : viewsOf(GLASSINE_BEFORE, step))
        addSource(view.name);
      for (const glassine_node &node : ArrayRef(step.nodes, step.node_count))
        outline.nodes.push_back({.name = node.name,
                                 .op = node.op,
                                 .module = node.module_path,
                                 .position = static_cast<int64_t>(step.index)});
      for (const glassine_view &view : viewsOf(GLASSINE_AFTER, step)) {
        if (isInternalName(view.name))
          continue;
        if (step.node_count == 0)
          addSource(view.name);
        else if (known.insert(view.name).second)
          outline.nodes.back().outputs.emplace_back(view.name);
      }
    });
  }

  const Attempt &attempt;
  Receiver receive;
  Outline outline;
  /// The selected node under which each step is shown.
  llvm::DenseMap<int64_t, const ModelNode *> shownFor;
  /// The tensors that are wanted by themselves, until they are shown.
  llvm::StringSet<> loose;
};

} // namespace

std::unique_ptr<StepListener> probeLibrary(const Attempt &attempt, const Wanted &wanted,
                                           Receiver receive) {
  return std::make_unique<LibraryProbing>(attempt, wanted, std::move(receive));
}

} // namespace glassine
