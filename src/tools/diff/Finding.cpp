#include "tools/diff/Finding.h"

#include "formats/JsonOutput.h"
#include "interp/ConstantReader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace glassine {

/// The most elements of an int64 constant to show with a finding: enough for a shape that an
/// exporter's tracing has frozen.
constexpr int64_t maxShapeConstant = 6;

/// As one word of a POSIX shell.
static std::string shellWord(StringRef text) {
  if (!text.empty() && llvm::all_of(text, [](char c) {
        return llvm::isAlnum(c) || StringRef("/._-,:=+@").contains(c);
      }))
    return text.str();
  return "'" + llvm::join(llvm::split(text, '\''), "'\\''") + "'";
}

bool isFromCustomOp(Value value) {
  auto result = value.getDefiningOp<ResultOp>();
  return result && customOpOf(result.getInput().getDefiningOp());
}

static std::string traceCommand(const CheckedTensor &found, bool isOurs, const SourceGraph &graph,
                                ArrayRef<std::string> arguments) {
  const ModelNode &node = *found.node;
  auto holdsList = [&](StringRef name) {
    Value value = graph.valueOf(name);
    return value && isList(dtypeOf(value));
  };
  if (found.tally.verdict != Verdict::Fault || isReference(dtypeOf(graph.valueOf(found.name))) ||
      llvm::is_contained({"Constant", "If", "Loop", "Scan"}, node.op) ||
      llvm::any_of(node.inputs, holdsList) || isFromCustomOp(graph.valueOf(found.name)))
    return "";
  bool isPlain = node.outputs.front() == found.name &&
                 llvm::count_if(graph.outline().nodes,
                                [&](const ModelNode &one) { return one.name == node.name; }) == 1;
  std::string selector = isPlain ? "node:" + node.name : "tensor:" + found.name.str();
  const Extents &index = found.tally.worst.index;
  if (arguments.empty())
    return format("session.trace({0}, feeds, at=[{1}]{2})", llvm::json::Value(jsonText(selector)),
                  llvm::iterator_range(index), isOurs ? ", optimized=True" : "");
  return format("glassine trace {0} --node {1}{2}{3}",
                llvm::join(llvm::map_range(arguments, shellWord), " "), shellWord(selector),
                index.empty() ? "" : format(" --at {0:$[,]}", llvm::iterator_range(index)),
                isOurs ? " --optimized" : "");
}

/// Nodes without a module, such as those that an exporter has added, do not count.
static std::string commonModule(const Nodes &nodes) {
  std::optional<SmallVector<StringRef>> common;
  for (const ModelNode *node : nodes) {
    if (node->module.empty())
      continue;
    SmallVector<StringRef> path(llvm::split(node->module, '.'));
    if (common)
      path.erase(std::ranges::mismatch(path, *common).in1, path.end());
    common = path;
  }
  return common ? llvm::join(*common, ".") : "";
}

DiffFinding describeFinding(const CheckedTensor &found, bool isOurs, const SourceGraph &graph,
                            const Nodes &region, function_ref<bool(Value)> known,
                            ArrayRef<std::string> traceArguments) {
  Nodes suspects = region;
  if (found.tally.verdict != Verdict::Shape && !graph.isShapeArithmetic(*found.node))
    std::erase_if(suspects, [&](const ModelNode *node) { return graph.isShapeArithmetic(*node); });
  DiffFinding finding{.node = found.node->name,
                      .op = found.node->op,
                      .tensor = graph.outline().spellingOf(found.name).str(),
                      .label = describe(*found.node),
                      .source = found.node->source,
                      .verdict = found.tally.verdict,
                      .worst = found.tally.worst,
                      .iterations = found.tally.iterations,
                      .isOurs = isOurs,
                      .module = commonModule(suspects),
                      .trace = traceCommand(found, isOurs, graph, traceArguments)};
  const ModelNode *latest = nullptr;
  llvm::StringSet<> seen;
  for (const ModelNode *node : suspects) {
    finding.between.push_back(
        {node->name, node->op, describeOrigin(node->name, node->module, node->source)});
    for (const std::string &name : tensorsReadBy(*node)) {
      Value value = graph.valueOf(name);
      const ModelNode *maker = graph.makerOf(name);
      if (!value || !seen.insert(name).second || llvm::binary_search(suspects, maker))
        continue;
      if (std::optional<Constant> constant = Constant::of(value)) {
        if (constant->size() == 1 ||
            (constant->dtype() == DType::I64 && constant->size() <= maxShapeConstant))
          finding.constants.push_back({name, evaluate(*constant)});
      } else if (maker ? known(value) && (!latest || maker > latest) : finding.lastGood.empty()) {
        latest = maker;
        finding.lastGood = graph.outline().spellingOf(name);
      }
    }
  }
  return finding;
}

} // namespace glassine
