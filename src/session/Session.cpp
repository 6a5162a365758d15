#include "session/Session.h"

#include "cache/Cache.h"
#include "compile/Compile.h"
#include "session/Variants.h"
#include "session/inputs/Feeds.h"
#include "support/Error.h"

namespace glassine {

/// Only native code is cached. Watching passes or filtering rewrites needs a real compilation.
static Cache cacheFor(const Options &options, const Reporter &reporter) {
  checkPassOptions(options);
  bool isCached =
      options.backend == Backend::Native && !options.watch.isOn() && !options.admitRewrite;
  return isCached ? Cache::open(options, reporter) : Cache();
}

Session Session::fromPath(StringRef path, const Options &options, const Reporter &reporter) {
  if (NativeEngine::isLibrary(path)) {
    if (options.backend != Backend::Native || !options.code.optimize || !options.code.cpu.empty() ||
        !options.specialization.bound.empty())
      fail<Error>("'{0}' is already compiled, so its backend, optimisation level, CPU and bound "
                  "inputs cannot be chosen\n  hint: give the .onnx file instead",
                  path);
    if (options.watch.isOn() || !options.code.disabledRewrites.empty())
      fail<Error>("'{0}' is already compiled, so it has no passes to watch or change\n"
                  "  hint: give the .onnx file instead",
                  path);
    Timings::Clock::time_point start = Timings::Clock::now();
    std::unique_ptr<NativeEngine> engine = NativeEngine::open(path, options);
    engine->startup.loadMs = Timings::millisecondsSince(start);
    return {std::move(engine), path, options};
  }
  if (CompileSource::isDump(path))
    fail<Error>("'{0}' is IR, which cannot be run as it is\n"
                "  hint: compile it to a library, and run that",
                path);
  Cache cache = cacheFor(options, reporter);
  return Session(
      std::make_unique<Variants>(ModelSource::fromPath(path, &cache), options, cache, reporter));
}

Session Session::fromBytes(std::string bytes, const Options &options, const Reporter &reporter) {
  Cache cache = cacheFor(options, reporter);
  return Session(std::make_unique<Variants>(
      ModelSource::fromBytes(std::move(bytes), options.dataFolder, &cache), options, cache,
      reporter));
}

Session::Session(std::unique_ptr<Variants> model)
    : ports(model->signature()), about(model->metadata()), variants(std::move(model)) {}

Session::Session(std::unique_ptr<NativeEngine> engine, StringRef path, Options options)
    : ports(applyShapeOptions(engine->signature(), options)), library(std::move(engine)) {
  std::optional<LibraryRecord> record = decode<LibraryRecord>(library->metadata());
  if (!record)
    fail<ModelError>("cannot read '{0}': its metadata is damaged", path);
  about = std::move(record->model);
  libraryHints = std::move(record->inputs);
  libraryOptions = std::move(options);
}

Session::Session(Session &&) noexcept = default;
Session::~Session() = default;

ArrayRef<CachePorts> Session::caches() const {
  return variants ? variants->caches() : library->caches();
}

/// `inputs`, and those that lie in the destinations. A cache's elements have no bearing on which
/// variant runs, so it gets only a shape and an address, and the variant copies it if it must.
static SmallVector<NamedTensor, 0>
withInputsOf(Destinations destinations, ArrayRef<NamedTensor> inputs, ArrayRef<CachePorts> caches) {
  SmallVector<NamedTensor, 0> all(inputs);
  for (const Destination &own : destinations) {
    if (own.input.empty())
      continue;
    bool isCache = llvm::any_of(caches, [&](const CachePorts &cache) {
      return cache.output == own.output && cache.input == own.input;
    });
    all.push_back(
        {own.input, isCache ? Tensor(own.memory.dtype(), own.inputShape, own.memory.data(), nullptr)
                            : copyOfInput(own)});
  }
  return all;
}

std::vector<Tensor> Session::run(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> outputNames,
                                 const RunHooks &hooks, Destinations destinations) const {
  SmallVector<size_t> wanted;
  for (const std::string &name : outputNames)
    wanted.push_back(outputIndex(ports, name));
  SmallVector<NamedTensor, 0> all;
  if (!destinations.empty())
    inputs = all = withInputsOf(destinations, inputs, caches());
  Feeds feeds = checkFeeds(ports, inputs);
  std::vector<Tensor> outputs =
      variants ? variants->run(feeds, hooks, destinations)
               : library->attempt(0, libraryOptions, feeds, hooks, destinations);
  if (wanted.empty())
    return outputs;
  std::vector<Tensor> chosen;
  for (size_t index : wanted)
    chosen.push_back(outputs[index]);
  return chosen;
}

const Options &Session::options() const {
  return variants ? variants->generalOptions() : libraryOptions;
}

void Session::noteFiles() const { variants ? variants->model().noteFiles() : library->noteFiles(); }

const ModelSource &Session::source() const {
  if (isLibrary())
    throw Error("this needs the model's graph, which a compiled library does not have\n"
                "  hint: give the .onnx file instead");
  return variants->model();
}

Options Session::optionsFor(ArrayRef<NamedTensor> inputs) const {
  std::optional<Options> last;
  try {
    run(inputs, {}, {.begin = [&](const Attempt &attempt) { last = attempt.options; }});
  } catch (const RunError &) {
    if (!last)
      throw;
  }
  return last.value();
}

Startup Session::startupOf(const Attempt &attempt) const {
  Startup startup = attempt.engine.startup;
  if (variants)
    startup.loadMs += variants->model().readingTime().count();
  return startup;
}

InputHints Session::inputHints(ArrayRef<NamedTensor> given) const {
  Feeds feeds(ports.inputs.size() + ports.overridable.size());
  for (const auto &[name, tensor] : given)
    feeds[inputIndex(ports, name)] = checkInput(inputNamed(ports, name), tensor);
  return variants ? variants->inputHints(feeds) : libraryHints;
}

} // namespace glassine
