#include "tools/diff/Examination.h"

#include "interp/Elementwise.h"
#include "tools/diff/Finding.h"
#include "tools/diff/InheritedError.h"
#include "tools/diff/reduce/Reproducer.h"

namespace glassine {

Examiner::Examiner(const Session &session, const DiffOptions &options, const Reporter &reporter)
    : options(options), reporter(reporter), observer(session, Weights::InPlace) {
  if (options.against.model)
    otherObserver.emplace(*options.against.model, Weights::InPlace);
}

std::shared_ptr<const ModelChanges> Examiner::changesBetween(const ObservedRun &run,
                                                             const ObservedRun &other) {
  if (comparedGraph != run.sharedGraph() || changes->other != other.sharedGraph()) {
    changes = std::make_shared<ModelChanges>(findChanges(
        run.graph(), other.sharedGraph(), run.session().signature(), other.session().signature()));
    comparedGraph = run.sharedGraph();
  }
  return changes;
}

Examination::Examination(Examiner &examiner, Sample sample)
    : examiner(examiner), options(examiner.options), examined(std::move(sample)),
      run(examiner.observer, examined.inputs) {
  if (run.failure()) {
    if (!options.reproFolder.empty())
      saveFailureReproducer(run.session(), examined.inputs, options.reproFolder, examiner.reporter);
    std::rethrow_exception(run.failure());
  }
  const Reference &reference = options.against;
  result.against = reference.title;
  // The run is always checked against the interpreter, since the comparison with another reference
  // relies on the two agreeing.
  own = checkAgainstInterpreter(run, ownTolerance());
  if (reference.isInterpreter()) {
    addInheritedErrors(run, own);
  } else {
    other.emplace(reference, examiner.otherObserver ? &*examiner.otherObserver : nullptr, run,
                  examined.otherInputs);
    if (other->run())
      result.changes = examiner.changesBetween(run, *other->run());
    cross.emplace(run, *other, options, result.changes.get());
    first = cross->checked.first();
  }
  findOurFault();
  listErrors();
  if (first)
    return;
  if (auto failure = own.failure || !cross ? own.failure : cross->checked.failure)
    fail<RunError>("the comparison could not be finished, since the interpreter failed\n  {0}",
                   failure->message);
  if (cross && llvm::none_of(result.rows, std::mem_fn(&DiffRow::isJudged)))
    fail<InputError>("no tensor of {0} could be judged: each is past a random draw or a tie\n"
                     "  hint: save the random ops' outputs too, or tensors before them",
                     reference.title);
}

Tolerance Examination::ownTolerance() const {
  return options.against.isInterpreter() ? options.tolerance : Tolerance();
}

/// A disagreement with the interpreter comes first, unless it is after the reference's finding or
/// proves to be only rounding.
void Examination::findOurFault() {
  for (CheckedTensor &ours : own.tensors) {
    if (!ours.tally.isFinding() || (first && first->node < ours.node))
      continue;
    // The interpreter has called a custom op's own function, on the same inputs.
    if (!isFromCustomOp(run.graph().valueOf(ours.name)) &&
        !examiner.provedWrong.contains(ours.name)) {
      blamed = blame(Cutter(run, ours.tally.iterations), run, ours, ownTolerance());
      if (blamed->isRounding) {
        blamed.reset();
        ours.tally.verdict = Verdict::Ok;
        continue;
      }
      examiner.provedWrong.insert(ours.name);
    }
    first = &ours;
    isOurs = true;
    return;
  }
}

void Examination::listErrors() {
  const CheckedRun &checked = cross ? cross->checked : own;
  for (const auto &[node, name, tally] : checked.tensors)
    result.rows.push_back({node->name, node->op, run.graph().outline().spellingOf(name).str(),
                           tally.verdict, tally.own, tally.total, tally.outputSqnr, node->module,
                           node->source, examined.name});
  describeInheritedError(run, run.session().signature(), own, checked, options.tolerance, result);
}

bool Examination::isWorseThan(const Examination &other) const {
  auto rankOf = [](const Examination &one) {
    if (one.first)
      return std::pair(one.first->node - one.run.graph().outline().nodes.data(),
                       levelOf(one.first->tally.own));
    double level = INFINITY;
    for (const DiffOutput &output : one.result.outputs)
      if (output.total || output.isFar)
        level = std::min(level, levelOf(output.total));
    return std::pair(PTRDIFF_MAX, level);
  };
  return rankOf(*this) < rankOf(other);
}

std::vector<std::string> Examination::traceArguments() const {
  std::vector<std::string> arguments;
  // `trace` refuses a file with arrays that are no inputs of the model, so each input is named.
  auto addInputsOf = [&](StringRef file) {
    for (const NamedTensor &input : examined.inputs)
      llvm::append_values(arguments, "-i", format("{0}={1}", input.name, file));
  };
  auto namesOneOf = [](StringRef value, ArrayRef<NamedTensor> inputs) {
    return llvm::any_of(inputs, [&](auto &input) { return value.starts_with(input.name + "="); });
  };
  for (ArrayRef<std::string> rest = options.traceArguments; !rest.empty();) {
    if (rest.front() != "-i" || examined.otherInputs.empty()) {
      arguments.push_back(rest.consume_front());
      continue;
    }
    StringRef value = rest[1];
    rest = rest.drop_front(2);
    if (namesOneOf(value, examined.otherInputs))
      continue;
    if (value.ends_with_insensitive(".npz") && !namesOneOf(value, examined.inputs))
      addInputsOf(value);
    else
      llvm::append_values(arguments, "-i", value.str());
  }
  if (!arguments.empty() && !examined.path.empty())
    addInputsOf(examined.path);
  return arguments;
}

void Examination::explainOurFault() {
  auto isStored = [&](Value value) { return run.stores(value); };
  if (isFromCustomOp(run.graph().valueOf(first->name))) {
    result.first = describeFinding(*first, /*isOurs=*/false, run.graph(), {first->node}, isStored,
                                   traceArguments());
    result.first->isUnsteadyOp = true;
    return;
  }
  Cutter cutter(run, first->tally.iterations);
  if (!blamed)
    blamed = blame(cutter, run, *first, ownTolerance());
  result.first =
      describeFinding(blamed->where, /*isOurs=*/true, run.graph(),
                      kernelBehind(run, blamed->where.name.str()), isStored, traceArguments());
  result.first->isRepeatable = !blamed->nodes.empty();
  result.rewrite = blamed->rewrite;
  if (!options.reproFolder.empty() && !blamed->nodes.empty() &&
      cutter.saveReproducer(blamed->nodes, options.reproFolder, examiner.reporter))
    result.reproNodes = blamed->nodes.size();
}

/// The reference has tensors only at the ends of the differing region, so the reproducer cannot be
/// smaller than that.
void Examination::explainDifference() {
  const SourceGraph &graph = run.graph();
  Nodes region = cross->regionBehind(first->name);
  result.first = describeFinding(
      *first, /*isOurs=*/false, graph, region, [&](Value value) { return cross->isPaired(value); },
      traceArguments());
  result.first->missingModules = cross->missingModules(region);
  if (options.reproFolder.empty())
    return;
  Value wrong = graph.valueOf(first->name);
  std::vector<Value> ends{wrong};
  for (const ModelNode *node : region)
    for (const std::string &name : tensorsReadBy(*node))
      ends.push_back(graph.valueOf(name));
  llvm::DenseMap<Value, Tensor> theirs = cross->theirTensors(ends, first->tally.iterations);
  NamedTensor expected{first->name.str(), theirs.lookup(wrong)};
  if (expected.tensor && !isReference(expected.tensor.dtype()))
    expected.tensor = castElements(expected.tensor, dtypeOf(wrong));
  if (Cutter(run, first->tally.iterations, theirs)
          .saveReproducer(region, options.reproFolder, examiner.reporter,
                          expected.tensor ? &expected : nullptr))
    result.reproNodes = region.size();
}

DiffResult Examination::conclude() && {
  if (cross) {
    cross->addOutputEffects(examiner.reporter);
    for (auto [row, tensor] : llvm::zip_equal(result.rows, cross->checked.tensors))
      row.outputSqnr = tensor.tally.outputSqnr;
    result.pairs = cross->pairs();
    result.unpaired = cross->unpaired();
  }
  if (first)
    isOurs ? explainOurFault() : explainDifference();
  if (result.reproNodes > 0)
    result.reproFolder = options.reproFolder;
  result.worstSample = examined.name;
  return std::move(result);
}

} // namespace glassine
