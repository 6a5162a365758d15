#pragma once

#include "tools/check/Checks.h"
#include "tools/observe/Steps.h"

namespace glassine {

class SourceGraph;

/// Walks the imported graph beside a run. It notes where suspect elements arise, and follows each
/// to learn whether it does harm.
class SuspectFinder : public Follower {
public:
  /// The result for the part of the model that has run so far.
  virtual CheckResult verdict() const = 0;
};

std::unique_ptr<SuspectFinder> findSuspects(const SourceGraph &graph, const Attempt &attempt,
                                            Check check);

} // namespace glassine
