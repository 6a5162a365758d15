#pragma once

#include "ir/Dialect.h"

namespace glassine {

/// A use of one of the runtime's routines, whose definition says what it takes and makes.
struct Call {
  struct Result {
    DType dtype;
    /// A dim that the routine decides is a symbol from `Node::sizeFromRun`.
    Shape shape;
  };

  StringRef routine;
  SmallVector<Value> operands;
  SmallVector<Result, 2> results;
  Shape integers;
  std::vector<std::string> texts;
  /// Whether its results follow from its arguments alone, as random numbers do not. Such a call on
  /// small constants is evaluated during import.
  bool isPure = true;
};

} // namespace glassine
