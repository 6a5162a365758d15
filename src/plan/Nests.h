#pragma once

#include "ir/ops/StepOps.h"
#include "target/Target.h"

/// Choices that several kinds of kernel share: their loops, and how those are cut into tasks.
namespace glassine {

/// Loops over the axes in `order`. The inner loop takes as many of the last as the kernel's strides
/// allow, and has at most `maxLanes` lanes.
NestAttr chooseNest(KernelOp kernel, ArrayRef<Dim> shape, ArrayRef<int64_t> order,
                    int64_t maxLanes);

/// Loops in row-major order, with only the last axis in the inner one.
NestAttr rowMajorNest(MLIRContext *context, ArrayRef<Dim> shape, int64_t lanes);

/// The axes of `order` that are among `axes`, in that order.
Axes inOrder(ArrayRef<int64_t> order, ArrayRef<int64_t> axes);

/// Whether one image of that shape, in float32, may well outgrow the cache. Most of unknown size
/// do.
bool mayOutgrowCache(ArrayRef<Dim> shape, const Target &target);

/// How many vectors of an inner loop make one unit of work, if each takes `cycles`. Cutting the
/// loop lets threads share even a single row.
int64_t choosePiece(const Dim &cycles);

/// How many units of work make one task, if each takes `cycles`.
Dim chooseGrain(const Dim &cycles);
/// The grain for a nest whose units are `piece` vectors, if each vector takes `cycles`.
Dim chooseGrain(NestAttr nest, ArrayRef<Dim> shape, int64_t piece, const Dim &cycles);

} // namespace glassine
