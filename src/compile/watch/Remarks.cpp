#include "compile/watch/Remarks.h"

#include "ir/Origin.h"
#include "support/Error.h"
#include "support/Printable.h"

namespace glassine {

/// Whether a remark is about a group of nodes as a whole, and so is listed under the first alone.
static bool isSaidOnce(const Remark &remark) {
  return remark.kind == Remark::Kind::Declined || remark.topic == "schedule" ||
         llvm::is_contained(
             {nameOf(Rewrite::Vectorize), nameOf(Rewrite::Fma), nameOf(Rewrite::InPlace)},
             remark.topic);
}

void Remarks::add(const Remark &remark) {
  if (!wanted)
    return;
  StringRef topic = remark.kind == Remark::Kind::Warning ? "warning" : remark.topic;
  Line line{topic.str(), remark.kind == Remark::Kind::Declined, remark.text};
  bool isWanted = wanted.matches(topic);
  for (NodeAttr origin : nodesOf(remark.origin)) {
    // Exporters write a Constant node for every scalar, and each would repeat its user's remarks.
    if (origin.getOp() == "Constant")
      continue;
    Node &node = nodes[origin.getPosition()];
    // A node that was evaluated on import is always dead, which is not worth a remark.
    if (node.isSettled && topic == nameOf(Rewrite::DeadCode))
      continue;
    if (isWanted || wanted.matches(origin.getName()) || wanted.matches(origin.getOp())) {
      node.title = describe(origin);
      // A node that imports as several ops is fused with itself, which is not worth a remark.
      if (!StringRef(remark.text).ends_with(node.title))
        node.lines.insert(line);
      if (isSaidOnce(remark))
        return;
    }
  }
}

static std::vector<std::string> describeParts(const Specialization &specialization) {
  std::vector<std::string> texts;
  for (const auto &[name, value] : specialization.dims)
    texts.push_back(format("the dim '{0}' is {1}", name, value));
  for (const auto &[name, shape] : specialization.shapes)
    texts.push_back(format("'{0}' has the shape [{1}]", name, llvm::iterator_range(shape)));
  for (const std::string &name : llvm::make_first_range(specialization.bound))
    texts.push_back(format("the value of '{0}' is compiled in", name));
  for (const std::string &name : specialization.keptInputs)
    texts.push_back(format("the initializer '{0}' is an input", name));
  if (specialization.witness)
    for (const auto &[name, shape] : *specialization.witness)
      texts.push_back(format("a variant for runs like one where '{0}' is [{1}]", name,
                             llvm::iterator_range(shape)));
  return texts;
}

void Remarks::addImport(GraphOp graph, const Specialization &specialization) {
  if (!wanted)
    return;
  nodes[wholeModel].title = "the model";
  if (wanted.matches("specialize"))
    for (const std::string &text : describeParts(specialization))
      nodes[wholeModel].lines.insert({.topic = "specialize", .text = text});

  std::vector<Operation *> ops = opsIn(graph);
  for (Operation &op : llvm::make_pointee_range(ops)) {
    auto note = [&](StringRef topic, const std::string &text) {
      add({Remark::Kind::Note, topic, op.getLoc(), text});
    };
    if (auto guard = dyn_cast<GuardOp>(op)) {
      StringRef relation = guard.getRelation() == Relation::Equal      ? "=="
                           : guard.getRelation() == Relation::NotEqual ? "!="
                                                                       : "<=";
      note("guard", format("assumes {0} {1} {2}; otherwise {3}", guard.getLhs(), relation,
                           guard.getRhs(), guard.getReason()));
    } else if (auto read = dyn_cast<ReadDimOp>(op)) {
      note("shape", format("the size {0} is read at run time", read.getSymbol()));
    } else if (isa<DimsOp, ConstantOp>(op) && !nameOf(op.getResult(0)).empty()) {
      // Only a named value is a node's result, and not a part of its work.
      if (auto dims = dyn_cast<DimsOp>(op))
        note("shape", format("settled on import as [{0}]", llvm::iterator_range(dims.getValues())));
      else
        note("shape", "settled on import as a constant " + typeOf(op.getResult(0)).describe());
      for (NodeAttr node : nodesOf(op.getLoc()))
        nodes[node.getPosition()].isSettled = true;
    }
  }
}

std::string Remarks::text() const {
  std::string text;
  for (const Node &node : llvm::make_second_range(nodes)) {
    if (!node.lines.empty())
      text += printable(node.title) + "\n";
    for (const Line &line : node.lines)
      text += format("  {0}{1}: {2}\n", line.topic, line.isDeclined ? " declined" : "",
                     printable(line.text));
  }
  return text;
}

std::map<int64_t, std::vector<Remarks::Line>> Remarks::lines() const {
  std::map<int64_t, std::vector<Line>> byPosition;
  for (const auto &[position, node] : nodes)
    byPosition[position] = node.lines.getArrayRef();
  return byPosition;
}

} // namespace glassine
