#include "tools/diff/CrossCheck.h"

#include "compile/InputChecks.h"
#include "ir/Origin.h"
#include "session/inputs/Feeds.h"
#include "support/Suggest.h"
#include "support/Table.h"
#include "tools/diff/OutputEffects.h"
#include "tools/diff/noise/Epsilon.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// The most bytes to hold for measuring the layers' effects: their errors, and the outputs with and
/// without one.
constexpr int64_t maxErrorBytes = 256 << 20;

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

/// The precision of the coarsest type that the other side computes in where we use a finer one.
/// Types of under 16 bits are only cast to, and do not count.
static Precision storageOf(ArrayRef<Pairing::Pair> pairs) {
  Precision storage;
  for (const Pairing::Pair &pair : pairs)
    if (DType dtype = pair.theirs->dtype;
        bitWidth(dtype) >= 16 &&
        Precision::of(dtype).unit > Precision::of(dtypeOf(pair.ours->value)).unit &&
        isFloat(dtypeOf(pair.ours->value)))
      storage = storage | Precision::of(dtype);
  return storage;
}

[[noreturn]] static void refuseForNoPair(const Reference &reference, ArrayRef<OtherTensor> theirs) {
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

CrossCheck::CrossCheck(const ObservedRun &run, const OtherSide &other, const DiffOptions &options,
                       const ModelChanges *changes)
    : run(run), other(other), options(options), ours(nodeTensorsOf(run)),
      pairing(pairTensors(run, ours, other.tensors(), options, changes)) {
  if (pairing.pairs.empty())
    refuseForNoPair(options.against, other.tensors());
  do
    checkPairs();
  while (dropRefutedPairs());
}

void CrossCheck::keepOwnError(size_t row, const OtherTensor &theirs, const Tensor &expected,
                              const Tensor &computed) {
  errorBytes += expected.byteSize() + (errorBytes == 0 ? 2 * other.run()->outputBytes() : 0);
  if (errorBytes > maxErrorBytes)
    ownErrors.clear();
  else
    ownErrors[row] = {theirs.name, errorOf(expected, computed)};
}

void CrossCheck::checkPairs() {
  checked = {};
  paired.clear();
  ownErrors.clear();
  errorBytes = 0;
  std::vector<CheckedTensor> &rows = checked.tensors;
  struct Due {
    const OtherTensor *theirs;
    size_t row;
  };
  llvm::DenseMap<Value, std::map<Extents, SmallVector<Due, 1>>> due;
  std::vector<Pairing::Pair> distinct;
  for (const Pairing::Pair &pair : pairing.pairs) {
    const NodeTensor &tensor = *pair.ours;
    if (!distinct.empty() && distinct.back().ours == &tensor)
      continue;
    distinct.push_back(pair);
    if (rows.empty() || rows.back().name != tensor.name)
      rows.push_back({tensor.node, tensor.name});
    due[tensor.value][tensor.iterations].push_back({pair.theirs, rows.size() - 1});
    paired.insert(tensor.value);
  }

  Precision storage = storageOf(pairing.pairs);
  bool keepsErrors = other.run() && isQuantized(run.graph().outline());
  OtherSide::Reader reader(other, distinct);
  // The other side's tensors for the value that the replay has come to, one for each of its names.
  SmallVector<std::pair<Due, Substitute>, 1> current;
  auto substitute = [&](Value value, ArrayRef<int64_t> iterations, const Tensor &) {
    if (auto found = due.find(value); found != due.end())
      for (Due one : found->second[Extents(iterations)])
        if (Substitute theirs = reader.take(*one.theirs); theirs.tensor)
          current.emplace_back(one, std::move(theirs));
    return current.empty() ? Substitute() : current.front().second;
  };
  auto visit = [&](Value value, ArrayRef<int64_t> iterations, const Estimate &computed,
                   const Tensor &real) {
    for (const auto &[one, theirs] : std::exchange(current, {})) {
      const Tensor &expected = theirs.tensor;
      Tally &tally = rows[one.row].tally;
      if (real)
        tally.addTotal(compare(expected, real, {value}));
      if (computed.isUnrelated)
        continue;
      Comparison own = judge(computed, expected, Expected::Observed,
                             {.value = value, .tolerance = options.tolerance, .storage = storage});
      checkEpsilon(expected, computed, options.tolerance, own);
      // What the user can probe and trace is the real run's element.
      if (own.verdict == Verdict::Fault && real && real.shape() == expected.shape() &&
          !isList(real.dtype()))
        own.worst.actual = elementOf(real, own.worst.index);
      tally.addOwn(own, iterations);
      if (keepsErrors && iterations.empty() && own.hasOneShape && expected.dtype() == DType::F32 &&
          own.distance.sqnr() < roundingSqnr)
        keepOwnError(one.row, *one.theirs, expected, computed.tensor);
    }
  };
  checked.failure = replay(run, {.watched = {paired.begin(), paired.end()},
                                 .substitute = substitute,
                                 .isForeign = true,
                                 .storage = storage,
                                 .visit = visit});
}

/// Drops pairs that were made by module path or structure alone and prove wrong, and returns
/// whether there were any. If our tensor is faulty, continuing from theirs brings the next paired
/// tensors nearer. If it takes them further off, the exporter has only moved work across the
/// module's border.
bool CrossCheck::dropRefutedPairs() {
  const SourceGraph &graph = run.graph();
  // The factor in squared error that refutes a pair. A tensor that is merely wrong itself stays
  // below it.
  constexpr double worsening = 4;
  llvm::DenseSet<Value> refuted;
  for (const auto &[node, name, tally] : checked.tensors) {
    if (!tally.isFinding() || !tally.own || !tally.total ||
        tally.own->errorSquares <= worsening * tally.total->errorSquares)
      continue;
    for (const ModelNode *between : regionBehind(name))
      for (const std::string &input : tensorsReadBy(*between))
        refuted.insert(graph.valueOf(input));
  }
  return std::erase_if(pairing.pairs, [&](const Pairing::Pair &pair) {
           using enum TensorPair::Basis;
           bool drops = (pair.basis == Module || pair.basis == Structure) &&
                        refuted.contains(pair.ours->value);
           if (drops)
             pairing.unpaired.push_back(pair.theirs->name);
           return drops;
         }) > 0;
}

void CrossCheck::addOutputEffects(const Reporter &reporter) try {
  if (errorBytes > maxErrorBytes)
    reporter.note(format("the layers' effects on the outputs are not measured, since that would "
                         "hold over {0} of tensors\n  hint: give a smaller input to see them",
                         formatBytes(maxErrorBytes)));
  if (ownErrors.empty())
    return;
  llvm::StringMap<Tensor> errors;
  for (const auto &[name, error] : llvm::make_second_range(ownErrors))
    errors[name] = error;
  llvm::StringMap<double> effects =
      measureEffects(other.run()->session(), other.run()->given(), errors);
  for (const auto &[row, error] : ownErrors)
    if (effects.contains(error.name))
      checked.tensors[row].tally.outputSqnr = effects.at(error.name);
} catch (const RunError &) {
  // An error can make a run fail, as by moving an index. The own errors then give the ranking.
}

Nodes CrossCheck::regionBehind(StringRef tensor) const {
  return nodesBehind(run.graph(), tensor.str(),
                     [&](StringRef name) { return isPaired(run.graph().valueOf(name)); });
}

std::vector<TensorPair> CrossCheck::pairs() const {
  std::vector<TensorPair> pairs;
  for (const Pairing::Pair &pair : pairing.pairs)
    pairs.push_back({pair.theirs->name, pair.ours->key, pair.basis});
  return pairs;
}

llvm::DenseMap<Value, Tensor> CrossCheck::theirTensors(ArrayRef<Value> values,
                                                       ArrayRef<int64_t> iterations) const {
  llvm::DenseSet<Value> missing(llvm::from_range, values);
  std::vector<Pairing::Pair> wanted;
  for (const Pairing::Pair &pair : pairing.pairs)
    if (isWithin(iterations, pair.ours->iterations) && missing.erase(pair.ours->value))
      wanted.push_back(pair);
  OtherSide::Reader reader(other, wanted);
  llvm::DenseMap<Value, Tensor> tensors;
  for (const Pairing::Pair &pair : wanted)
    tensors[pair.ours->value] = reader.take(*pair.theirs).tensor;
  return tensors;
}

std::vector<std::string> CrossCheck::missingModules(const Nodes &region) const {
  llvm::DenseMap<const OtherTensor *, const ModelNode *> makers;
  for (const Pairing::Pair &pair : pairing.pairs)
    makers[pair.theirs] = pair.ours->node;
  std::vector<std::string> modules;
  llvm::SmallSetVector<StringRef, 2> pending;
  for (const OtherTensor &tensor : other.tensors()) {
    if (auto module = pairing.withoutNodes.find(&tensor); module != pairing.withoutNodes.end())
      pending.insert(module->second);
    else if (makers.contains(&tensor))
      for (StringRef path : pending.takeVector())
        if (llvm::binary_search(region, makers.at(&tensor)))
          modules.push_back(path.str());
  }
  return modules;
}

} // namespace glassine
