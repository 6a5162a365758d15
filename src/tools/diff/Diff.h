#pragma once

#include "tools/diff/Reference.h"
#include "tools/observe/Samples.h"

#include "llvm/Support/JSON.h"

namespace glassine {

struct ModelChanges;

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
  /// The arguments with which `glassine trace` would run the same model on the same inputs, apart
  /// from a sample's file. Without them, Python's call is shown.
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

/// The sum stays absent until there is something to add.
void addTo(std::optional<Distance> &sum, const std::optional<Distance> &more);

/// The SQNR by which errors are ordered. One that no number expresses, as from a NaN or another
/// shape, is the lowest.
double levelOf(const std::optional<Distance> &distance);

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

/// One tensor of one node, over all samples.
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
  /// As in `ModelNode`.
  std::string module, source;
  /// Of several samples, the one with the gravest verdict, and then the greatest error.
  std::string worstSample;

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

/// A node that may be the cause of a finding.
struct Suspect {
  std::string node, op;
  /// As `describeOrigin` gives it.
  std::string origin;
};

struct DiffFinding {
  std::string node, op, tensor;
  /// The node as errors show it, and the line that it was exported from, or empty.
  std::string label, source;
  /// Of several samples, the one that the rest is about, and all in which the tensor is wrong.
  std::string sample;
  std::vector<std::string> faultySamples;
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
  /// The nodes from `lastGood` to this one, and the small constants that they read. Those that only
  /// work out shapes are left out, unless a shape is what is wrong.
  std::vector<Suspect> between;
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
  enum class Basis : uint8_t { Name, Map, Value, Module, Structure };
  std::string reference, tensor;
  Basis basis = Basis::Name;
};

struct WeightChange {
  /// Its names in the model and in the other.
  std::string name, other;
  /// Absent if the shapes differ, or if only one holds floats.
  std::optional<Distance> distance;
};

/// A node of the model or of the other, and how the two differ in it.
struct NodeChange {
  enum class Kind : uint8_t { Same, Added, Removed, Changed };
  Kind kind;
  /// Its names in the model and in the other. Each is empty where it has no such node.
  std::string node, other;
  std::string op;
  /// Its first result in the model, which tells it from a namesake, and its position in the other.
  std::string tensor;
  std::optional<int64_t> otherPosition;
  /// What has changed, in words.
  std::vector<std::string> details;
  std::vector<WeightChange> weights;
};

struct DiffResult {
  /// What the run was compared with.
  std::string against;
  /// How many samples there were, and the one that `first` and `jumps` are about. Without a fault,
  /// that is the one whose outputs are furthest off. Its name is empty for a single run.
  size_t samples = 0;
  std::string worstSample;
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
  /// Null unless the reference is another model.
  std::shared_ptr<const ModelChanges> changes;
  /// The reproducer's folder, if one was written, and how many nodes it has.
  std::string reproFolder;
  size_t reproNodes = 0;
};

/// Compares the session's runs with a reference, tensor by tensor. Throws as `Session::run` does,
/// having written a reproducer of the failure if one is asked for. Throws `InputError` if no tensor
/// can be paired, and `Error` for a library.
DiffResult diff(const Session &session, const Samples &samples, const DiffOptions &options,
                const Reporter &reporter);

/// The verdict, such as "matches the float64 interpreter".
std::string headlineOf(const DiffResult &result);
std::string toText(const DiffResult &result, bool withPairs = false);
llvm::json::Value toJson(const DiffResult &result);

} // namespace glassine
