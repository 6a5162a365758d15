#pragma once

#include "compile/InputHints.h"
#include "compile/ModelSource.h"
#include "session/Destination.h"
#include "session/RunHooks.h"
#include "tensor/NamedTensor.h"

namespace glassine {

class NativeEngine;
class Variants;

/// A model that is ready to run, on any number of threads at once, whatever the engine.
class Session {
public:
  /// Opens a model's file or a compiled library. Both throw `ModelError`, or `InputError` for
  /// options that do not fit the model.
  static Session fromPath(StringRef path, const Options &options, const Reporter &reporter);
  static Session fromBytes(std::string bytes, const Options &options, const Reporter &reporter);

  Session(Session &&) noexcept;
  ~Session();

  /// The model's signature, with the shape options applied.
  const Signature &signature() const { return ports; }
  const ModelMetadata &metadata() const { return about; }

  /// Returns the outputs that are named, or else all. The inputs are only read during the call,
  /// and the outputs share no memory with them. Those that have a destination are written there,
  /// and come back null. Throws `InputError` or `RunError`.
  std::vector<Tensor> run(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> outputNames = {},
                          const RunHooks &hooks = {}, Destinations destinations = {}) const;

  /// The outputs that a run can extend in place. A model that is compiled only once it has inputs
  /// has none until then.
  ArrayRef<CachePorts> caches() const;

  /// The options that the session was opened with.
  const Options &options() const;
  bool isLibrary() const { return library != nullptr; }
  /// Throws `Error` for a library, which has none.
  const ModelSource &source() const;
  /// Tells the `FileLedger` of the files that it was opened from.
  void noteFiles() const;
  /// The options of the variant that serves the inputs. Finding it takes a run, whose failure in a
  /// node is ignored.
  Options optionsFor(ArrayRef<NamedTensor> inputs) const;

  /// The start-up times of an attempt's variant, including the time to read the model.
  Startup startupOf(const Attempt &attempt) const;

  /// Valid shapes and ranges for the inputs, to go with those that are given.
  InputHints inputHints(ArrayRef<NamedTensor> given) const;

private:
  explicit Session(std::unique_ptr<Variants> model);
  Session(std::unique_ptr<NativeEngine> engine, StringRef path, Options options);

  Signature ports;
  ModelMetadata about;
  // Exactly one of the two is set: a library has no model to make variants of.
  std::unique_ptr<Variants> variants;
  std::unique_ptr<NativeEngine> library;
  InputHints libraryHints;
  Options libraryOptions;
};

} // namespace glassine
