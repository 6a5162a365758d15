#include "tools/diff/NodeMatching.h"

#include "import/model/Protos.h"
#include "interp/ConstantReader.h"
#include "support/Error.h"
#include "support/Progress.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/xxhash.h"

namespace glassine {

/// Smaller weights, such as a shape or an epsilon, are equal in many nodes.
constexpr int64_t leastTellingWeight = 32;
/// How many tensors and nodes are looked at on the way across nodes that only one side has.
constexpr size_t maxNearby = 16;

static auto nodesOf(const SourceGraph &graph) {
  return llvm::make_filter_range(graph.outline().nodes,
                                 [](const ModelNode &node) { return node.op != "Constant"; });
}

NodeMatching::Side::Side(const SourceGraph &graph) : graph(graph) {
  for (const ModelNode &node : graph.outline().nodes) {
    for (const std::string &input : node.inputs)
      readers[input].push_back(&node);
    for (const onnx::AttributeProto &attribute : node.proto->attribute())
      for (auto [place, input] : llvm::enumerate(attribute.g().input()))
        arguments[input.name()] = place;
  }
}

StringRef NodeMatching::Side::digestOf(StringRef tensor) {
  auto [entry, isNew] = digests.try_emplace(tensor);
  const ModelNode *maker = graph.makerOf(tensor);
  Value value = graph.valueOf(tensor);
  if (!isNew || !value || (maker && maker->op != "Constant"))
    return entry->second;
  if (std::optional<Constant> weight = Constant::of(value)) {
    Tensor elements = evaluate(*weight);
    uint64_t digest = 0;
    if (elements.dtype() == DType::String)
      for (int64_t i = 0; i < elements.size(); ++i)
        digest = 31 * digest + llvm::xxh3_64bits(elements.stringAt(i));
    else
      digest = llvm::xxh3_64bits(elements.bytes());
    entry->second = format("{0}{1}", elements.describeType(), digest);
  }
  return entry->second;
}

std::string NodeMatching::identityOf(Side &side, StringRef tensor) {
  if (StringRef digest = side.digestOf(tensor); !digest.empty())
    return format("weight {0}", digest);
  if (side.arguments.contains(tensor))
    return format("argument {0}", side.arguments.at(tensor));
  return &side == &theirs           ? format("tensor {0}", tensor)
         : tensors.contains(tensor) ? format("tensor {0}", tensors.at(tensor))
                                    : "unmatched";
}

std::string NodeMatching::identityOf(Side &side, const ModelNode &node) {
  std::string identity = node.op;
  for (const std::string &input : node.inputs)
    identity += '\0' + identityOf(side, input);
  std::set<std::string> attributes;
  for (const onnx::AttributeProto &attribute : node.proto->attribute())
    attributes.insert(attribute.name() + '=' + describeValue(attribute));
  for (const std::string &attribute : attributes)
    identity += '\0' + attribute;
  return identity;
}

/// The op and its telling weights, or empty if it has none.
std::string NodeMatching::weightsOf(Side &side, const ModelNode &node) {
  std::string weights;
  for (const std::string &input : node.inputs)
    if (StringRef digest = side.digestOf(input);
        !digest.empty() && Constant::of(side.graph.valueOf(input))->size() >= leastTellingWeight)
      weights += digest;
  return weights.empty() ? "" : node.op + weights;
}

bool NodeMatching::correspond(StringRef our, StringRef their) {
  return identityOf(ours, our) == identityOf(theirs, their);
}

bool NodeMatching::haveSameReaders(StringRef our, StringRef their) const {
  auto outputOf = [](const SourceGraph &graph, StringRef tensor) {
    mlir::OperandRange outputs = graph.body().back().getOperands();
    auto found = llvm::find(outputs, graph.valueOf(tensor));
    return found == outputs.end() ? -1 : found - outputs.begin();
  };
  auto expected = llvm::map_to_vector<2>(
      ours.readers.lookup(our), [&](const ModelNode *node) { return counterpartOf(node); });
  llvm::sort(expected);
  return expected == theirs.readers.lookup(their) &&
         outputOf(ours.graph, our) == outputOf(theirs.graph, their);
}

const ModelNode *NodeMatching::firstFree(llvm::StringMap<Candidates> &index, StringRef key) {
  auto found = index.find(key);
  if (found == index.end())
    return nullptr;
  Candidates &candidates = found->second;
  while (!candidates.empty() && matches.contains(candidates.front()))
    candidates.pop_front();
  return candidates.empty() ? nullptr : candidates.front();
}

/// A node that computes the same from the same. Of several, the namesake.
const ModelNode *NodeMatching::findTwin(const ModelNode &node) {
  std::string identity = identityOf(ours, node);
  const ModelNode *namesake = firstFree(byName, node.name);
  return namesake && identityOf(theirs, *namesake) == identity ? namesake
                                                               : firstFree(byIdentity, identity);
}

/// A node of the same op that reads what this one does, across unmatched nodes on either side.
const ModelNode *NodeMatching::findNearby(const ModelNode &node) {
  llvm::SmallSetVector<StringRef, maxNearby> behind(llvm::from_range, node.inputs), ahead;
  for (size_t next = 0; next < std::min(behind.size(), maxNearby); ++next) {
    if (auto matched = tensors.find(behind[next]); matched != tensors.end())
      ahead.insert(matched->second);
    else if (const ModelNode *maker = ours.graph.makerOf(behind[next]))
      behind.insert_range(maker->inputs);
  }
  const ModelNode *best = nullptr;
  int mostAlike = -1;
  for (size_t next = 0; next < std::min(ahead.size(), maxNearby); ++next) {
    for (const ModelNode *reader : ArrayRef(theirs.readers[ahead[next]]).take_front(maxNearby)) {
      if (matches.contains(reader))
        continue;
      ahead.insert_range(reader->outputs);
      int alike = reader->module == node.module;
      for (auto [our, their] : llvm::zip(node.inputs, reader->inputs))
        alike += correspond(our, their);
      if (reader->op == node.op && alike > mostAlike)
        std::tie(best, mostAlike) = std::pair(reader, alike);
    }
  }
  return best;
}

const ModelNode *NodeMatching::find(const ModelNode &node, Latitude latitude) {
  if (const ModelNode *twin = findTwin(node))
    return twin;
  const ModelNode *namesake = firstFree(byName, node.name);
  std::string weights = weightsOf(ours, node);
  // Exporters number their nodes, so equal weights say more than an equal name, unless many share
  // them, as fresh biases do.
  if (const ModelNode *holder = firstFree(byWeights, weights);
      holder && byWeights[weights].size() == 1 &&
      !(namesake && weightsOf(theirs, *namesake) == weights))
    return holder;
  if (namesake && namesake->op == node.op)
    return namesake;
  if (latitude == Latitude::Sure)
    return nullptr;
  const ModelNode *maker = node.outputs.empty() ? nullptr : theirs.graph.makerOf(node.outputs[0]);
  if (maker && (matches.contains(maker) || maker->op == "Constant"))
    maker = nullptr;
  if (maker && maker->op == node.op)
    return maker;
  if (const ModelNode *nearby = findNearby(node))
    return nearby;
  return latitude == Latitude::SameOp ? nullptr : namesake ? namesake : maker;
}

NodeMatching::NodeMatching(const SourceGraph &ourGraph, const SourceGraph &theirGraph,
                           const llvm::StringMap<std::string> &inputs)
    : ours(ourGraph), theirs(theirGraph), tensors(inputs) {
  beginActivity("matching nodes");
  // The importer gives a loop's argument a name of its own if the file uses that twice.
  for (const std::string &source : ourGraph.outline().sources)
    tensors.try_emplace(source, source);
  for (const ModelNode &node : nodesOf(theirGraph)) {
    tick();
    byIdentity[identityOf(theirs, node)].push_back(&node);
    byName[node.name].push_back(&node);
    if (std::string weights = weightsOf(theirs, node); !weights.empty())
      byWeights[weights].push_back(&node);
  }
  // The sure matches come first, so that a new node cannot take an old one's counterpart.
  for (Latitude latitude : {Latitude::Sure, Latitude::SameOp, Latitude::AnyOp}) {
    for (const ModelNode &node : nodesOf(ourGraph)) {
      tick();
      const ModelNode *other = matches.contains(&node) ? nullptr : find(node, latitude);
      if (!other)
        continue;
      matches[&node] = other;
      matches[other] = &node;
      for (auto [our, their] : llvm::zip(node.outputs, other->outputs))
        tensors[our] = their;
    }
  }
}

} // namespace glassine
