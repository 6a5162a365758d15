#pragma once

#include "cache/Cache.h"
#include "compile/InputChecks.h"
#include "session/Engine.h"
#include "session/inputs/Feeds.h"
#include "support/PatientMutex.h"

#include <mutex>

namespace glassine {

/// The compilations of one model: the general one, and those made for runs that it cannot serve.
/// Any number of threads may use it.
class Variants {
public:
  /// Beyond this many, the oldest special variant is unloaded for each new one.
  static constexpr size_t maxLoaded = 32;

  /// Compiles the general variant, unless it needs the shapes or values of a run.
  Variants(ModelSource source, Options options, Cache cache, Reporter reporter);

  const Signature &signature() const { return ports; }
  const Options &generalOptions() const { return options; }
  const ModelSource &model() const { return source; }
  const ModelMetadata &metadata() const { return source.metadata(); }

  /// Runs the first variant that accepts the inputs, or else a new one.
  std::vector<Tensor> run(const Feeds &feeds, const RunObserver &observer);

  /// What the graph shows of valid inputs, when some are given. It imports the model.
  InputHints inputHints(const Feeds &given) const;

private:
  struct Variant;
  using List = std::vector<std::shared_ptr<const Variant>>;
  struct Refusal {
    std::shared_ptr<const Variant> variant;
    GuardError error;
  };

  std::shared_ptr<const List> snapshot() const;
  std::shared_ptr<const Variant> compile(const Options &special);
  void add(std::shared_ptr<const Variant> variant);
  /// Absent if none accepts the inputs. Each failed guard joins `refusals`.
  std::optional<std::vector<Tensor>> tryEach(const List &variants, const Feeds &feeds,
                                             const RunObserver &observer,
                                             std::vector<Refusal> &refusals) const;
  /// The options of a variant that gets further. Throws the last refusal if there can be none.
  Options overcome(ArrayRef<Refusal> refusals, const Feeds &feeds) const;
  std::string describeVariant(const Options &special, StringRef refusal) const;
  std::map<std::string, Extents> shapesOf(const Feeds &feeds) const;
  Options optionsFor(const Feeds &feeds) const;
  void specializeUntilImported(Options &special, const Feeds &feeds,
                               const std::map<std::string, Extents> &shapes,
                               function_ref<void()> import) const;

  ModelSource source;
  Options options;
  Cache cache;
  Reporter reporter;
  Signature ports;

  /// The list is replaced and never changed, so runs go on while a variant compiles.
  std::shared_ptr<const List> loaded = std::make_shared<List>();
  mutable std::mutex listMutex;
  PatientMutex compileMutex;
  size_t compiledCount = 0;
  bool hasUnloaded = false;
};

} // namespace glassine
