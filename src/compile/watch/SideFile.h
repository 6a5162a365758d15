#pragma once

#include "ir/ConstantStore.h"

#include <set>

namespace glassine {

/// A file beside dumps with the bytes of constants that are in none of the model's files. Entries
/// are only ever added, so one side file serves all the dumps in a folder.
class SideFile {
public:
  /// Nothing is written until there is something to hold.
  explicit SideFile(std::string path) : path(std::move(path)) {}

  /// Writes the sources that it does not hold yet. Throws `Error`.
  void save(const std::set<std::string> &sources, ConstantStore &store);

  /// Puts sources in the store. Throws `ModelError` for one that is missing or changed.
  void load(const std::set<std::string> &sources, ConstantStore &store);

  bool holds(const std::set<std::string> &sources) const {
    return std::ranges::includes(held, sources);
  }

  const std::string path;

private:
  std::set<std::string> held;
};

} // namespace glassine
