#include "tools/diff/CrossCheck.h"

#include "compile/InputChecks.h"
#include "ir/Origin.h"
#include "session/inputs/Feeds.h"
#include "support/Suggest.h"
#include "tools/diff/OutputEffects.h"
#include "tools/diff/Pairing.h"
#include "tools/diff/noise/Epsilon.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// In decibels. An error that is further below its tensor than this is only that of float32.
constexpr double roundingSqnr = 100;

void requireSameInputs(const Reference &reference, const Signature &signature,
                       ArrayRef<NamedTensor> inputs) {
  if (!reference.saved)
    return;
  Feeds feeds = checkFeeds(signature, inputs);
  for (const auto &[name, tensor] : inputsAmong(*reference.saved, signature))
    if (compare(tensor, feeds[inputIndex(signature, name)], {}).verdict != Verdict::Ok)
      fail<InputError>("input '{0}' is not the one that {1} was made with\n"
                       "  hint: give no inputs, and those saved with it are used",
                       name, reference.title);
}

/// Our inputs under the other model's names. They are matched by name or, if the other model has as
/// many inputs under other names, by order.
static std::vector<NamedTensor> inputsFor(const Signature &other, const Session &session,
                                          ArrayRef<NamedTensor> inputs) {
  const Signature &ours = session.signature();
  auto has = [](ArrayRef<Declaration> ports, StringRef name) {
    return llvm::any_of(ports, [&](const Declaration &port) { return port.name == name; });
  };
  bool byOrder =
      other.inputs.size() == ours.inputs.size() &&
      llvm::none_of(other.inputs, [&](auto &port) { return has(ours.inputs, port.name); });
  std::vector<NamedTensor> fed;
  for (const NamedTensor &input : inputs) {
    if (size_t index = inputIndex(ours, input.name); byOrder && index < ours.inputs.size())
      fed.push_back({other.inputs[index].name, input.tensor});
    else if (has(other.inputs, input.name) || has(other.overridable, input.name))
      fed.push_back(input);
  }
  for (const auto &[name, tensor] : session.options().specialization.bound)
    if (has(other.inputs, name) || has(other.overridable, name))
      fed.push_back({name, tensor});
  return fed;
}

static std::vector<NamedTensor> tensorsOfModel(const Reference &reference, const Session &ours,
                                               ArrayRef<NamedTensor> inputs) try {
  const Session &other = *reference.model;
  std::vector<NamedTensor> fed = inputsFor(other.signature(), ours, inputs), tensors;
  if (other.isLibrary()) {
    std::vector<Tensor> outputs = other.run(fed);
    for (auto [port, tensor] : llvm::zip(other.signature().outputs, outputs))
      tensors.push_back({port.name, tensor});
    return tensors;
  }
  RecordedRun run(other, fed);
  if (run.failure())
    std::rethrow_exception(run.failure());
  run.keepOnlyDraws();
  if (std::optional<ReplayFailure> failure = run.complete())
    throw RunError(failure->message);
  for (const NodeTensor &tensor : nodeTensorsOf(run))
    tensors.push_back({tensor.key, tensor.tensor});
  return tensors;
} catch (const InputError &error) {
  fail<InputError>("in {0}: {1}", reference.title, error.what());
} catch (const RunError &error) {
  fail<RunError>("in {0}: {1}", reference.title, error.what());
}

/// The precision of the coarsest type that the other side computes in where we use a finer one.
/// Types of under 16 bits are only cast to, and do not count.
static Precision storageOf(ArrayRef<Pairing::Pair> pairs) {
  Precision storage;
  for (const Pairing::Pair &pair : pairs)
    if (DType dtype = pair.theirs->tensor.dtype();
        bitWidth(dtype) >= 16 &&
        Precision::of(dtype).unit > Precision::of(pair.ours->tensor.dtype()).unit &&
        isFloat(pair.ours->tensor.dtype()))
      storage = storage | Precision::of(dtype);
  return storage;
}

