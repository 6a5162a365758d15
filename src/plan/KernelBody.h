#pragma once

#include "ir/ops/StepOps.h"

/// What the body of a `gl.kernel` shows of its accesses and its cost.
namespace glassine {

/// The strides that turn a point into its index along `axis`.
Shape unitStride(size_t rank, int64_t axis);
/// For each of the `rank` axes that a gather or a scatter loops over, its stride in the data.
Shape carriedStrides(Operation *op, ArrayRef<int64_t> axes, size_t rank);
Axes paddedAxes(PadOp pad);

/// The strides of everything that the pointwise ops derive from a point of `rank` axes. One vector
/// may span several axes only if they are nested in all of these.
SmallVector<Shape> pointwiseStrides(KernelOp kernel, size_t rank);

/// The most axes at the end of `order` that are nested in all of those strides.
ArrayRef<int64_t> nestedTail(KernelOp kernel, ArrayRef<Dim> shape, ArrayRef<int64_t> order);

/// Whether the kernel reads the load only at its loops' own position, in a tensor of `shape`, and
/// its elements along `axes` are neighbours.
bool liesAcross(LoadOp load, ArrayRef<Dim> shape, ArrayRef<int64_t> axes);

/// A rough count of the cycles that the pointwise ops take for one vector of results.
int64_t pointwiseCycles(KernelOp kernel);

/// The order in which the axes of the last result lie in memory.
Axes resultOrderIn(KernelOp kernel);
/// The order in which the axes of the first operand with that shape lie, or else row-major.
Axes inputOrderIn(KernelOp kernel, ArrayRef<Dim> shape);

/// Whether the op multiplies floats along axes. Part of such a product may overflow where the whole
/// does not, so kernels make it as the interpreter does: in float64, and in the order of the axes.
bool isFloatProduct(Operation *op);

} // namespace glassine
