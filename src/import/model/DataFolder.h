#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// The folder that holds a model's external data. A model may come from anyone, and can return
/// whatever it reads as an output, so it is confined to this folder.
class DataFolder {
public:
  /// For a model in memory, which then can have no external data.
  DataFolder() = default;
  explicit DataFolder(StringRef folder);
  /// The folder of a model's file. If that file is a link, its data may be links into the folder of
  /// its target, as in a Hugging Face cache.
  static DataFolder ofModel(StringRef path);

  /// Absolute, or empty if there is none.
  StringRef path() const { return folder; }

  /// The absolute path of a tensor's `location`, which need not exist. Throws `ModelError` if it
  /// leads out of the folder, by its text or through a link.
  std::string resolve(StringRef location) const;

private:
  std::string folder;
  /// Where links may lead. These paths have no links themselves.
  SmallVector<std::string, 2> roots;
};

/// The path from the root, with its links left as they are. Throws `ModelError`.
std::string makeAbsolute(StringRef path);

} // namespace glassine
