#include "session/Variants.h"

#include "compile/Compilation.h"
#include "compile/InputAnalysis.h"
#include "import/Import.h"
#include "session/inputs/Feeds.h"
#include "support/Suggest.h"

namespace glassine {

struct Variants::Variant {
  /// What it does with one of the session's inputs: reads it as the engine's input number `port`,
  /// has `value` compiled in, or neither, and then uses the initializer.
  struct Use {
    std::optional<size_t> port;
    Tensor value;
  };

  /// Whether only a guard can still refuse the inputs.
  bool accepts(const Feeds &feeds) const {
    return llvm::equal(uses, feeds, [&](const Use &use, const Tensor &fed) {
      if (!fed)
        return !use.port && !use.value;
      if (use.port)
        return fitsShape(engine->signature().inputs[*use.port], fed.shape());
      return use.value && use.value.shape() == fed.shape() &&
             contentsAsText(use.value) == contentsAsText(fed);
    });
  }

  std::vector<Tensor> run(const Feeds &feeds, const RunObserver &observer) const {
    Feeds inputs(engine->signature().inputs.size());
    for (auto [use, fed] : llvm::zip(uses, feeds))
      if (use.port)
        inputs[*use.port] = fed;
    return engine->attempt(number, options, inputs, observer);
  }

