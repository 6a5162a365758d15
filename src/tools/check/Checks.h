#pragma once

#include "tensor/NamedTensor.h"
#include "tensor/Statistics.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace glassine {

class Observer;

enum class Check : uint8_t {
  /// NaNs, and infinities made from finite inputs, unless they prove harmless.
  NaN,
  /// All of those, even the harmless ones.
  EveryNaN,
  /// Values that float16 cannot hold, apart from masks.
  Float16
};

/// A tensor in which suspect elements arise, rather than being inherited.
struct Finding {
  enum class Cause : uint8_t {
    /// The node makes them.
    Node,
    /// They are in an input or initializer, which the node is the first to read.
    Given,
    /// The node's kernel made them, and the interpreter does not.
    Kernel
  };
  struct Input {
    std::string name, type;
    /// Its element at the same index, if it broadcasts to the node's output.
    std::string element;
    Statistics statistics;
  };

  Cause cause = Cause::Node;
  /// The node, or empty for a given tensor that no node reads.
  std::string node, op;
  /// As in `ModelNode`.
  std::string module, source;
  std::string tensor, type;
  /// The first element at fault.
  Extents index;
  double value = 0;
  std::string valueText;
  /// How many elements arise here.
  int64_t count = 0;
  std::vector<Input> inputs;
};

struct CheckResult {
  Check check = Check::NaN;
  /// The findings in the order of the nodes. A check for NaNs has at most one.
  std::vector<Finding> findings;
  /// The harmless findings. A check for NaNs lists those before its first harmful one.
  std::vector<Finding> notes;
  /// For `Float16`: the nodes that make, pass on or read the findings' elements, in order.
  std::vector<std::string> keepInFloat32;
};

/// Runs the model and judges each of its tensors. A run that fails after a finding still returns
/// it. Throws as `Observer::run` does, and `Error` for a library.
/// `large`, if given, has `nameOf` each tensor with an element that is NaN or not within
/// `leastSuspect`. Only the nodes that read or make one are then recomputed.
CheckResult checkRun(const Observer &observer, ArrayRef<NamedTensor> inputs, Check check,
                     const llvm::StringSet<> *large = nullptr);

/// No check follows an element of less magnitude. It is half of what overflows float16.
constexpr double leastSuspect = 32760;

/// As a clause: "node 'log' (Log) makes nan at [0] of 'y'".
std::string summarize(const Finding &finding);
/// The verdict and the findings, as lines of text.
std::string formatFindings(const CheckResult &result);
/// One sentence for each note.
std::vector<std::string> formatNotes(const CheckResult &result);

// Non-finite numbers become "nan", "inf" and "-inf".
llvm::json::Object toJson(const Statistics &statistics);
/// With the keys "first", "findings" and "notes", and for `Float16` also "keep_in_float32".
llvm::json::Object toJson(const CheckResult &result);

} // namespace glassine
