#pragma once

#include <cstdint>

/// An ensemble of decision trees as the importer lays it out.
namespace glassine::runtime::forest {

/// How a feature compares with a threshold. The bits are `<=` and `>=`.
enum Outcome : uint8_t { Missing = 0, Below = 1, Above = 2, Same = 3 };

/// A row of an int32 table. Both children of a leaf are the leaf itself.
struct Branch {
  int32_t feature;
  /// Has the bit of each `Outcome` that leads to the second child.
  int32_t test;
  int32_t children[2];
};

/// Numbered as in TreeEnsemble.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

} // namespace glassine::runtime::forest
