#pragma once

#include "tensor/Tensor.h"

namespace glassine {

/// The caller's memory for an output. The output goes into its corner: the elements that have the
/// output's own indices. It may be larger along any axis.
struct Destination {
  /// An index into the signature's outputs.
  size_t output;
  Tensor memory;
  /// If an input is a corner of the same memory, its name and shape. It is then not fed otherwise.
  std::string input;
  Extents inputShape;
  /// Set by the run.
  Extents outputShape;
};

using Destinations = llvm::MutableArrayRef<Destination>;

/// An output that is an input with slices added or replaced along `axis`. As `glassine_cache`.
struct CachePorts {
  std::string input;
  /// Indices into the engine's own signature.
  size_t inputIndex, output;
  DType dtype;
  int64_t axis;
  bool grows;
};

/// The destinations that an engine writes straight into, since they are its caches.
struct InPlace {
  /// The caches that grow share one capacity, so either all of those are in place or none.
  static InPlace choose(ArrayRef<CachePorts> caches, ArrayRef<Destination> destinations,
                        ArrayRef<Tensor> inputs, size_t outputCount);

  /// The memory for each output, or null. It is empty if there are no destinations.
  SmallVector<const Tensor *> memory;
  /// The positions that each growing cache has room for, or 0.
  int64_t capacity = 0;
};

/// A dense copy of the destination's input.
Tensor copyOfInput(const Destination &destination);

/// Throws `InputError` unless the output with that name fits the destination.
void checkFits(const Destination &destination, StringRef name, DType dtype,
               ArrayRef<int64_t> shape);

} // namespace glassine
