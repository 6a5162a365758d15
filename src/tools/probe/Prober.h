#pragma once

#include "tools/observe/Observer.h"
#include "tools/observe/Selector.h"
#include "tools/probe/Probe.h"

namespace glassine {

struct ProbeListener {
  /// Gets each tensor as soon as it is known, so a node's inputs arrive before its kernel runs. The
  /// probe's node and text last until the call returns.
  std::function<void(const Probe &probe)> receive;
  /// May be empty. Gets a description of each kernel and its nodes as it starts, and an empty one
  /// once it has ended.
  std::function<void(const std::string &kernel)> running;
};

/// Runs the model and returns its outputs, while `listener` gets the inputs and outputs of the
/// selected nodes. For a compiled library it gets those of the nodes' kernels instead.
std::vector<Tensor> probeRun(const Observer &observer, ArrayRef<NamedTensor> inputs,
                             ArrayRef<std::string> selectors, const ProbeListener &listener);

/// Runs the model and returns its outputs, while `receive` gets each named tensor whenever it is
/// made. The tensor lasts until that call returns.
std::vector<Tensor> streamTensors(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                  ArrayRef<std::string> names,
                                  function_ref<void(StringRef name, const Tensor &tensor)> receive);

/// As `Session::run`, but the names may be those of any tensors, initializers too. A tensor in a
/// loop has its last value.
std::vector<Tensor> fetchTensors(const Observer &observer, ArrayRef<NamedTensor> inputs,
                                 ArrayRef<std::string> names);

} // namespace glassine
