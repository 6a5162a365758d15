#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

/// The step program: everything that the compiler tells the runtime about a model. Both ends are
/// in the same library, so this is not a stored format and may change freely.
namespace glassine::runtime {

/// An index into `Program::dims`, and into a run's table of their values.
using Slot = uint32_t;
/// An index into `Program::buffers`.
using BufferId = uint32_t;
/// An index into `Program::nodes`.
using NodeId = uint32_t;

/// One integer of a run. Operands are earlier slots.
struct DimExpr {
  /// A `Symbol` gets its value from an input's shape or from a step. `FloorDiv` rounds
  /// down, and is 0 for a divisor of 0.
  enum class Kind : uint8_t { Constant, Symbol, Add, Mul, FloorDiv, Min, Max };
  Kind kind = Kind::Constant;
  int64_t constant = 0;
  Slot lhs = 0, rhs = 0;
  /// A symbol's name.
  std::string name;
};

/// An ONNX node.
struct Node {
  std::string name, op, modulePath;
  /// As in `glassine_step::sources`.
  std::string source;
};

/// An input or output of the model: row-major, and dense unless it is a cache with room to grow.
struct Port {
  std::string name;
  /// ONNX's TensorProto.DataType.
  int32_t dtype = 0;
  /// An input's dims are all constants or symbols. A symbol that recurs must agree.
  std::vector<Slot> shape;
  /// What to call each dim that is not a constant; empty for those that are.
  std::vector<std::string> dimNames;
  /// No two ports share a buffer.
  BufferId buffer = 0;
  /// As in `glassine_port`.
  std::string notation;
};

/// An output that starts as a copy of an input, which nothing else reads. As `glassine_cache`.
struct Cache {
  /// Indices into `Program::inputs` and `Program::outputs`.
  uint32_t input = 0, output = 0;
  uint32_t axis = 0;
  bool grows = false;
};

struct Buffer {
  /// `Heap` is for sizes that depend on data, and so are unknown when the arena is laid out, for
  /// the results of loops and branches, and for pointers, which the garbage collector must find.
  /// Heap buffers may share memory, which `Assign` arranges.
  enum class Storage : uint8_t { Input, Output, Weights, Arena, Heap };
  std::string name;
  Storage storage = Storage::Arena;
  Slot bytes = 0;
  /// For `Weights`: the offset from the start of the weights' payload.
  uint64_t offset = 0;
  /// The numbers of the first and last reported steps during which the contents matter.
  uint32_t first = 0, last = 0;
  /// ONNX's TensorProto.DataType.
  int32_t dtype = 0;
};

/// Where a step finds or leaves an ONNX tensor. Offset and strides are in elements.
struct TensorView {
  std::string name;
  int32_t dtype = 0;
  BufferId buffer = 0;
  Slot offset = 0;
  /// Without strides it is dense and row-major.
  std::vector<Slot> shape, strides;
};

/// Evaluates the slots in [begin, end).
struct ComputeDims {
  Slot begin = 0, end = 0;
};

/// Stops the run unless `lhs` and `rhs` are in the relation.
struct CheckGuard {
  enum class Relation : uint8_t { Equal, NotEqual, AtMost };
  Relation relation = Relation::Equal;
  Slot lhs = 0, rhs = 0;
  /// The two sides as formulas, and why the node needs the relation.
  std::string lhsText, rhsText, reason;
  NodeId node = 0;
  /// As in `glassine_error`.
  int64_t guess = -1;
};

/// Gives a symbol the value of one int64 element of a buffer.
struct ReadDim {
  Slot symbol = 0;
  BufferId buffer = 0;
  Slot element = 0;
};

/// Gets memory for an `Output` or `Heap` buffer.
struct Allocate {
  BufferId buffer = 0;
};

/// Something that can go wrong inside a kernel.
struct Check {
  enum class Kind : uint8_t { DivisionByZero, IndexOutOfRange };
  Kind kind = Kind::DivisionByZero;
  NodeId node = 0;
  /// The shape of the op's result, to turn a fault's element number into indices.
  std::vector<Slot> shape;
  /// For an index: the extent of the axis that it indexes.
  Slot bound = 0;
};

/// Frees a `Heap` buffer's memory, unless another shares it.
struct Release {
  BufferId buffer = 0;
};

/// Makes buffers stand for the memory of others, and gives symbols values, all at once.
struct Assign {
  std::vector<BufferId> buffers, sourceBuffers;
  std::vector<Slot> symbols, sourceSlots;
};

/// Goes on at step number `target`, unless the slot is above 0.
struct JumpUnless {
  Slot condition = 0;
  uint32_t target = 0;
};

/// What hooks see of a step, as in `glassine_step`.
struct Report {
  /// Unique among the steps, even where they share a kernel.
  std::string name;
  std::vector<NodeId> nodes;
  std::vector<TensorView> reads, writes;
  std::string op;
  Slot operations = 0, integerOperations = 0, bytes = 0;
  std::string handicap, approximation;
  std::vector<Slot> iterations, shapes;
};

/// Runs tasks [0, tasks) of a kernel on any threads, and in any order that `barriers` allow.
struct Launch {
  /// An index into the library's table of functions.
  uint32_t kernel = 0;
  std::vector<BufferId> buffers;
  std::vector<Slot> dims;
  Slot tasks = 0;
  /// The size of each thread's scratch memory, whose contents do not outlive a call.
  Slot scratchBytes = 0;
  /// The size of the scratch memory that all tasks share, which follows the kernel's buffers.
  Slot sharedBytes = 0;
  /// Task numbers, ascending. No task from one of these on starts until all before it are done.
  std::vector<Slot> barriers;
  /// Empty, or two buffers. The step is left out if they are the same memory.
  std::vector<BufferId> unlessSame;
  /// Indexed by `Fault::check`.
  std::vector<Check> checks;
  Report report;
};

/// Calls a routine, whose results go to `Heap` buffers.
struct Invoke {
  struct Tensor {
    BufferId buffer = 0;
    int32_t dtype = 0;
    std::vector<Slot> shape;
  };

