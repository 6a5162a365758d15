#pragma once

#include "glassine/custom_ops.h"
#include "runtime/Failure.h"

/// What the compiler and compiled models both ask of the ops that a user gives them.
namespace glassine::runtime {

/// Why the op cannot be called, to follow its name. Empty if it can.
inline std::string flawOf(const glassine_custom_op &op) {
  if (op.version != GLASSINE_CUSTOM_OP_VERSION)
    return concat("has the version ", op.version, ", but must have ", GLASSINE_CUSTOM_OP_VERSION);
  if (!op.domain || !op.op_type || !*op.op_type)
    return "lacks a domain or an op type";
  return op.compute ? "" : "has no function";
}

/// ONNX's own domain has two names.
inline bool isNamed(const glassine_custom_op &op, std::string_view domain,
                    std::string_view opType) {
  auto plain = [](std::string_view name) { return name == "ai.onnx" ? "" : name; };
  return plain(op.domain) == plain(domain) && op.op_type == opType;
}

} // namespace glassine::runtime
