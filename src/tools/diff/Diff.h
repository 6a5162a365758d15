#pragma once

#include "tools/diff/Reference.h"

#include "llvm/Support/JSON.h"

namespace glassine {

/// An element agrees within `absolute + relative * |expected|`. What is not given suits the type
/// and the sums that made the element.
struct Tolerance {
  std::optional<double> relative, absolute;
};

struct DiffOptions {
  Reference against;
  /// Names in the reference, and the model's tensors that they are.
  std::map<std::string, std::string> map;
  Tolerance tolerance;
  /// Where to write a reproducer of the first finding, or empty.
  std::string reproFolder;
  /// The arguments with which `glassine trace` would run the same model on the same inputs. Without
  /// them, Python's call is shown.
  std::vector<std::string> traceArguments;
};

/// How far two tensors are apart, over all iterations and without their masks.
struct Distance {
  double maxError = 0;
  double errorSquares = 0, expectedSquares = 0, actualSquares = 0, products = 0;

  double cosine() const;
  /// The ratio of signal to error, in decibels.
  double sqnr() const;
  Distance &operator+=(const Distance &other);
};

/// In rising order of gravity.
enum class Verdict : uint8_t {
  Ok,
  /// The two sides fell on either side of a threshold that was within rounding.
  Tie,
  Fault,
  Shape
};

/// The worst element of a tensor.
struct Mismatch {
  Extents index;
  /// The two elements or, if the shapes differ, the two shapes.
  Tensor expected, actual;
  double tolerance = 0;
  /// How many of `total` elements are beyond their tolerance.
  int64_t count = 0, total = 0;
  /// Where another epsilon in a normalisation explains the difference.
  struct Epsilon {
    std::string node;
    double actual, expected;
  };
  std::optional<Epsilon> epsilon;
};

/// One tensor of one node.
struct DiffRow {
  std::string node, op, tensor;
  Verdict verdict = Verdict::Ok;
  /// The error made since the nearest tensors that both sides have. Absent for a tensor within a
  /// fused kernel, and where the two sides cannot be given the same inputs.
  std::optional<Distance> own;
  /// The error including what was inherited from earlier nodes. Absent if the shapes differ.
  std::optional<Distance> total;
  /// For a quantised model against its original: the SQNR at the original's worst float output, if
  /// it had this tensor's own error and no other.
  std::optional<double> outputSqnr;

  bool isJudged() const { return own || verdict != Verdict::Ok; }
};

/// One of the model's outputs, with all the error that it inherited.
struct DiffOutput {
  std::string name;
  /// Absent if the other side lacks it, or has it in another shape.
  std::optional<Distance> total;
  /// Whether it is too far from the other side's to pass for the same, whoever is at fault.
  bool isFar = false;
};

/// A node whose result is much further from the other side's than its inputs are.
struct ErrorJump {
  std::string node, op, tensor;
  /// The SQNR, with what is inherited, of its worst input and of its result.
  double before, after;
};

struct DiffFinding {
  std::string node, op, tensor;
  Verdict verdict = Verdict::Fault;
  Mismatch worst;
  /// The iterations of the loops around the node.
  Extents iterations;
  /// Whether the compiled code disagrees with the interpreter, and so Glassine is at fault.
  bool isOurs = false;
  /// Whether it is a custom op that gave two results for the same inputs.
  bool isUnsteadyOp = false;
  /// For a fault of Glassine's: whether a second run had it too, so that its cause could be sought.
  bool isRepeatable = true;
  /// The latest tensor before it that both sides have, or empty.
  std::string lastGood;
  /// The nodes from `lastGood` to this one, as name and op, and the small constants that they read.
  std::vector<std::pair<std::string, std::string>> between;
  std::vector<NamedTensor> constants;
  /// The innermost module that has all those nodes, or empty.
  std::string module;
  /// The reference's modules that ran in that stretch, and of which the model has no node.
  std::vector<std::string> missingModules;
  /// The command that traces the worst element, or empty.
  std::string trace;
};

/// The rewrite whose application first makes a fault show.
struct GuiltyRewrite {
  RewriteApplication application;
  /// The rewrites without which the fault goes away.
  std::vector<std::string> toDisable;
};

struct TensorPair {
  enum class Basis : uint8_t { Name, Map, Value, Module };
  std::string reference, tensor;
  Basis basis = Basis::Name;
};

struct DiffResult {
  /// What the run was compared with.
  std::string against;
  /// In the order of the nodes.
  std::vector<DiffRow> rows;
  std::vector<DiffOutput> outputs;
  /// The jumps in error, the greatest first.
  std::vector<ErrorJump> jumps;
  std::optional<DiffFinding> first;
  /// For a fault of Glassine's, the rewrite to blame. Absent if the fault shows without any.
  std::optional<GuiltyRewrite> rewrite;
  std::vector<TensorPair> pairs;
  /// The reference's tensors that the model has no counterpart of.
  std::vector<std::string> unpaired;
  /// The reproducer's folder, if one was written, and how many nodes it has.
  std::string reproFolder;
  size_t reproNodes = 0;
};

/// Compares the session's run with a reference, tensor by tensor. Throws as `Session::run` does,
/// having written a reproducer of the failure if one is asked for. Throws `InputError` if no tensor
/// can be paired, and `Error` for a library.
DiffResult diff(const Session &session, ArrayRef<NamedTensor> inputs, const DiffOptions &options,
                const Reporter &reporter);

/// The verdict, such as "matches the float64 interpreter".
std::string headlineOf(const DiffResult &result);
std::string toText(const DiffResult &result);
llvm::json::Value toJson(const DiffResult &result);

} // namespace glassine
