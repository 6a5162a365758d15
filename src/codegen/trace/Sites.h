#pragma once

#include "tensor/DType.h"

#include <optional>
#include <string>
#include <vector>

/// What an instrumented kernel's notifications mean. The kernel copies the values that matter into
/// a block of memory as it goes, and each notification is only a site's number and that block.
namespace glassine::trace {

/// Where a scalar or a vector is in the block. Indices and addresses are int64 there, bools are
/// bytes, and 16-bit floats are float32.
struct Recorded {
  int64_t offset = 0, lanes = 0;
  DType dtype = DType::I64;

  explicit operator bool() const { return lanes != 0; }
};

/// A `gl.read` or a `gl.write`, whose parts LoopOps.td explains.
struct Access {
  /// The tensor's name: absent for scratch memory, and empty if it has no ONNX name.
  std::optional<std::string> tensor;
  DType dtype = DType::F32;
  Recorded buffer, offset, stride, shift, mask;
  std::vector<Recorded> indices;
  std::optional<int64_t> axis;
};

/// A part of an expression.
struct Term {
  enum class Kind : uint8_t {
    /// A constant, or a number that follows from loop counters.
    Literal,
    /// Memory, at `access`.
    Element,
    /// A value that the kernel keeps in a register, and that statements of its own assign.
    Variable,
    /// `name` applied to the operands.
    Function,
    /// Lane `i` is lane `lanes[i]` of the operand.
    Lanes,
    /// One of two operands, by the mask in `value`, which is no part of the model's arithmetic.
    Choice
  };
  Kind kind = Kind::Literal;
  Recorded value;
  std::string name;
  /// Identifies a variable within its kernel.
  int64_t variable = 0;
  Access access;
  std::vector<Term> operands;
  std::vector<int64_t> lanes;
};

struct Site {
  enum class Kind : uint8_t {
    /// `values` are the addresses of the launch's buffers and then of scratch memory.
    Entry,
    Exit,
    /// A pass of an outermost loop. No scratch memory or variable carries a result between two.
    Unit,
    /// `values` are the begin, end and step.
    Loop,
    /// `values` is the condition.
    Branch,
    /// `values` are the element and the offending value.
    Fault,
    /// `target` is about to get the value of `expression`, which is in `target.value`.
    Statement
  };
  Kind kind = Kind::Entry;
  /// An index into `Instrumentation::launches`.
  size_t launch = 0;
  /// The number of loops and branches around it.
  int depth = 0;
  std::vector<Recorded> values;
  Term target, expression;
};

/// A tensor that fills its buffer, with its axes in any order.
struct Filling {
  std::string name;
  std::vector<int64_t> shape, strides;
};

struct Buffer {
  /// The name of the ONNX tensor in the buffer, or empty.
  std::string name;
  DType dtype = DType::F32;
  /// The number of elements, as a formula if it has symbols.
  std::string count;
  /// The launches between which it is alive. Absent for inputs and weights.
  std::optional<std::pair<int64_t, int64_t>> live;
  /// The input or the output that it holds, dense and row-major, if any.
  std::optional<size_t> input, output;
  /// The first tensor that it holds, if a launch writes that and its shape is known before the run.
  std::optional<Filling> first;
};

struct Launch {
  std::string name;
  /// The launch's number among all those of the graph.
  int64_t number = 0;
  std::vector<std::string> nodes;
  /// Indices into `Instrumentation::buffers`.
  std::vector<size_t> buffers;
  /// The tensor that each of those holds at this launch. Empty where it is no ONNX tensor.
  std::vector<std::string> tensors;
};

struct Instrumentation {
  std::vector<Site> sites;
  std::vector<Launch> launches;
  std::vector<Buffer> buffers;
};

/// Called by the kernels. It must not throw.
using Notify = void (*)(void *user, int64_t site, const std::byte *block);

} // namespace glassine::trace
