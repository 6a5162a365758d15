#pragma once

#include "tools/observe/Observer.h"
#include "tools/observe/SourceGraph.h"

namespace glassine {

/// Where the parts of an imported graph lie among the steps of its compiled form. A loop goes
/// through the moments of its body once for each iteration, and a branch leaves some out.
class Timeline {
public:
  Timeline(const SourceGraph &graph, const Engine &engine);

  /// Whether the compiled model has the block, or the branch, loop or call. If not, it is dead.
  bool has(mlir::Block *block) const { return spans.contains(block); }
  bool has(Operation *flow) const { return ends.contains(flow); }

  /// The first moment at which a block's arguments exist, and its last moment.
  Moment startOf(mlir::Block *block) const { return spans.at(block).start; }
  Moment lastOf(mlir::Block *block) const { return spans.at(block).last; }
  /// The moment at which the op's results exist.
  Moment endOf(Operation *flow) const { return ends.at(flow); }
  /// The innermost block that is running.
  mlir::Block *blockAt(Moment moment) const { return blocks[moment]; }

  /// The nearest moment that belongs to the block itself and not to a region in it, and so comes
  /// once each time that the block runs.
  Moment within(mlir::Block *block, Moment moment) const;

  /// The first moment at which the run has the value in memory, if it ever does.
  std::optional<Moment> storedAt(Value value) const {
    auto found = stored.find(value);
    return found == stored.end() ? std::nullopt : std::optional(found->second);
  }

private:
  struct Span {
    Moment start = startOfRun, last = startOfRun;
  };

  std::vector<mlir::Block *> blocks;
  llvm::DenseMap<mlir::Block *, Span> spans;
  llvm::DenseMap<Operation *, Moment> ends;
  llvm::DenseMap<Value, Moment> stored;
};

} // namespace glassine
