#include "compile/Compile.h"
#include "compile/InputChecks.h"
#include "import/Import.h"
#include "session/Engine.h"
#include "support/Digest.h"
#include "support/TemporaryFolder.h"
#include "target/Target.h"

#include "llvm/ADT/ScopeExit.h"

#include <typeinfo>

namespace glassine {

/// Covers everything that the library depends on.
static std::string keyOf(const ModelSource &source, const Options &options) {
  Target target = Target::named(options.cpu);
  Digest key = Cache::keyFor("library");
  key << source.identity() << options.optimize << target.triple << target.cpu
      << llvm::join(target.features, ",") << options.foldGrowthLimit;
  for (const std::string &name : options.disabledRewrites)
    key << "disabled" << name;
  for (const auto &[name, value] : options.dims)
    key << "dim" << name << value;
  for (const auto &[name, shape] : options.shapes)
    key << "shape" << name << shape;
  for (const auto &[name, tensor] : options.bound)
    key << "bound" << name << contentsAsText(tensor);
  for (const std::string &name : options.keptInputs)
    key << "kept" << name;
  for (Guess guess : options.refuted)
    key << "refuted" << guess;
  key << options.witness.has_value();
  for (const auto &[name, shape] : options.witness.value_or(InputShapes()))
    key << name << shape;
  return key.str();
}

static bool isWhole(const OutcomeRecord &outcome, const Cache &cache) {
  return outcome.library.empty() ||
         (cache.findFile(outcome.library) && cache.findFile(outcome.weights));
}

/// A refusal that a variant will overcome is a result too: it is kept so that the next session
/// need not parse the model to meet it again.
static OutcomeRecord compileInto(const Cache &cache, const ModelSource &source,
                                 const Options &options, Reporter reporter) {
  OutcomeRecord outcome;
  reporter.warn = [&](const std::string &message) { outcome.warnings.push_back(message); };
  try {
    TemporaryFolder folder(cache.folder());
    LibraryFiles files(folder.file("libmodel.so"));
    buildLibrary(source, files, options, reporter);
    outcome.library = cache.storeFile(files.library);
    outcome.weights = cache.storeFile(files.weights);
  } catch (const NeedsInputValues &refusal) {
    outcome.refusal = refusal.what();
    outcome.neededValues = refusal.inputs;
  } catch (const NeedsInputShapes &refusal) {
    outcome.refusal = refusal.what();
  }
  return outcome;
}

/// Absent if the cache cannot be written.
static std::optional<OutcomeRecord> findOrCompile(const Cache &cache, StringRef key,
                                                  const ModelSource &source, const Options &options,
                                                  const Reporter &reporter, double &compileMs) {
  try {
    cache.restoreFolder();
    auto outcome = decode<OutcomeRecord>(cache.findRecord(key).value_or(""));
    if (outcome && isWhole(*outcome, cache))
      return outcome;
    Timings::Clock::time_point start = Timings::Clock::now();
    outcome = compileInto(cache, source, options, reporter);
    compileMs = Timings::millisecondsSince(start);
    cache.storeRecord(key, encode(*outcome));
    return outcome;
  } catch (const Error &error) {
    // Only a file that cannot be written has no more exact type.
    if (typeid(error) != typeid(Error))
      throw;
    warnOfCache(reporter, error.what());
    return std::nullopt;
  }
}

std::unique_ptr<Engine> makeCachedEngine(const ModelSource &source, const Options &options,
                                         const Cache &cache, const Reporter &reporter) {
  Timings::Clock::time_point start = Timings::Clock::now();
  double compileMs = 0;
  auto load = [&](StringRef library, StringRef weights) {
    std::unique_ptr<Engine> engine = NativeEngine::load(library, weights, options);
    engine->startup = {Timings::millisecondsSince(start) - compileMs, compileMs};
    return engine;
  };
  std::string key = keyOf(source, options);
  std::optional<OutcomeRecord> outcome =
      cache.isOn() ? findOrCompile(cache, key, source, options, reporter, compileMs) : std::nullopt;
  if (outcome) {
    // Only once it is loaded, since a cache of size 0 keeps not even this entry.
    auto evict = llvm::make_scope_exit([&] {
      if (compileMs > 0)
        cache.evict({Cache::recordName(key), outcome->library, outcome->weights});
    });
    llvm::for_each(outcome->warnings, reporter.warn);
    if (!outcome->neededValues.empty())
      throw NeedsInputValues(outcome->refusal, outcome->neededValues);
    if (outcome->library.empty())
      throw NeedsInputShapes(outcome->refusal);
    try {
      return load(cache.pathOf(outcome->library), cache.pathOf(outcome->weights));
    } catch (const ModelError &) {
      // Another process may have evicted it just now.
      if (isWhole(*outcome, cache))
        throw;
    }
  }

  // Once both files are mapped, they need no names.
  TemporaryFolder folder;
  LibraryFiles files(folder.file("libmodel.so"));
  buildLibrary(source, files, options, reporter);
  compileMs = Timings::millisecondsSince(start);
  return load(files.library, files.weights);
}

} // namespace glassine
