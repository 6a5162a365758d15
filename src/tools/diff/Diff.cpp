#include "tools/diff/Diff.h"

#include "formats/JsonOutput.h"
#include "interp/Elementwise.h"
#include "ir/Constant.h"
#include "tools/diff/CrossCheck.h"
#include "tools/diff/InheritedError.h"
#include "tools/diff/reduce/Blame.h"
#include "tools/diff/reduce/Reproducer.h"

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

static bool isFromCustomOp(Value value) {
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

/// `known` has the tensors that both sides have.
static DiffFinding describeFinding(const CheckedTensor &found, bool isOurs, const Nodes &region,
                                   const TensorLog &known, const RecordedRun &run,
                                   const Cutter &cutter, const DiffOptions &options) {
  const SourceGraph &graph = run.graph();
  DiffFinding finding{.node = found.node->name,
                      .op = found.node->op,
                      .tensor = graph.outline().spellingOf(found.name).str(),
                      .verdict = found.tally.verdict,
                      .worst = found.tally.worst,
                      .iterations = found.tally.iterations,
                      .isOurs = isOurs,
                      .module = commonModule(region),
                      .trace = traceCommand(found, isOurs, graph, options.traceArguments)};
  const ModelNode *latest = nullptr;
  llvm::StringSet<> seen;
  for (const ModelNode *node : region) {
    finding.between.emplace_back(node->name, node->op);
    for (const std::string &name : tensorsReadBy(*node)) {
      Value value = graph.valueOf(name);
      const ModelNode *maker = graph.makerOf(name);
      if (!value || !seen.insert(name).second || llvm::binary_search(region, maker))
        continue;
      if (std::optional<Constant> constant = Constant::of(value)) {
        if (constant->size() == 1 ||
            (constant->dtype() == DType::I64 && constant->size() <= maxShapeConstant))
          finding.constants.push_back({name, cutter.tensorOf(name)});
      } else if (maker ? known.has(value) && (!latest || maker > latest)
                       : finding.lastGood.empty()) {
        latest = maker;
        finding.lastGood = graph.outline().spellingOf(name);
      }
    }
  }
  return finding;
}

/// Narrows down a disagreement with the interpreter. Returns false if it proves to be only
/// rounding.
static bool explainOurFault(const Session &session, const RecordedRun &run,
                            const CheckedTensor &found, const Tolerance &tolerance,
                            const DiffOptions &options, const Reporter &reporter,
                            DiffResult &result) {
  Cutter cutter(session, run, found.tally.iterations);
  // The interpreter has called the same function, on the same inputs.
  if (isFromCustomOp(run.graph().valueOf(found.name))) {
    result.first =
        describeFinding(found, /*isOurs=*/false, {found.node}, run.stored(), run, cutter, options);
    result.first->isUnsteadyOp = true;
    return true;
  }
  Blame blamed = blame(cutter, run, found, tolerance);
  if (blamed.isRounding)
    return false;
  Nodes region = nodesBehind(run.graph(), blamed.where.name.str(),
                             [&](Value value) { return run.stored().has(value); });
  result.first =
      describeFinding(blamed.where, /*isOurs=*/true, region, run.stored(), run, cutter, options);
  result.first->isRepeatable = !blamed.nodes.empty();
  result.rewrite = blamed.rewrite;
  if (!options.reproFolder.empty() && !blamed.nodes.empty() &&
      cutter.save(blamed.nodes, options.reproFolder, reporter))
    result.reproNodes = blamed.nodes.size();
  return true;
}

/// Describes the first difference from the reference. The reference has tensors only at the ends of
/// the differing region, so the reproducer cannot be smaller than that.
static void explainDifference(const Session &session, const RecordedRun &run,
                              const CrossCheck &cross, const DiffOptions &options,
                              const Reporter &reporter, DiffResult &result) {
  const CheckedTensor &found = *cross.checked.first();
  Cutter cutter(session, run, found.tally.iterations, &cross.theirs);
  Nodes region = nodesBehind(run.graph(), found.name.str(),
                             [&](Value value) { return cross.theirs.has(value); });
  result.first =
      describeFinding(found, /*isOurs=*/false, region, cross.theirs, run, cutter, options);
  result.first->missingModules = missingModules(cross, region);
  if (!options.reproFolder.empty()) {
    NamedTensor expected{found.name.str(), cross.expected.lookup(found.name)};
    if (!isReference(expected.tensor.dtype()))
      expected.tensor = castElements(expected.tensor, dtypeOf(run.graph().valueOf(found.name)));
    if (cutter.save(region, options.reproFolder, reporter, &expected))
      result.reproNodes = region.size();
  }
}

DiffResult diff(const Session &session, ArrayRef<NamedTensor> inputs, const DiffOptions &options,
                const Reporter &reporter) {
  const Reference &reference = options.against;
  if (reference.isInterpreter() && !options.map.empty())
    throw Error("a map pairs the tensors of a file or of another model, and there is none");
  requireSameInputs(reference, session.signature(), inputs);
  RecordedRun run(session, inputs);
  if (run.failure()) {
    if (!options.reproFolder.empty())
      saveFailureReproducer(session, inputs, options.reproFolder, reporter);
    std::rethrow_exception(run.failure());
  }

  // The run is always checked against the interpreter, since the comparison with another reference
  // relies on the two agreeing.
  Tolerance ownTolerance = reference.isInterpreter() ? options.tolerance : Tolerance();
  CheckedRun own = checkAgainstInterpreter(run, ownTolerance);
  CrossCheck cross;
  if (reference.isInterpreter())
    addInheritedErrors(run, own);
  else
    cross = checkAgainstReference(run, session, inputs, options);

  DiffResult result{.against = reference.title, .pairs = cross.pairs, .unpaired = cross.unpaired};
  const CheckedTensor *theirs = cross.checked.first();
  for (CheckedTensor &ours : own.tensors) {
    if (!ours.tally.isFinding() || (theirs && theirs->node < ours.node))
      continue;
    if (explainOurFault(session, run, ours, ownTolerance, options, reporter, result))
      break;
    ours.tally.verdict = Verdict::Ok;
  }
  const CheckedRun &checked = reference.isInterpreter() ? own : cross.checked;
  for (const auto &[node, name, tally] : checked.tensors)
    result.rows.push_back({node->name, node->op, run.graph().outline().spellingOf(name).str(),
                           tally.verdict, tally.own, tally.total, tally.outputSqnr});
  describeInheritedError(run, session.signature(), own, checked, options.tolerance, result);

  if (!result.first && theirs)
    explainDifference(session, run, cross, options, reporter, result);
  if (auto failure = own.failure ? own.failure : cross.checked.failure; failure && !result.first)
    fail<RunError>("the comparison could not be finished, since the interpreter failed\n  {0}",
                   failure->message);
  if (!result.first && !reference.isInterpreter() &&
      llvm::none_of(result.rows, std::mem_fn(&DiffRow::isJudged)))
    fail<InputError>("no tensor of {0} could be judged: each is past a random draw or a tie\n"
                     "  hint: save the random ops' outputs too, or tensors before them",
                     reference.title);
  if (result.reproNodes > 0)
    result.reproFolder = options.reproFolder;
  return result;
}

} // namespace glassine
