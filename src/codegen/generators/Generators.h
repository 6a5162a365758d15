#pragma once

#include "codegen/generators/Kernel.h"

/// Each generator writes the loop nest for one kind of anchor, and leaves the ops fused with it to
/// `Elements`. Every output element is made by one task in a fixed order, so results never depend
/// on the number of threads.
namespace glassine {

/// No anchor: elementwise ops, gathers, padding and copies.
void generatePointwise(Kernel &kernel);

/// Reductions, softmax and norms.
void generateRowwise(Kernel &kernel);

/// Running sums and products.
void generateScan(Kernel &kernel);

/// The updates alone: the result's buffer already holds the data.
void generateScatter(Kernel &kernel);

/// Pooling and depthwise convolution.
void generateChannelwise(Kernel &kernel);

/// Two products with a softmax between them.
void generateAttention(Kernel &kernel);

/// A convolution that makes squares of `outputs` by `outputs`.
void generateWinograd(Kernel &kernel, int64_t outputs);

/// Matrix products and all other convolutions.
void generateContraction(Kernel &kernel);

} // namespace glassine
