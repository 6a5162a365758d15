#pragma once

#include "glassine/glassine.h"
#include "runtime/Program.h"
#include "runtime/memory/Memory.h"
#include "runtime/memory/Objects.h"

#include <span>

namespace glassine::runtime {

/// The arguments of one run.
struct Call {
  std::span<const glassine_tensor> inputs;
  std::span<glassine_output> outputs;
  const glassine_allocator *allocator = nullptr;
};

/// Finds memory for a context's outputs, and keeps what the caller is lent between runs.
class Outputs {
public:
  explicit Outputs(const Program &program);

  /// Memory for an `Output` buffer: the caller's, the allocator's or else the context's.
  /// Throws `Failure`.
  void *allocate(const Call &call, BufferId buffer, std::span<const int64_t> values);

  /// Describes the outputs of a finished run to the caller, and frees those of the run before.
  void publish(const Call &call, std::span<const int64_t> values, std::span<void *const> addresses);

private:
  struct Held {
    std::vector<int64_t> shape;
    /// Two blocks take turns, since the last run's output may be an input of this one.
    HeapBlock lent, filling;
    /// Null unless the output is a cache.
    const Cache *cache = nullptr;
  };

  /// Whether the caller's buffer is that of the cache's input, and both lie alike in it.
  bool isInPlace(const Call &call, const Cache &cache, std::span<const int64_t> values) const;
  /// Whether the run can write straight into the caller's buffer. If that is an input which it
  /// still reads, the output is copied there at the end. Throws `Failure` for an unusable buffer.
  bool takesCallersBuffer(const Call &call, size_t index, std::span<const int64_t> values) const;

  const Program &program;
  std::vector<Held> held;
  /// What the last run's outputs point to, if any has pointers.
  std::unique_ptr<Objects> lentObjects;
  /// For each `Output` buffer, the number of its port.
  std::vector<uint32_t> portOf;
};

} // namespace glassine::runtime
