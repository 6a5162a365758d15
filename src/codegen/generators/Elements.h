#pragma once

#include "codegen/generators/Kernel.h"

namespace glassine {

/// How many vectors to take through a costly function at once, so that none waits for itself.
constexpr int64_t vectorsInFlight = 4;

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
  void store(ArrayRef<StoreOp> stores);
  /// The same for several points, whose computations can then overlap in time.
  static void storeTogether(llvm::MutableArrayRef<Elements> points, ArrayRef<StoreOp> stores);

  /// Where in its data a gather or a scatter goes here. Indices out of range are reported.
  Address indexed(Operation *op, mlir::ValueRange indexOperands, ArrayRef<int64_t> axes);

private:
  Number compute(Operation *op);
  Number map(MapOp op);
  Number gather(GatherOp op);
  Number pad(PadOp op);
  Number dims(DimsOp op);

  Kernel &kernel;
  Point point;
  llvm::DenseMap<Value, Number> known;
};

/// The strides of everything that `Elements` may derive from a point of `rank` axes. One vector may
/// span several axes only if they are nested in all of these.
SmallVector<Shape> pointwiseStrides(KernelOp kernel, size_t rank);

/// A rough count of cycles for the kernel's pointwise ops on one vector of its results.
int64_t pointwiseCycles(KernelOp kernel);

} // namespace glassine