[[noreturn]] static void refuseForNoPair(const Reference &reference, ArrayRef<NamedTensor> theirs) {
  auto names = llvm::map_to_vector(theirs, [](auto &one) { return StringRef(one.name); });
  fail<InputError>("no tensor of {0} could be paired with one that the model computes\n"
                   "  it has {1}\n"
                   "  hint: pair them with --map, and see that both had the same inputs",
                   reference.title, names.empty() ? "none" : quoteAll(names));
}

/// Notes a wrong epsilon, which is a fault even within the default tolerance.
static void checkEpsilon(const Tensor &expected, const Estimate &computed,
                         const Tolerance &tolerance, Comparison &own) {
  bool isDefault = !tolerance.relative && !tolerance.absolute;
  std::optional<double> implied = impliedEpsilon(expected, computed);
  if (!implied || (own.verdict != Verdict::Fault && !isDefault))
    return;
  if (std::exchange(own.verdict, Verdict::Fault) != Verdict::Fault)
    own.worst = worstElement(expected, computed.tensor);
  own.worst.epsilon = {blamedNode(computed.byEpsilon->op->getLoc()).getName().str(),
                       computed.byEpsilon->epsilon, *implied};
}

static CrossCheck checkPairs(const RecordedRun &run, const Pairing &pairing,
                             const DiffOptions &options) {
  CrossCheck result{.unpaired = pairing.unpaired};
  std::vector<CheckedTensor> &rows = result.checked.tensors;
  struct Due {
    const Pairing::Pair *pair;
    size_t row;
  };
  llvm::DenseMap<Value, std::map<Extents, SmallVector<Due, 1>>> due;
  const NodeTensor *last = nullptr;
  for (const Pairing::Pair &pair : pairing.pairs) {
    const NodeTensor &tensor = *pair.ours;
    result.pairs.push_back({pair.theirs->name, tensor.key, pair.basis});
    if (std::exchange(last, &tensor) == &tensor)
      continue;
    if (rows.empty() || rows.back().name != tensor.name)
      rows.push_back({tensor.node, tensor.name});
    due[tensor.value][tensor.iterations].push_back({&pair, rows.size() - 1});
    if (Tensor &substitute = result.theirs.at(tensor.value, tensor.iterations); !substitute)
      substitute = pair.theirs->tensor;
  }

  Precision storage = storageOf(pairing.pairs);
  const Reference &reference = options.against;
  bool keepsErrors =
      reference.model && !reference.model->isLibrary() && isQuantized(run.graph().outline());
  auto visit = [&](Value value, ArrayRef<int64_t> iterations, const Estimate &computed) {
    auto found = due.find(value);
    if (found == due.end())
      return;
    for (auto [pair, row] : found->second[Extents(iterations)]) {
      const Tensor &expected = pair->theirs->tensor, &real = pair->ours->tensor;
      Tally &tally = rows[row].tally;
      tally.addTotal(compare(expected, real, {value}));
      if (computed.isUnrelated)
        continue;
      Comparison own =
          compare(expected, computed.tensor,
                  {value, options.tolerance, computed.noise, computed.hasTie, storage});
      checkEpsilon(expected, computed, options.tolerance, own);
      // What the user can probe and trace is the real run's element.
      if (own.verdict == Verdict::Fault && real.shape() == expected.shape() &&
          !isList(real.dtype()))
        own.worst.actual = elementOf(real, own.worst.index);
      if (!tally.isFinding())
        result.expected[rows[row].name] = expected;
      tally.addOwn(own, iterations);
      if (keepsErrors && iterations.empty() && own.hasOneShape && expected.dtype() == DType::F32 &&
          own.distance.sqnr() < roundingSqnr)
        result.ownErrors[row] = {pair->theirs->name, errorOf(expected, computed.tensor)};
    }
  };
  result.checked.failure = run.replay({.substitutes = &result.theirs,
                                       .hasOtherDraws = true,
                                       .storage = storage,
                                       .followsEpsilons = true,
                                       .visit = visit});
  return result;
}