  /// An index into the library's table of functions.
  uint32_t routine = 0;
  /// Counts the program's `Invoke` steps.
  uint32_t site = 0;
  std::vector<Tensor> operands, results;
  std::vector<Slot> integers;
  std::vector<std::string> texts;
  /// The dims of the results that the routine decides.
  std::vector<Slot> symbols;
  /// Whether it calls the custom op whose domain and type are the first two texts.
  bool isCustom = false;
  NodeId node = 0;
  Report report;
};

/// A step with no work, at which hooks see the tensors that a loop or a branch has just yielded.
struct HookPoint {
  Report report;
};

using Step = std::variant<ComputeDims, CheckGuard, ReadDim, Allocate, Release, Assign, JumpUnless,
                          Launch, Invoke, HookPoint>;

/// Null for a step that hooks do not see.
inline const Report *reportOf(const Step &step) {
  return std::visit(
      [](const auto &kind) -> const Report * {
        if constexpr (requires { kind.report; })
          return &kind.report;
        else
          return nullptr;
      },
      step);
}

struct Program {
  std::vector<DimExpr> dims;
  std::vector<Node> nodes;
  std::vector<Port> inputs, outputs;
  std::vector<Cache> caches;
  /// If a cache grows, the symbol for the positions that the caller has room for.
  Slot capacity = 0;
  std::vector<Buffer> buffers;
  /// Steps that depend on the inputs' shapes alone, and so are repeated only when those change:
  /// `ComputeDims` and `CheckGuard`. They settle the size of every `Arena` buffer.
  std::vector<Step> setup;
  std::vector<Step> steps;
  /// The CPU that the kernels were compiled for, and the features that they need, by LLVM's names.
  std::string cpu;
  std::vector<std::string> cpuFeatures;
  /// Must equal the identity in the weights file.
  std::string weightsId;
  /// JSON that the runtime hands out unread.
  std::string metadata;
};

/// The program as the bytes that a library embeds.
std::string encode(const Program &program);
Program decode(const char *bytes, size_t size);

} // namespace glassine::runtime
