#pragma once

#include "tensor/Tensor.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <functional>
#include <memory>
#include <string>

namespace glassine {

/// The bytes that `#gl.stored` constants refer to: mapped files by path, and computed tensors by
/// the hash of their contents. An MLIR context never frees an attribute, so weights cannot be one.
class ConstantStore {
public:
  /// Registers bytes that `owner` keeps alive.
  void add(StringRef source, StringRef bytes, std::shared_ptr<const void> owner);

  /// Registers a tensor that no file holds, and returns its source.
  std::string add(const Tensor &tensor);

  /// The bytes of a source. One that is not registered is mapped as a file, or throws `Error`.
  StringRef bytes(StringRef source);

  /// Whether the source is a computed tensor and not a file.
  static bool isComputed(StringRef source);

  /// Copies the files' bytes into memory, for IR that outlives its compilation: a mapping would
  /// change, or fault, if its file were rewritten.
  void detachFromFiles();

  /// Does without that copy, for the length of one task. From now on `bytes` throws `ModelError`
  /// for a file that has been written to, and first gives back the pages of earlier reads.
  void watchFiles();

  /// Frees the computed tensors that are not in `sources`.
  void keepOnly(const llvm::StringSet<> &sources);

private:
  struct Entry {
    StringRef bytes;
    std::shared_ptr<const void> owner;
    /// Empty unless the file is watched.
    std::function<bool()> hasChanged;
  };
  llvm::StringMap<Entry> entries;
};

} // namespace glassine
