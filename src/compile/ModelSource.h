#pragma once

#include "compile/Options.h"
#include "compile/Records.h"
#include "compile/watch/Timings.h"

#include "llvm/Support/FileSystem/UniqueID.h"

namespace glassine {

/// Remembers what parsing has shown of each model, under a digest of the model's file.
class ModelRecordStore {
public:
  virtual ~ModelRecordStore() = default;
  virtual std::optional<ModelRecord> findModel(StringRef digest) const = 0;
  virtual void storeModel(StringRef digest, const ModelRecord &record) const = 0;
  /// As `digestOfFile`, which it may remember for a file that has not been written to since.
  virtual std::optional<std::string> digestOfUnchanged(StringRef path) const = 0;
};

/// A model that can be read again whenever a variant needs it, and that meanwhile takes no memory
/// if it is a file. It is only parsed if the store does not know it.
class ModelSource {
public:
  /// Both throw `ModelError`. Bytes can have external data only if its folder is named.
  static ModelSource fromPath(StringRef path, const ModelRecordStore *store = nullptr);
  static ModelSource fromBytes(std::string bytes, StringRef dataFolder = "",
                               const ModelRecordStore *store = nullptr);

  const Signature &signature() const { return record.signature; }
  const ModelMetadata &metadata() const { return record.metadata; }
  bool needsCustomOps() const { return record.needsCustomOps; }
  /// The file's absolute path, or else empty and the model's bytes.
  std::pair<StringRef, StringRef> origin() const { return {path, path.empty() ? held.bytes : ""}; }
  /// A digest of the model and its external data.
  StringRef identity() const { return wholeDigest; }
  /// Tells the `FileLedger` of the model's file and its external data, as opening it did.
  void noteFiles() const;

  /// How long it took to open and hash the model. Only the first compilation is charged with it.
  Timings::Duration takeOpeningTime() const { return std::exchange(uncountedTime, {}); }
  /// The same time as `takeOpeningTime`, on every call.
  Timings::Duration readingTime() const { return openingTime; }

  /// Throws `ModelError` if the model has been changed since, and the original is lost.
  Model load() const;
  /// Calls `use`, which may read the files that `load` has mapped, and then throws `ModelError` if
  /// one of them was written to meanwhile.
  void whileUnchanged(function_ref<void()> use) const;

private:
  void identify(StringRef givenPath, const ModelRecordStore *store);
  Model parseHeld() const;
  bool isText() const;
  std::vector<std::string> files() const;
  [[noreturn]] void failAsChanged() const;
  std::string digestWithExternalData(const ModelRecordStore *store = nullptr) const;

  /// Absolute, or empty for a model from memory.
  std::string path;
  DataFolder folder;
  llvm::sys::fs::UniqueID inode;
  /// The model's bytes. The mapping outlives a file that is removed or replaced, and is only read
  /// if that happens.
  MappedFile held;
  std::string fileDigest, wholeDigest;
  ModelRecord record;
  Timings::Duration openingTime{};
  mutable Timings::Duration uncountedTime{};
};

} // namespace glassine
