#include "runtime/Describe.h"

#include "runtime/ElementType.h"
#include "runtime/Failure.h"

#include <algorithm>

#include <cmath>

namespace glassine::runtime {

/// "[item(0), item(1), ...]".
template <typename Item>
static std::string list(size_t count, Item item) {
  std::string text;
  for (size_t i = 0; i < count; ++i)
    text += concat(i == 0 ? "" : ", ", item(i));
  return concat("[", text, "]");
}

std::string describeBytes(int64_t bytes) {
  if (bytes < 1024)
    return concat(bytes, " B");
  std::string_view prefixes = "KMGTPE";
  int64_t unit = 1024;
  for (; bytes / unit >= 1024; unit *= 1024)
    prefixes.remove_prefix(1);
  int64_t tenths = std::llround(10 * static_cast<double>(bytes) / static_cast<double>(unit));
  return concat(tenths / 10, ".", tenths % 10, " ", prefixes.front() + std::string("iB"));
}

std::string describeNode(const Node &node) {
  std::string origin;
  // A name such as "/head/fc/Gemm" shows its module already.
  if (!node.modulePath.empty() && !node.name.starts_with('/'))
    origin += " in " + node.modulePath;
  if (!node.source.empty())
    origin += " at " + node.source;
  return concat("node '", node.name, "' (", node.op, origin.empty() ? "" : ",", origin, ")");
}

std::string describeType(const glassine_tensor &tensor) {
  return elementType(tensor.dtype).name +
         list(tensor.rank, [&](size_t axis) { return tensor.shape[axis]; });
}

std::string describeType(const Program &program, const Port &port) {
  return elementType(port.dtype).name + list(port.shape.size(), [&](size_t axis) {
           const DimExpr &dim = program.dims[port.shape[axis]];
           return dim.kind == DimExpr::Kind::Constant ? concat(dim.constant) : port.dimNames[axis];
         });
}

static const char *spelling(CheckGuard::Relation relation) {
  switch (relation) {
  case CheckGuard::Relation::Equal:
    return " == ";
  case CheckGuard::Relation::NotEqual:
    return " != ";
  case CheckGuard::Relation::AtMost:
    return " <= ";
  }
  __builtin_unreachable();
}

std::string describeGuardFailure(const Program &program, const CheckGuard &guard,
                                 std::span<const int64_t> values) {
  return concat(describeNode(program.nodes[guard.node]), ": ", guard.reason, "\n  it needs ",
                guard.lhsText, spelling(guard.relation), guard.rhsText, ", but they are ",
                values[guard.lhs], " and ", values[guard.rhs], describeInputDims(program, values));
}

std::string describeFault(const Program &program, const Check &check, const Fault &fault,
                          std::span<const int64_t> values) {
  std::vector<int64_t> indices(check.shape.size());
  int64_t rest = fault.element;
  for (size_t axis = indices.size(); axis-- > 0;) {
    int64_t extent = std::max<int64_t>(values[check.shape[axis]], 1);
    indices[axis] = rest % extent;
    rest /= extent;
  }
  std::string place =
      indices.empty() ? ""
                      : " at element " + list(indices.size(), [&](size_t i) { return indices[i]; });

  std::string node = describeNode(program.nodes[check.node]) + ": ";
  switch (check.kind) {
  case Check::Kind::DivisionByZero:
    return concat(node, "division by zero", place);
  case Check::Kind::IndexOutOfRange:
    return concat(node, "index ", fault.value, " is out of range for an axis of size ",
                  values[check.bound], place);
  }
  __builtin_unreachable();
}

std::string describeInputDims(const Program &program, std::span<const int64_t> values) {
  std::string text;
  std::vector<bool> seen(program.dims.size());
  for (const Port &port : program.inputs) {
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      Slot slot = port.shape[axis];
      if (program.dims[slot].kind == DimExpr::Kind::Symbol && !seen[slot])
        text += concat(text.empty() ? "\n  the inputs have " : ", ", port.dimNames[axis], " = ",
                       values[slot]);
      seen[slot] = true;
    }
  }
  return text;
}

} // namespace glassine::runtime
