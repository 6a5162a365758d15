#pragma once

#include "interp/Bindings.h"
#include "ir/Dialect.h"

namespace glassine {

/// What the interpreter takes for one op, roughly. In doubles, which no shape can overflow.
struct Cost {
  /// The elements in memory at once: the operands, the result and the copies between.
  double elements;
  double steps;

  /// Whether the compiler may spend that on one constant: about a second.
  bool isAffordable() const { return elements <= 1 << 26 && steps <= 1 << 28; }
};

/// The cost of a tensor op, all of whose symbols `bindings` must have.
Cost costOf(Operation *op, const Bindings &bindings = {});

} // namespace glassine
