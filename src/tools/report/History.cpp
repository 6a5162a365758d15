#include "tools/report/History.h"

#include "codegen/GenerateLoops.h"
#include "codegen/lower/Backend.h"
#include "codegen/lower/ToLLVM.h"
#include "compile/Compilation.h"
#include "compile/watch/Elision.h"
#include "formats/JsonOutput.h"
#include "ir/ops/StepOps.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace json = llvm::json;

static std::string symbolOf(Operation &op) { return mlir::SymbolTable::getSymbolName(&op).str(); }

/// Origins would take up most of each line, so a line only keeps the node to blame, as data.
static json::Value listingOf(Operation &function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  mlir::AsmState::LocationMap places;
  mlir::AsmState state(&function, mlir::OpPrintingFlags().useLocalScope().printNameLocAsPrefix(),
                       &places);
  function.print(stream, state);

  json::Array nodes(std::vector<std::nullptr_t>(llvm::count(text, '\n') + 1));
  for (auto [op, place] : places)
    if (size_t line = place.first - 1; line < nodes.size() && !nodesOf(op->getLoc()).empty())
      nodes[line] = blamedNode(op->getLoc()).getPosition();
  return json::Object{{"text", jsonText(text)}, {"nodes", std::move(nodes)}};
}

static std::vector<History::Function> functionsOf(mlir::ModuleOp module, Parts &parts) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = elideConstants(module, WatchOptions().elideLargerThan);
  std::vector<History::Function> functions;
  for (Operation &op : copy->getOps())
    functions.push_back({symbolOf(op), parts.add(listingOf(op))});
  return functions;
}

static std::vector<History::Step> stepsOf(mlir::ModuleOp module) {
  mlir::SymbolTable functions(module);
  std::vector<History::Step> steps;
  for (Operation *op : llvm::filter_to_vector(opsIn(graphOf(module)), isNumbered)) {
    History::Step &step = steps.emplace_back(op->getAttrOfType<mlir::StringAttr>("name").str());
    SmallVector<NodeAttr> nodes = nodesOf(op->getLoc());
    StringRef mainOp;
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      step.function = launch.getKernel();
      mainOp = functions.lookup(step.function)->getAttrOfType<mlir::StringAttr>(opAttrName);
    }
    // As in a profile: a kernel such as attention, which is no one node's op, counts as its last.
    auto *main = llvm::find_if(nodes, [&](NodeAttr node) { return node.getOp() == mainOp; });
    if (main == nodes.end() && !mainOp.empty() && !nodes.empty())
      --main;
    if (main != nodes.end())
      std::rotate(nodes.begin(), main, main + 1);
    for (NodeAttr node : nodes)
      step.nodes.push_back(node.getPosition());
  }
  return steps;
}

static double millisecondsFor(function_ref<void()> work) {
  Timings::Clock::time_point start = Timings::Clock::now();
  work();
  return Timings::millisecondsSince(start);
}

static History::Pass runBackend(Compilation &compilation, Parts &parts) {
  mlir::ModuleOp module = compilation.module();
  prepareTranslation(*module.getContext());
  compilation.allowThreads();
  std::vector<std::string> texts;
  History::Pass pass{"llvm", Stage::Assembly, millisecondsFor([&] {
                       compilation.perform("llvm", [&] {
                         texts = emitAssemblyOfEach(module, compilation.target());
                       });
                     })};
  auto kernels = llvm::make_filter_range(module.getOps(),
                                         [](Operation &op) { return op.hasAttr(tasksAttrName); });
  for (auto [kernel, text] : llvm::zip_equal(kernels, texts))
    pass.functions.push_back({symbolOf(kernel), parts.add(json::Object{{"text", jsonText(text)}})});
  return pass;
}

History recordHistory(const Model &model, Options options, Parts &parts) {
  History history;
  options.watch = {.remarks = ".*"};
  Compilation compilation(
      options, {.warn = [&](const std::string &text) { history.warnings.push_back(text); }});
  auto record = [&](StringRef name, Stage stage, function_ref<void()> work) {
    double ms = millisecondsFor(work);
    history.passes.push_back({name.str(), stage, ms, functionsOf(compilation.module(), parts)});
  };
  history.file = llvm::sys::path::filename(model.path());
  record("import", Stage::Graph, [&] { compilation.import(model); });
  for (const PipelinePass &pass : pipeline())
    record(pass.name, pass.stage, [&] { compilation.run(pass); });
  history.cpu = compilation.target().cpu;
  history.steps = stepsOf(compilation.module());
  history.remarks = compilation.gatheredRemarks().lines();
  history.passes.push_back(runBackend(compilation, parts));
  return history;
}

} // namespace glassine
