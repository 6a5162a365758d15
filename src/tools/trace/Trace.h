#pragma once

#include "session/Session.h"

#include "llvm/Support/JSON.h"

namespace glassine {

struct TraceRequest {
  /// A selector. It must choose one node.
  std::string node;
  /// The indices of one element of the node's output, to see only what it depends on. That is
  /// the output that `node` names, or else the first.
  std::optional<Extents> at;
  /// The most lines to log, or 0 for all.
  int64_t limit = 1000;
  /// Traces the kernels of the real run, and not the node's own scalar loops.
  bool optimized = false;
};

struct TraceLine {
  /// "kernel", "allocate", "free", "loop", "branch", "call" or "store".
  StringRef kind;
  /// The number of kernels, loops and branches around it.
  int depth = 0;
  /// Safe for a terminal.
  std::string text;

  struct Store {
    /// An ONNX tensor, or else "tmpN", "scratch", or a variable "accN" or "tN" indexed by lane.
    std::string tensor;
    Extents indices;
    /// The element's values, of rank 0. `before` is null unless the log has shown an earlier value.
    Tensor before, after;
    std::string expression;
  };
  std::optional<Store> store;
};

struct TraceResult {
  std::string node, op;
  std::vector<TraceLine> lines;
  /// Whether the limit cut the log short.
  bool truncated = false;
  /// Why the run failed, if it did. The log then ends with the failing kernel.
  std::string error;
};

/// Runs the model, and then one node's loops, compiled with logging, on that node's real inputs.
TraceResult traceNode(const Session &session, ArrayRef<NamedTensor> inputs,
                      const TraceRequest &request);

std::string toText(const TraceResult &trace);
llvm::json::Value toJson(const TraceResult &trace);

} // namespace glassine
