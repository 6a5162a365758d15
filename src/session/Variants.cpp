#include "session/Variants.h"

#include "compile/Compilation.h"
#include "compile/InputAnalysis.h"
#include "session/inputs/Feeds.h"
#include "support/Suggest.h"

namespace glassine {

struct Variants::Variant {
  /// How the variant uses one of the session's inputs: as the engine's input number `port`, or with
  /// `value` compiled in. With neither, the variant uses the input's initializer.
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

  std::vector<Tensor> run(const Feeds &feeds, const RunHooks &hooks,
                          Destinations destinations) const {
    Feeds inputs(engine->signature().inputs.size());
    for (auto [use, fed] : llvm::zip(uses, feeds))
      if (use.port)
        inputs[*use.port] = fed;
    return engine->attempt(number, options, inputs, hooks, destinations);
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
  // In a session, an initializer stays an input only in the variants of runs that feed it.
  options.specialization.keptInputs.clear();
  try {
    add(compile(options.specialization));
  } catch (const NeedsInputs &) {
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

ArrayRef<CachePorts> Variants::caches() const {
  // The oldest variant is never unloaded.
  std::shared_ptr<const List> list = snapshot();
  return list->empty() ? ArrayRef<CachePorts>() : list->front()->engine->caches();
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

std::shared_ptr<const Variants::Variant> Variants::compile(const Specialization &specialization) {
  auto variant = std::make_shared<Variant>();
  variant->options = options;
  variant->options.specialization = specialization;
  variant->engine = options.backend == Backend::Native
                        ? makeCachedEngine(source, variant->options, cache, reporter)
                        : makeInterpretedEngine(source, variant->options, reporter);
  variant->number = compiledCount++;
  variant->uses.resize(ports.inputs.size() + ports.overridable.size());
  for (auto [port, input] : llvm::enumerate(variant->engine->signature().inputs))
    variant->uses[inputIndex(ports, input.name)].port = port;
  for (const auto &[name, value] : specialization.bound)
    if (!options.specialization.bound.contains(name))
      variant->uses[inputIndex(ports, name)].value = value;
  return variant;
}

ExampleRun Variants::exampleOf(const Feeds &feeds) const {
  std::vector<NamedTensor> inputs;
  for (auto [index, fed] : llvm::enumerate(feeds))
    if (fed)
      inputs.push_back({inputAt(ports, index).name, fed});
  return ExampleRun(inputs);
}

Specialization Variants::specializationFor(const Feeds &feeds) const {
  Specialization specialization = options.specialization;
  for (size_t index = ports.inputs.size(); index < feeds.size(); ++index)
    if (feeds[index])
      specialization.keptInputs.insert(inputAt(ports, index).name);
  return specialization;
}

/// The oldest variant always comes first, so that the same inputs go on getting the same bits.
std::optional<std::vector<Tensor>> Variants::tryEach(const List &variants, const Feeds &feeds,
                                                     const RunHooks &hooks,
                                                     Destinations destinations,
                                                     std::vector<GuardError> &failures) const {
  for (const auto &variant : variants) {
    try {
      if (variant->accepts(feeds))
        return variant->run(feeds, hooks, destinations);
    } catch (const GuardError &failure) {
      // If the variant was made for these very shapes, the inputs are at fault.
      if (!failure.guess && variant->options.specialization.witness == exampleOf(feeds).shapes)
        throw;
      failures.push_back(failure);
    }
  }
  return std::nullopt;
}

std::vector<Tensor> Variants::run(const Feeds &feeds, const RunHooks &hooks,
                                  Destinations destinations) {
  std::vector<GuardError> failures;
  std::shared_ptr<const List> tried = snapshot();
  if (auto outputs = tryEach(*tried, feeds, hooks, destinations, failures))
    return std::move(*outputs);

  std::scoped_lock lock(compileMutex);
  if (std::shared_ptr<const List> latest = snapshot(); latest != tried)
    if (auto outputs = tryEach(*latest, feeds, hooks, destinations, failures))
      return std::move(*outputs);

  ExampleRun example = exampleOf(feeds);
  Specialization wanted = specializationFor(feeds);
  for (const GuardError &failure : failures)
    wanted.refine(failure, example);
  std::vector<Tensor> outputs;
  wanted.retry(example, [&] {
    std::shared_ptr<const Variant> variant = compile(wanted);
    reporter.note(describeVariant(wanted, failures.empty() ? "" : failures.back().what()));
    add(variant);
    if (!variant->accepts(feeds))
      throw InternalError("a variant does not accept the inputs that it was made for");
    try {
      outputs = variant->run(feeds, hooks, destinations);
    } catch (const GuardError &failure) {
      failures.push_back(failure);
      throw;
    }
  });
  return outputs;
}

std::string Variants::describeVariant(const Specialization &specialization,
                                      StringRef failure) const {
  std::string text = "this run needs a variant of the model";
  for (const std::string &name : specialization.keptInputs)
    text += format("\n  the initializer '{0}' is fed", name);
  for (const std::string &name : llvm::make_first_range(specialization.bound))
    if (!options.specialization.bound.contains(name))
      text += format("\n  its structure depends on the value of '{0}'", name);
  if (!failure.empty())
    text += format("\n  a guard failed: {0}", failure);
  else if (specialization.witness)
    text += "\n  its structure depends on the inputs' shapes";
  return text;
}

InputHints Variants::inputHints(const Feeds &given) const {
  ExampleRun example = exampleOf(given);
  InputShapes shapes = example.shapes;
  for (const Declaration &input : ports.inputs) {
    if (!input.shape || shapes.contains(input.name))
      continue;
    Extents &shape = example.shapes[input.name];
    for (auto [axis, dim] : llvm::enumerate(*input.shape))
      shape.push_back(dim.value.value_or(typicalExtent(dim.name, axis, std::ssize(*input.shape))));
  }

  InputHints hints;
  Options quiet = options;
  quiet.specialization = specializationFor(given);
  quiet.watch = {};
  try {
    quiet.specialization.retry(example, [&] {
      Compilation compilation(quiet, Reporter());
      compilation.import(source.load());
      hints = analyzeInputs(compilation.graph(), shapes);
    });
  } catch (const NeedsInputs &need) {
    if (need.values.empty())
      throw;
    fail<InputError>("{0} cannot be made up, because the model's structure depends on it\n"
                     "  hint: give it with -i, and add --fill-missing for the others",
                     quoteAll(SmallVector<StringRef>(need.values.begin(), need.values.end())));
  }
  return hints;
}

} // namespace glassine
