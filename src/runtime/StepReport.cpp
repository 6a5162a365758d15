#include "runtime/StepReport.h"

#include "runtime/ElementType.h"

#include <utility>

namespace glassine::runtime {

glassine_step StepReport::describe(const Program &program, const Report &report, size_t index,
                                   std::span<const int64_t> values,
                                   std::span<void *const> addresses) {
  nodes.clear();
  sources.clear();
  for (NodeId id : report.nodes) {
    const Node &node = program.nodes[id];
    nodes.push_back({node.name.c_str(), node.op.c_str(), node.modulePath.c_str()});
    sources.push_back(node.source.c_str());
  }

  // The views point into `numbers`, so it must not move while they are made.
  size_t count = report.iterations.size() + report.shapes.size();
  for (const auto *side : {&report.reads, &report.writes})
    for (const TensorView &view : *side)
      count += 2 * view.shape.size();
  numbers.resize(count);
  int64_t *next = numbers.data();
  auto evaluate = [&](const std::vector<Slot> &slots) {
    const int64_t *start = next;
    for (Slot slot : slots)
      *next++ = values[slot];
    return start;
  };

  auto stridesOf = [&](const TensorView &view) -> const int64_t * {
    if (!view.strides.empty())
      return evaluate(view.strides);
    uint64_t stride = 1;
    for (size_t axis = view.shape.size(); axis-- > 0; stride *= values[view.shape[axis]])
      next[axis] = static_cast<int64_t>(stride);
    return std::exchange(next, next + view.shape.size());
  };

  views.clear();
  for (const auto *side : {&report.reads, &report.writes})
    for (const TensorView &view : *side)
      views.push_back({view.name.c_str(), view.dtype, view.shape.size(), evaluate(view.shape),
                       stridesOf(view),
                       static_cast<std::byte *>(addresses[view.buffer]) +
                           values[view.offset] * elementType(view.dtype).bytes});

  return {.index = index,
          .name = report.name.c_str(),
          .nodes = nodes.data(),
          .node_count = nodes.size(),
          .reads = views.data(),
          .read_count = report.reads.size(),
          .writes = views.data() + report.reads.size(),
          .write_count = report.writes.size(),
          .op = report.op.c_str(),
          .operations = values[report.operations],
          .bytes = values[report.bytes],
          .handicap = report.handicap.c_str(),
          .iterations = evaluate(report.iterations),
          .loop_depth = report.iterations.size(),
          .integer_operations = values[report.integerOperations],
          .shapes = evaluate(report.shapes),
          .shapes_length = report.shapes.size(),
          .sources = sources.data(),
          .approximation = report.approximation.c_str()};
}

} // namespace glassine::runtime
