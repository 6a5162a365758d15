#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// Where a generator puts the anchor's results. They go through the epilogue, which is the ops
/// fused after the anchor, and into the kernel's stores.
class Sink {
public:
  explicit Sink(Kernel &kernel) : kernel(&kernel), stores(kernel.stores) {}

  struct Result {
    Point point;
    Number value;
  };

  void put(const Point &point, const Number &value) const { put(Result{point, value}); }
  /// The epilogues of several results are all computed before any is stored, so they overlap in
  /// time.
  void put(ArrayRef<Result> results) const;

  /// Gives up the stores of a rowwise anchor's prologue, which the caller makes as it reads the
  /// input.
  SmallVector<StoreOp> takePrologueStores();
  /// The same sink, for a caller who has made that store already.
  Sink without(StoreOp store) const;

private:
  Kernel *kernel;
  SmallVector<StoreOp> stores;
};

} // namespace glassine
