#pragma once

#include "compile/ModelSource.h"
#include "compile/Options.h"
#include "support/Digest.h"

namespace glassine {

/// The user's folder of earlier results. It holds small records, found by key, and files, named
/// after their contents. Each appears atomically and is checked when it is read, so a damaged one
/// is simply absent, and processes need no lock.
class Cache : public ModelRecordStore {
public:
  /// A cache that holds nothing and keeps nothing.
  Cache() = default;

  /// Makes the folder if need be. If that fails, it warns and returns a cache that is off.
  static Cache open(const Options &options, const Reporter &reporter);

  /// The start of every key: this build of Glassine, and what the record is for.
  static Digest keyFor(StringRef kind);

  bool isOn() const { return !path.empty(); }
  StringRef folder() const { return path; }

  std::optional<std::string> findRecord(StringRef key) const;
  /// Throws `FileError`.
  void storeRecord(StringRef key, StringRef record) const;

  std::optional<ModelRecord> findModel(StringRef digest) const override;
  void storeModel(StringRef digest, const ModelRecord &record) const override;
  std::optional<std::string> digestOfUnchanged(StringRef file) const override;

  /// The path of a file that `storeFile` named.
  std::optional<std::string> findFile(StringRef name) const;
  /// Moves a file from a subfolder into the cache, unless an equal one is there, and returns its
  /// name. Throws `FileError`.
  std::string storeFile(StringRef file) const;
  /// Removes the least recently used files until the rest fit the size limit, and also the
  /// leftovers of killed processes. A process that has a removed file mapped can go on using it.
  /// The files in `newest` stay even if they alone exceed a limit above 0, or else every start
  /// would compile them again.
  void evict(ArrayRef<std::string> newest) const;
  /// Makes the folder again if it was deleted. Throws `FileError`.
  void restoreFolder() const;

  static std::string recordName(StringRef key) { return key.str() + ".record"; }
  std::string pathOf(StringRef name) const { return path + "/" + name.str(); }

private:
  /// Stores a record that only saves time, and so need not be stored.
  void tryToStore(StringRef key, StringRef record) const;
  /// Notes the digest of one of the cache's own files, which it has just written or touched.
  void rememberDigest(StringRef name) const;

  std::string path;
  int64_t maxBytes = 0;
};

/// Tells the user that the cache cannot be used, and why.
void warnOfCache(const Reporter &reporter, StringRef cause);

} // namespace glassine
