#pragma once

#include "session/Session.h"
#include "support/PatientMutex.h"
#include "tools/check/Checks.h"
#include "tools/observe/Selector.h"

namespace glassine {

class SourceGraph;

/// One tensor of a run, in ONNX's layout.
struct Probe {
  /// Null for an input or initializer that was selected itself.
  const ModelNode *node = nullptr;
  bool isInput = false;
  StringRef name;
  /// May share memory with the run's inputs or with other probes. Null if recomputing it failed.
  Tensor tensor;
  /// The interpreter's message, if it failed.
  StringRef failure;
  /// Whether the interpreter made it on the side, because the run itself never stores it.
  bool isRecomputed = false;
  /// The iterations of the loops around its node, outermost first.
  ArrayRef<int64_t> iterations;

  /// The name with the iterations: "x" or, within a loop, "x@3".
  std::string key() const;
};

struct ProbeListener {
  /// Gets each tensor as soon as it is known, so a node's inputs arrive before its kernel runs. The
  /// probe's node and text last until the call returns.
  std::function<void(const Probe &probe)> receive;
  /// May be empty. Gets a description of each kernel and its nodes as it starts, and an empty one
  /// once it has ended.
  std::function<void(const std::string &kernel)> running;
};

/// Looks into the runs of a session, which must outlive it, without changing them. Any number of
/// threads may use it. All throw as `Session::run` does, and a `RunError` from a kernel names the
/// nodes that were running.
class Prober {
public:
  explicit Prober(const Session &session) : session(session) {}

  /// Runs the model and returns its outputs, while `listener` gets the inputs and outputs of the
  /// selected nodes. For a compiled library it gets those of the nodes' kernels instead.
  std::vector<Tensor> probe(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> selectors,
                            const ProbeListener &listener) const;

  /// As `Session::run`, but the names may be those of any tensors, initializers too. One in a loop
  /// has its last value.
  std::vector<Tensor> fetch(ArrayRef<NamedTensor> inputs, ArrayRef<std::string> names) const;

  /// Runs the model and judges each of its tensors. A run that fails after a finding still returns
  /// it. Throws `Error` for a library.
  CheckResult check(ArrayRef<NamedTensor> inputs, Check check) const;

private:
  /// Throws `Error` for a library.
  std::shared_ptr<const SourceGraph> graphFor(const Attempt &attempt) const;

  const Session &session;
  /// The last import, which serves until a run takes another variant.
  mutable std::shared_ptr<const SourceGraph> lastGraph;
  mutable size_t lastVariant = 0;
  mutable PatientMutex mutex;
};

} // namespace glassine
