#pragma once

#include "cache/Cache.h"
#include "compile/ModelSource.h"
#include "session/Destination.h"
#include "session/RunHooks.h"

namespace glassine {

/// One compilation of a model, ready to run on any number of threads at once.
class Engine {
public:
  virtual ~Engine() = default;

  /// The ports as they were compiled, all with a type and a rank. None is overridable.
  const Signature &signature() const { return ports; }

  ArrayRef<CachePorts> caches() const { return cachePorts; }

  /// The inputs must fit the signature. An input or output that is in place has only its shape and
  /// its first element's address. Throws `GuardError` or `RunError`.
  virtual std::vector<Tensor> run(ArrayRef<Tensor> inputs, const StepHook &hook = {},
                                  const InPlace &inPlace = {}) = 0;

  /// Runs as one attempt of a session, which `hooks` are told of. The inputs in `destinations` have
  /// only a shape and an address, and the outputs that go there come back null.
  std::vector<Tensor> attempt(size_t variant, const Options &options, ArrayRef<Tensor> inputs,
                              const RunHooks &hooks, Destinations destinations);

  /// Visits the steps that a hook would see, without running. Their tensors have no shapes or data.
  virtual void listSteps(function_ref<void(const glassine_step &step)> visit) const = 0;

  Startup startup;

protected:
  static Declaration declare(StringRef name, DType dtype, std::vector<DeclaredDim> shape,
                             StringRef notation);

  Signature ports;
  std::vector<CachePorts> cachePorts;
};

/// A compiled library, which is called through its C API alone.
class NativeEngine : public Engine {
public:
  /// Whether a file is a library and not a model.
  static bool isLibrary(StringRef path);

  /// Loads a user's library, with the weights beside it. Throws `ModelError`.
  static std::unique_ptr<NativeEngine> open(StringRef path, const Options &options);

  /// Loads a whole library from a path that no other library has had in this process.
  static std::unique_ptr<NativeEngine> load(StringRef path, StringRef weights,
                                            const Options &options);

  virtual StringRef metadata() const = 0;
  /// Tells the `FileLedger` of a user's library and its weights, as `open` did.
  void noteFiles() const;

private:
  std::vector<std::string> userFiles;
};

// Both throw as `importModel` does.

/// Loads the model's library from the cache, having compiled it if it is not there.
std::unique_ptr<Engine> makeCachedEngine(const ModelSource &source, const Options &options,
                                         const Cache &cache, const Reporter &reporter);

/// Interprets the imported graph at `-O0`, and otherwise the optimised one. Each op but a constant
/// is a step, which lists its result and no reads.
std::unique_ptr<Engine> makeInterpretedEngine(const ModelSource &source, const Options &options,
                                              const Reporter &reporter);

} // namespace glassine
