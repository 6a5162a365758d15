#include "compile/Compilation.h"
#include "compile/Compile.h"
#include "compile/InputChecks.h"
#include "session/Engine.h"
#include "support/Digest.h"
#include "support/TemporaryFolder.h"
#include "target/Target.h"

#include "llvm/ADT/ScopeExit.h"

// Binding a struct's fields as a pack means that no field can be left out of the key.
#pragma clang diagnostic ignored "-Wc++26-extensions"

namespace glassine {

/// Hashes a number, a string, a tensor, or any container or struct of those.
template <typename T>
static void addToKey(Digest &key, const T &value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    key << static_cast<int64_t>(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    key << value;
  } else if constexpr (std::is_same_v<T, Tensor>) {
    key << contentsAsText(value);
  } else if constexpr (requires { value.has_value(); }) {
    key << value.has_value();
    if (value)
      addToKey(key, *value);
  } else if constexpr (requires { value.size(); }) {
    key << std::ssize(value);
    for (const auto &element : value)
      addToKey(key, element);
  } else {
    const auto &[... fields] = value;
    (addToKey(key, fields), ...);
  }
}

/// A shape rule is the user's code, and may read anything. Only an import shows what it answers.
static std::string importedGraph(const ModelSource &source, const Options &options) {
  Compilation compilation(options, Reporter());
  compilation.import(source.load());
  std::string text;
  llvm::raw_string_ostream stream(text);
  compilation.module().print(stream);
  return text;
}

/// A digest of everything that the library depends on.
static std::string keyOf(const ModelSource &source, const Options &options) {
  // An empty name means the host's CPU, and machines may share a cache.
  Target target = Target::named(options.code.cpu);
  Digest key = Cache::keyFor("library");
  key << source.identity() << target.triple << target.cpu << llvm::join(target.features, ",");
  addToKey(key, options.specialization);
  addToKey(key, options.code);
  if (source.needsCustomOps())
    key << importedGraph(source, options);
  return key.str();
}

static bool isWhole(const OutcomeRecord &outcome, const Cache &cache) {
  return outcome.library.empty() ||
         (cache.findFile(outcome.library) && cache.findFile(outcome.weights));
}

/// `NeedsInputs` is cached as a result too, so that the next session need not parse the model only
/// to meet it again.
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
  } catch (const NeedsInputs &need) {
    outcome.refusal = need.what();
    outcome.neededValues = need.values;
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
  } catch (const FileError &error) {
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
  std::string key = cache.isOn() ? keyOf(source, options) : "";
  std::optional<OutcomeRecord> outcome =
      cache.isOn() ? findOrCompile(cache, key, source, options, reporter, compileMs) : std::nullopt;
  if (outcome) {
    // Eviction waits until the library is loaded, since a cache of size 0 removes even this entry.
    auto evict = llvm::make_scope_exit([&] {
      if (compileMs > 0)
        cache.evict({Cache::recordName(key), outcome->library, outcome->weights});
    });
    llvm::for_each(outcome->warnings, reporter.warn);
    if (outcome->library.empty())
      throw NeedsInputs(outcome->refusal, outcome->neededValues);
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
