#pragma once

#include "session/Session.h"
#include "tools/trace/TraceResult.h"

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

/// Runs the model, and then one node's loops, compiled with logging, on that node's real inputs.
TraceResult traceNode(const Session &session, ArrayRef<NamedTensor> inputs,
                      const TraceRequest &request);

std::string toText(const TraceResult &trace);
llvm::json::Value toJson(const TraceResult &trace);

} // namespace glassine