  std::unique_ptr<Engine> engine;
  std::vector<Use> uses;
  size_t number = 0;
  Options options;
};

/// The file's declaration of an output is a hint: it only names the dims that vary.
static void refineOutput(Declaration &declared, Declaration inferred) {
  if (declared.shape && declared.shape->size() == inferred.shape->size())
    for (auto [hint, dim] : llvm::zip(*declared.shape, *inferred.shape))
      if (!dim.value && !hint.name.empty())
        dim = hint;
  inferred.heldShape = declared.heldShape;
  declared = std::move(inferred);
}

Variants::Variants(ModelSource model, Options given, Cache cache, Reporter reporter)
    : source(std::move(model)), options(std::move(given)), cache(std::move(cache)),
      reporter(std::move(reporter)), ports(applyShapeOptions(source.signature(), options)) {
  // Feeding an initializer is what keeps it.
  options.keptInputs.clear();
  try {
    add(compile(options));
  } catch (const NeedsInputValues &) {
    return;
  } catch (const NeedsInputShapes &) {
    return;
  }
  for (auto [declared, inferred] :
       llvm::zip(ports.outputs, loaded->front()->engine->signature().outputs))
    refineOutput(declared, inferred);
}

std::shared_ptr<const Variants::List> Variants::snapshot() const {
  std::scoped_lock lock(listMutex);
  return loaded;
}

void Variants::add(std::shared_ptr<const Variant> variant) {
  auto list = std::make_shared<List>(*snapshot());
  if (list->size() == maxLoaded) {
    list->erase(list->begin() + 1);
    if (!std::exchange(hasUnloaded, true))
      reporter.warn(format("the inputs have needed more than {0} variants of the model, so older "
                           "ones are unloaded, and runs that need them again are slow\n"
                           "  hint: export the model with constants for axes and ranks",
                           maxLoaded));
  }
  list->push_back(std::move(variant));
  std::scoped_lock lock(listMutex);
  loaded = std::move(list);
}

std::shared_ptr<const Variants::Variant> Variants::compile(const Options &special) {
  auto variant = std::make_shared<Variant>();
  variant->engine = special.backend == Backend::Native
                        ? makeCachedEngine(source, special, cache, reporter)
                        : makeInterpretedEngine(source, special, reporter);
  variant->number = compiledCount++;
  variant->options = special;
  variant->uses.resize(ports.inputs.size() + ports.overridable.size());
  for (auto [port, input] : llvm::enumerate(variant->engine->signature().inputs))
    variant->uses[inputIndex(ports, input.name)].port = port;
  for (const auto &[name, value] : special.bound)
    if (!options.bound.contains(name))
      variant->uses[inputIndex(ports, name)].value = value;
  return variant;
}

/// A tensor's shape or, if a list's tensors have one rank, that of the first.
static std::optional<Extents> typicalShape(const Tensor &value) {
  if (!isList(value.dtype()))
    return Extents(value.shape());
  std::optional<Extents> first;
  for (const Tensor &item : value.items()) {
    std::optional<Extents> shape = typicalShape(item);
    if (!shape || (first && first->size() != shape->size()))
      return std::nullopt;
    if (!first)
      first = shape;
  }
  return first;
}

InputShapes Variants::shapesOf(const Feeds &feeds) const {
  InputShapes shapes;
  for (auto [index, fed] : llvm::enumerate(feeds))
    if (std::optional<Extents> shape = fed ? typicalShape(fed) : std::nullopt)
      shapes[inputAt(ports, index).name] = *shape;
  return shapes;
}

Options Variants::optionsFor(const Feeds &feeds) const {
  Options special = options;
  for (size_t index = ports.inputs.size(); index < feeds.size(); ++index)
    if (feeds[index])
      special.keptInputs.insert(inputAt(ports, index).name);
  return special;
}

/// Calls `import`, and adds to `special` what it asks for, until it asks no more.
void Variants::specializeUntilImported(Options &special, const Feeds &feeds,
                                       const InputShapes &shapes,
                                       function_ref<void()> import) const {
  while (true) {
    try {
      return import();
    } catch (const NeedsInputValues &need) {
      size_t before = special.bound.size();
      for (const std::string &name : need.inputs)
        if (const Tensor &fed = feeds[inputIndex(ports, name)])
          special.bound.try_emplace(name, Tensor::fromBytes(fed.dtype(), fed.shape(), fed.bytes()));
      if (special.bound.size() == before)
        throw;
    } catch (const NeedsInputShapes &) {
      if (special.witness)
        throw;
      special.witness = shapes;
    }
  }
}

/// Always oldest first, so that the same inputs go on getting the same bits.
std::optional<std::vector<Tensor>> Variants::tryEach(const List &variants, const Feeds &feeds,
                                                     const RunObserver &observer,
                                                     std::vector<Refusal> &refusals) const {
  for (const auto &variant : variants) {
    try {
      if (variant->accepts(feeds))
        return variant->run(feeds, observer);
    } catch (const GuardError &error) {
      // It was made for these shapes, so the data is at fault.
      if (!error.guess && variant->options.witness == shapesOf(feeds))
        throw;
      refusals.push_back({variant, error});
    }
  }
  return std::nullopt;
}

Options Variants::overcome(ArrayRef<Refusal> refusals, const Feeds &feeds) const {
  auto isUntried = [&](const Options &next) {
    return llvm::none_of(refusals, [&](const Refusal &refusal) {
      const Options &tried = refusal.variant->options;
      return tried.witness == next.witness && tried.refuted == next.refuted;
    });
  };
  // Whether this run has, in a variant that gave the same answers before that one.
  auto hasRefuted = [&](Guess guess, const Options &like) {
    auto earlier = [&](const std::set<Guess> &refuted) {
      return llvm::make_range(refuted.begin(),
                              refuted.lower_bound(std::min(guess, oppositeOf(guess))));
    };
    return llvm::any_of(refusals, [&](const Refusal &refusal) {
      const Options &tried = refusal.variant->options;
      return refusal.error.guess == guess && tried.witness == like.witness &&
             llvm::equal(earlier(tried.refuted), earlier(like.refuted));
    });
  };
  for (const auto &[variant, error] : llvm::reverse(refusals)) {
    Options next = variant->options;
    if (!error.guess) {
      next.witness = shapesOf(feeds);
      next.refuted.clear();
    } else if (!next.refuted.contains(oppositeOf(*error.guess)) ||
               hasRefuted(oppositeOf(*error.guess), next)) {
      // Another answer leads to other questions after it. With both refuted, a loop is unrolled.
      next.refuted.erase(next.refuted.upper_bound(std::max(*error.guess, oppositeOf(*error.guess))),
                         next.refuted.end());
      next.refuted.insert(*error.guess);
    }
    if (isUntried(next))
      return next;
  }
  throw refusals.back().error;
}

std::vector<Tensor> Variants::run(const Feeds &feeds, const RunObserver &observer) {
  std::vector<Refusal> refusals;
  std::shared_ptr<const List> tried = snapshot();
  if (auto outputs = tryEach(*tried, feeds, observer, refusals))
    return std::move(*outputs);

  std::scoped_lock lock(compileMutex);
  if (std::shared_ptr<const List> latest = snapshot(); latest != tried)
    if (auto outputs = tryEach(*latest, feeds, observer, refusals))
      return std::move(*outputs);

  // Each round adds a witness or settles a guess.
  for (size_t rounds = 0;;) {
    Options special = refusals.empty() ? optionsFor(feeds) : overcome(refusals, feeds);
    std::shared_ptr<const Variant> variant;
    specializeUntilImported(special, feeds, shapesOf(feeds), [&] { variant = compile(special); });
    reporter.note(describeVariant(special, refusals.empty() ? "" : refusals.back().error.what()));
    add(variant);
    size_t before = refusals.size();
    if (auto outputs = tryEach({variant}, feeds, observer, refusals))
      return std::move(*outputs);
    if (refusals.size() == before)
      throw InternalError("a variant does not accept the inputs that it was made for");
    if (++rounds == maxLoaded)
      throw refusals.back().error;
  }
}

std::string Variants::describeVariant(const Options &special, StringRef refusal) const {
  std::string text = "this run needs a variant of the model";
  for (const std::string &name : special.keptInputs)
    text += format("\n  the initializer '{0}' is fed", name);
  for (const std::string &name : llvm::make_first_range(special.bound))
    if (!options.bound.contains(name))
      text += format("\n  its structure depends on the value of '{0}'", name);
  if (!refusal.empty())
    text += format("\n  a guard failed: {0}", refusal);
  else if (special.witness)
    text += "\n  its structure depends on the inputs' shapes";
  return text;
}

InputHints Variants::inputHints(const Feeds &given) const {
  InputShapes shapes = shapesOf(given), guessed = shapes;
  for (const Declaration &input : ports.inputs) {
    if (!input.shape || shapes.contains(input.name))
      continue;
    Extents &shape = guessed[input.name];
    for (auto [axis, dim] : llvm::enumerate(*input.shape))
      shape.push_back(dim.value.value_or(usualExtent(dim.name, axis, std::ssize(*input.shape))));
  }

  InputHints hints;
  Options special = optionsFor(given);
  special.watch = {};
  try {
    specializeUntilImported(special, given, guessed, [&] {
      Compilation compilation(special, Reporter());
      compilation.import(source.load());
      hints = analyzeInputs(compilation.graph(), shapes);
    });
  } catch (const NeedsInputValues &need) {
    fail<InputError>("{0} cannot be made up, because the model's structure depends on it\n"
                     "  hint: give it with -i, and add --fill-missing for the others",
                     quoteAll(SmallVector<StringRef>(need.inputs.begin(), need.inputs.end())));
  }
  return hints;
}

} // namespace glassine
