#pragma once

#include "glassine/glassine.h"
#include "runtime/Program.h"

#include <span>

namespace glassine::runtime {

/// Builds what a hook sees of a step, in storage that it reuses.
class StepReport {
public:
  /// The result lasts until the next call.
  glassine_step describe(const Program &program, const Report &report, size_t index,
                         std::span<const int64_t> values, std::span<void *const> addresses);

private:
  std::vector<glassine_node> nodes;
  std::vector<const char *> sources;
  std::vector<glassine_view> views;
  std::vector<int64_t> numbers;
};

} // namespace glassine::runtime
