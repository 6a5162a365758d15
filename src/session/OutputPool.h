#pragma once

#include <memory>
#include <vector>

namespace glassine {

/// Memory for the outputs of runs. Each output keeps one large block that its user has finished
/// with, since fresh pages cost more than filling them. Blocks may outlive the pool, and any thread
/// may take or free one.
class OutputPool {
public:
  explicit OutputPool(size_t outputs = 0);

  /// Null if memory has run out.
  std::shared_ptr<void> take(size_t output, size_t bytes);

private:
  struct Spare;
  std::vector<std::shared_ptr<Spare>> spares;
};

} // namespace glassine
