#pragma once

#include "compile/InputHints.h"
#include "import/model/Model.h"

/// What the driver stores as JSON.
namespace glassine {

/// All that a session needs of a model whose library is in the cache.
struct ModelRecord {
  Signature signature;
  ModelMetadata metadata;
  /// Relative to the model's folder.
  std::vector<std::string> externalFiles;
};

/// How a compilation ended, in the cache.
struct OutcomeRecord {
  /// Files of the cache, or empty if import needs more: the values of `neededValues` or, if there
  /// are none, the inputs' shapes.
  std::string library, weights;
  std::string refusal;
  std::vector<std::string> neededValues;
  std::vector<std::string> warnings;
};

/// A library's metadata. Users keep it, so docs/c-api.md has its format.
struct LibraryRecord {
  std::string target, cpu;
  bool optimized = true;
  ModelMetadata model;
  InputHints inputs;
};

/// Both are defined for the three records.
template <typename Record>
std::string encode(const Record &record);
template <typename Record>
std::optional<Record> decode(StringRef text);

} // namespace glassine
