#pragma once

#include "ir/Dim.h"
#include "runtime/Program.h"

#include <map>

namespace glassine {

/// Gives each dim a slot, and adds the steps that compute it.
class DimTable {
public:
  using Slot = runtime::Slot;

  explicit DimTable(runtime::Program &program) : program(program) {}

  /// A symbol that a step defines, and not an input's shape.
  Slot defineFromData(const Dim &symbol);
  Slot slot(const Dim &dim);
  std::vector<Slot> slotsOf(ArrayRef<Dim> dims);

  bool dependsOnData(Slot slot) const { return fromData[slot]; }
  /// The list for a step: the one that every run does if it depends on data, or else the one that
  /// only new input shapes repeat.
  std::vector<runtime::Step> &stepsFor(bool data) { return data ? program.steps : program.setup; }

  /// The number of the next step, which is then never merged into the one before.
  uint32_t jumpTarget();
  /// Forgets the slots from `first` on that the steps compute, as those in a region may not run.
  void forgetSince(Slot first);

private:
  Slot compute(const Dim &dim);
  Slot binary(runtime::DimExpr::Kind kind, const Dim &a, const Dim &b);
  Slot append(runtime::DimExpr expression, bool data);

  runtime::Program &program;
  std::map<Dim, Slot, Dim::Less> slots;
  std::vector<bool> fromData;
  /// In the order of the slots.
  std::vector<std::pair<Slot, Dim>> computedFromData;
  size_t joinPoint = 0;
};

} // namespace glassine
