#pragma once

#include "compile/InputHints.h"
#include "import/model/Model.h"

/// The records that the cache and compiled libraries store as JSON.
namespace glassine {

/// All that a session needs of a model whose library is in the cache.
struct ModelRecord {
  Signature signature;
  ModelMetadata metadata;
  /// Relative to the model's folder.
  std::vector<std::string> externalFiles;
  /// Whether it has ops that only the user can supply.
  bool needsCustomOps = false;
};

/// How a compilation ended, in the cache.
struct OutcomeRecord {
  /// The names of files in the cache. They are empty if import threw `NeedsInputs`, whose contents
  /// the next two fields then hold.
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