/// Drops pairs that were made by module path alone and prove wrong, and returns whether there were
/// any. If our tensor is faulty, continuing from theirs brings the next paired tensors nearer. If
/// it takes them further off, the exporter has only moved work across the module's border.
static bool dropRefutedPairs(const SourceGraph &graph, const CrossCheck &cross, Pairing &pairing) {
  // The factor in squared error that refutes a pair. A tensor that is merely wrong itself stays
  // below it.
  constexpr double worsening = 4;
  llvm::DenseSet<Value> refuted;
  for (const auto &[node, name, tally] : cross.checked.tensors) {
    if (!tally.isFinding() || !tally.own || !tally.total ||
        tally.own->errorSquares <= worsening * tally.total->errorSquares)
      continue;
    auto isPaired = [&](Value value) { return cross.theirs.has(value); };
    for (const ModelNode *between : nodesBehind(graph, name.str(), isPaired))
      for (const std::string &input : tensorsReadBy(*between))
        refuted.insert(graph.valueOf(input));
  }
  return std::erase_if(pairing.pairs, [&](const Pairing::Pair &pair) {
           bool drops =
               pair.basis == TensorPair::Basis::Module && refuted.contains(pair.ours->value);
           if (drops)
             pairing.unpaired.push_back(pair.theirs->name);
           return drops;
         }) > 0;
}

static void addOutputEffects(const Session &original, const Session &ours,
                             ArrayRef<NamedTensor> inputs, CrossCheck &cross) try {
  llvm::StringMap<Tensor> errors;
  for (const auto &[name, error] : llvm::make_second_range(cross.ownErrors))
    errors[name] = error;
  llvm::StringMap<double> effects =
      measureEffects(original, inputsFor(original.signature(), ours, inputs), errors);
  for (const auto &[row, error] : cross.ownErrors)
    if (effects.contains(error.name))
      cross.checked.tensors[row].tally.outputSqnr = effects.at(error.name);
} catch (const RunError &) {
  // An error can make a run fail, as by moving an index. The own errors then give the ranking.
}

CrossCheck checkAgainstReference(const RecordedRun &run, const Session &session,
                                 ArrayRef<NamedTensor> inputs, const DiffOptions &options) {
  const Reference &reference = options.against;
  std::vector<NamedTensor> theirs =
      reference.model ? tensorsOfModel(reference, session, inputs) : *reference.saved;
  std::vector<NodeTensor> ours = nodeTensorsOf(run);
  Pairing pairing = pairTensors(run.graph(), ours, theirs, options.map, reference.pairsByValue);
  if (pairing.pairs.empty())
    refuseForNoPair(reference, theirs);
  CrossCheck result = checkPairs(run, pairing, options);
  while (dropRefutedPairs(run.graph(), result, pairing))
    result = checkPairs(run, pairing, options);
  if (!result.ownErrors.empty())
    addOutputEffects(*reference.model, session, inputs, result);

  llvm::DenseMap<const NamedTensor *, StringRef> partners;
  for (const Pairing::Pair &pair : pairing.pairs)
    partners[pair.theirs] = pair.ours->name;
  llvm::SmallSetVector<StringRef, 2> pending;
  for (const NamedTensor &tensor : theirs) {
    if (auto module = pairing.withoutNodes.find(&tensor); module != pairing.withoutNodes.end())
      pending.insert(module->second);
    else if (partners.contains(&tensor))
      for (StringRef path : pending.takeVector())
        result.modulesBefore[partners.at(&tensor)].push_back(path.str());
  }
  return result;
}

std::vector<std::string> missingModules(const CrossCheck &cross, const Nodes &region) {
  std::vector<std::string> modules;
  for (const ModelNode *node : region)
    for (const std::string &name : node->outputs)
      llvm::append_range(modules, cross.modulesBefore.lookup(name));
  return modules;
}

} // namespace glassine
