#pragma once

#include "session/Session.h"

#include "llvm/ADT/StringMap.h"

/// How much each layer of a quantised model matters. A layer's own SQNR misleads, since the rest of
/// the network may damp its error or amplify it.
namespace glassine {

struct Outline;

bool isQuantized(const Outline &outline);

/// `actual - expected` in float32, with zeros where that is not finite.
Tensor errorOf(const Tensor &expected, const Tensor &actual);

/// Adds each error in turn to the tensor of that name in `original`, and gives the SQNR that this
/// alone leaves at the worst float output. One compilation serves for all. An error whose tensor no
/// node of the main graph makes is left out. Throws `Error`.
llvm::StringMap<double> measureEffects(const Session &original, ArrayRef<NamedTensor> inputs,
                                       const llvm::StringMap<Tensor> &errors);

} // namespace glassine
