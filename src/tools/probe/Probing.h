#pragma once

#include "tools/observe/Observer.h"
#include "tools/probe/Probe.h"

/// The step listeners that pass tensors to a probe's receiver.
namespace glassine {

/// What to show: all that selectors match, and tensors by themselves.
struct Wanted {
  ArrayRef<std::string> selectors, tensors;
};

using Receiver = std::function<void(const Probe &probe)>;

// Both throw `InputError` for a selector or a name that matches nothing.

std::unique_ptr<StepListener> probeModel(const SourceGraph &graph, const Attempt &attempt,
                                         const Wanted &wanted, Receiver receive);

/// For a library, which has no graph to recompute from.
std::unique_ptr<StepListener> probeLibrary(const Attempt &attempt, const Wanted &wanted,
                                           Receiver receive);

} // namespace glassine
