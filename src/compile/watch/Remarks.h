#pragma once

#include "compile/Options.h"
#include "compile/watch/NamePattern.h"
#include "ir/ops/GraphOps.h"
#include "passes/Decisions.h"

#include "llvm/ADT/SetVector.h"

namespace glassine {

/// Gathers what the compiler decided, by ONNX node.
class Remarks {
public:
  struct Line {
    /// A rewrite's name, "warning", or what a note is about.
    std::string topic;
    bool isDeclined = false;
    std::string text;

    auto operator<=>(const Line &) const = default;
  };

  /// The position of what concerns no node.
  static constexpr int64_t wholeModel = -1;

  /// Keeps a remark if the regex matches its topic, or its node's name or op.
  explicit Remarks(const std::optional<std::string> &regex) : wanted(regex) {}

  explicit operator bool() const { return bool(wanted); }

  void add(const Remark &remark);
  /// What the importer settled, assumed and specialised, as its graph shows.
  void addImport(GraphOp graph, const Specialization &specialization);

  /// The remarks in the nodes' order of execution, without repeats.
  std::string text() const;
  /// The same remarks, by the node's position.
  std::map<int64_t, std::vector<Line>> lines() const;

private:
  struct Node {
    std::string title;
    llvm::SetVector<Line, std::vector<Line>, std::set<Line>> lines;
    bool isSettled = false;
  };

  NamePattern wanted;
  /// The nodes by position. Remarks on the whole model come first.
  std::map<int64_t, Node> nodes;
};

} // namespace glassine
