#pragma once

#include "cache/Cache.h"
#include "compile/InputChecks.h"
#include "session/Engine.h"
#include "session/inputs/Feeds.h"
#include "support/InterruptibleMutex.h"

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
  std::vector<Tensor> run(const Feeds &feeds, const RunHooks &hooks, Destinations destinations);

  /// The caches of the oldest variant, if there is one yet.
  ArrayRef<CachePorts> caches() const;

  /// Imports the model, to find valid shapes and ranges for the inputs that are not given.
  InputHints inputHints(const Feeds &given) const;

private:
  struct Variant;
  using List = std::vector<std::shared_ptr<const Variant>>;

  std::shared_ptr<const List> snapshot() const;
  std::shared_ptr<const Variant> compile(const Specialization &specialization);
  void add(std::shared_ptr<const Variant> variant);
  /// Runs the first of the variants that accepts the inputs. Each failed guard joins `failures`.
  std::optional<std::vector<Tensor>> tryEach(const List &variants, const Feeds &feeds,
                                             const RunHooks &hooks, Destinations destinations,
                                             std::vector<GuardError> &failures) const;
  std::string describeVariant(const Specialization &specialization, StringRef failure) const;
  ExampleRun exampleOf(const Feeds &feeds) const;
  /// The user's specialization, with the initializers that are fed kept as inputs.
  Specialization specializationFor(const Feeds &feeds) const;

  ModelSource source;
  Options options;
  Cache cache;
  Reporter reporter;
  Signature ports;

  /// The list is replaced and never changed, so runs go on while a variant compiles.
  std::shared_ptr<const List> loaded = std::make_shared<List>();
  mutable std::mutex listMutex;
  InterruptibleMutex compileMutex;
  size_t compiledCount = 0;
  bool hasUnloaded = false;
};

} // namespace glassine
