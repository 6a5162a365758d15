#pragma once

#include "codegen/generators/common/Kernel.h"

namespace glassine {

/// Emits the values that a kernel's loads, constants and pointwise ops have at one point, each
/// once. This is all there is to fusion: prologues and epilogues are just such values.
class Elements {
public:
  Elements(Kernel &kernel, const Point &point) : kernel(kernel), point(point) {}

  Number of(Value tensor);

  /// Gives a tensor its value here, so that it is not computed.
  void define(Value tensor, const Number &value) { known[tensor] = value; }

  /// Gives the anchor its value here, which is rounded to its type.
  Elements &withAnchor(const Number &result);

  /// Computes all the values and only then stores them, so a result may overwrite an operand.
  void store(ArrayRef<StoreOp> stores) { storeAll(*this, stores); }
  /// The same at several points, whose computations then overlap in time.
  static void storeAll(llvm::MutableArrayRef<Elements> points, ArrayRef<StoreOp> stores);

  /// Applies the update that a scatter has here, in the buffer of its data.
  void scatter(ScatterOp op);

private:
  Number compute(Operation *op);
  /// Where in its data a gather or a scatter goes here. Indices out of range are reported.
  Address indexed(Operation *op, mlir::ValueRange indexOperands, ArrayRef<int64_t> axes);
  Number map(MapOp op);
  Number gather(GatherOp op);
  Number pad(PadOp op);
  Number dims(DimsOp op);

  Kernel &kernel;
  Point point;
  llvm::DenseMap<Value, Number> known;
};

} // namespace glassine
