#include "import/ops/Ops.h"
#include "import/ops/Tables.h"
#include "import/ops/ml/Scores.h"
#include "import/ops/ml/TreeTables.h"
#include "interp/Elementwise.h"

#include <cmath>
#include <numeric>

namespace glassine {

using enum ScalarFn;
using runtime::forest::Aggregate;

/// The comparisons, in TreeEnsemble's order, and the outcomes for which each is true.
constexpr StringRef modeNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                   "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
constexpr int32_t modeTests[] = {
    1 << Below | 1 << Same, 1 << Below, 1 << Above | 1 << Same, 1 << Above, 1 << Same,
    1 << Below | 1 << Above};
constexpr int64_t memberMode = std::size(modeTests);

namespace {
/// Reads lists that have a value for each node, or for each vote.
class Columns {
public:
  Columns(Node &node, StringRef first)
      : size(node.intsAttr(first).size()), node(node), first(first.str()) {}

  template <typename List>
  List checked(List list, StringRef name) const {
    check(list.size() == size, "'{0}' has {1} values, but '{2}' has {3}", name, list.size(), first,
          size);
    return list;
  }
  Extents integers(StringRef name) const { return checked(node.intsAttr(name), name); }

  /// The `Missing` bit of each node's test.
  std::vector<int32_t> missingBits() const {
    constexpr StringRef name = "nodes_missing_value_tracks_true";
    std::vector<int32_t> bits(size);
    if (!node.intsAttr(name).empty())
      llvm::transform(integers(name), bits.begin(),
                      [](int64_t isTrue) { return (isTrue != 0) << Missing; });
    return bits;
  }

  size_t size;

private:
  Node &node;
  std::string first;
};
} // namespace

/// The numbers in an attribute that is a tensor, or none if it is left out.
static std::vector<double> readTensor(Node &node, StringRef name) {
  if (!node.hasAttr(name))
    return {};
  Tensor tensor = node.tensorAttrValue(name);
  check(!isReference(tensor.dtype()), "'{0}' must hold numbers", name);
  tensor = castElements(tensor, DType::F64);
  return {tensor.values<double>().begin(), tensor.values<double>().end()};
}

//===--- TreeEnsemble -----------------------------------------------------------------------===//

/// Removes one set from the front of the members of all, in which a NaN ends each.
static std::vector<double> takeMembers(ArrayRef<double> &all) {
  check(!all.empty(), "'membership_values' has too few sets");
  std::vector<double> members = all.take_until([](double x) { return std::isnan(x); });
  all = all.drop_front(std::min(members.size() + 1, all.size()));
  llvm::sort(members);
  return members;
}

static Forest readEnsemble(Node &node) {
  Columns nodes(node, "nodes_featureids"), leaves(node, "leaf_targetids");
  Forest forest(node.intAttr("n_targets"));
  for (size_t i = 0; i < nodes.size; ++i)
    forest.addNode();
  for (auto [target, weight] :
       llvm::zip(leaves.integers("leaf_targetids"),
                 leaves.checked(readTensor(node, "leaf_weights"), "leaf_weights")))
    forest.addVote(forest.addNode(), target, weight);
  auto placeOf = [&](int64_t id, bool isLeaf) {
    size_t count = isLeaf ? leaves.size : nodes.size;
    check(static_cast<size_t>(id) < count, "a tree leads to {0} {1}, but there are {2}",
          isLeaf ? "leaf" : "node", id, count);
    return static_cast<int32_t>(isLeaf ? nodes.size + id : id);
  };
  auto readChildren = [&](StringRef ids, StringRef areLeaves) {
    std::vector<int32_t> children;
    for (auto [id, isLeaf] : llvm::zip(nodes.integers(ids), nodes.integers(areLeaves)))
      children.push_back(placeOf(id, isLeaf));
    return children;
  };
  std::vector<double> allMembers = readTensor(node, "membership_values");
  ArrayRef<double> members = allMembers;
  int32_t next = 0;
  for (auto [feature, mode, threshold, missing, no, yes] :
       llvm::zip(nodes.integers("nodes_featureids"),
                 nodes.checked(readTensor(node, "nodes_modes"), "nodes_modes"),
                 nodes.checked(readTensor(node, "nodes_splits"), "nodes_splits"),
                 nodes.missingBits(), readChildren("nodes_falsenodeids", "nodes_falseleafs"),
                 readChildren("nodes_truenodeids", "nodes_trueleafs"))) {
    check(mode >= 0 && mode <= memberMode, "'nodes_modes' must be from 0 to {0}, not {1:f0}",
          memberMode, mode);
    if (mode == memberMode)
      forest.setSearch(next++, feature, takeMembers(members), missing, no, yes);
    else
      forest.setBranch(next++, feature, modeTests[static_cast<size_t>(mode)] | missing, threshold,
                       no, yes);
  }
  for (int64_t root : node.intsAttr("tree_roots"))
    forest.roots.push_back(placeOf(root, /*isLeaf=*/false));
  forest.findTops();
  return forest;
}

template <typename Enum>
static Enum readEnum(Node &node, StringRef name, Enum fallback, Enum last) {
  int64_t code = node.intAttr(name, static_cast<int64_t>(fallback));
  check(code >= 0 && code <= static_cast<int64_t>(last), "'{0}' must be from 0 to {1}, not {2}",
        name, static_cast<int64_t>(last), code);
  return static_cast<Enum>(code);
}

static Value importTreeEnsemble(Node &node) {
  Forest ensemble = readEnsemble(node);
  Value scores = emitForest(node, ensemble, readFeatures(node),
                            readEnum(node, "aggregate_function", Aggregate::Sum, Aggregate::Max));
  return applyPostTransform(
      node, scores, readEnum(node, "post_transform", PostTransform::None, PostTransform::Probit));
}

//===--- The older classifier and regressor -------------------------------------------------===//

/// Either a list of floats, or the tensor that may stand for it.
static std::vector<double> readFloats(Node &node, const std::string &name) {
  SmallVector<float> floats = node.floatsAttr(name);
  return floats.empty() ? readTensor(node, name + "_as_tensor")
                        : std::vector<double>(floats.begin(), floats.end());
}

/// Here a node is known by its tree's number and its own. `votes` starts those attributes' names.
static Forest readNumberedTrees(Node &node, const std::string &votes, int64_t targets) {
  Columns nodes(node, "nodes_nodeids"), leaves(node, votes + "_ids");
  Forest forest(targets);
  Extents trees = nodes.integers("nodes_treeids");
  std::vector<std::array<int64_t, 3>> places;
  for (auto [tree, id] : llvm::zip(trees, nodes.integers("nodes_nodeids")))
    places.push_back({tree, id, forest.addNode()});
  llvm::sort(places);
  for (auto [a, b] : llvm::zip(places, llvm::drop_begin(places, !places.empty())))
    check(a[0] != b[0] || a[1] != b[1], "tree {0} has node {1} twice", a[0], a[1]);
  auto placeOf = [&](int64_t tree, int64_t id) {
    auto found = llvm::lower_bound(places, std::array<int64_t, 3>{tree, id, 0});
    check(found != places.end() && (*found)[0] == tree && (*found)[1] == id,
          "tree {0} has no node {1}", tree, id);
    return static_cast<int32_t>((*found)[2]);
  };

  int32_t place = -1;
  for (auto [tree, feature, mode, threshold, missing, no, yes] : llvm::zip(
           trees, nodes.integers("nodes_featureids"),
           nodes.checked(node.stringsAttr("nodes_modes"), "nodes_modes"),
           nodes.checked(readFloats(node, "nodes_values"), "nodes_values"), nodes.missingBits(),
           nodes.integers("nodes_falsenodeids"), nodes.integers("nodes_truenodeids"))) {
    ++place;
    if (mode == "LEAF")
      continue;
    const StringRef *known = llvm::find(modeNames, mode);
    check(known != std::end(modeNames), "'nodes_modes' cannot have '{0}'", mode);
    forest.setBranch(place, feature, modeTests[known - modeNames] | missing, threshold,
                     placeOf(tree, no), placeOf(tree, yes));
  }
  for (auto [tree, id, target, weight] :
       llvm::zip(leaves.integers(votes + "_treeids"), leaves.integers(votes + "_nodeids"),
                 leaves.integers(votes + "_ids"),
                 leaves.checked(readFloats(node, votes + "_weights"), votes + "_weights")))
    forest.addVote(placeOf(tree, id), target, weight);
  // Converters may leave nodes that nothing leads to. They come after the root.
  std::set<int64_t> rooted;
  for (int32_t top : forest.findTops())
    if (rooted.insert(trees[top]).second)
      forest.roots.push_back(top);
  return forest;
}

/// The features, in float64 if either they or the thresholds are.
static Value readTreeFeatures(Node &node) {
  constexpr StringRef thresholds = "nodes_values_as_tensor";
  Value x = readFeatures(node);
  bool isWide =
      dtypeOf(x) == DType::F64 ||
      (node.hasAttr(thresholds) && node.tensorAttrValue(thresholds).dtype() == DType::F64);
  return node.emit().cast(x, isWide ? DType::F64 : DType::F32);
}

static Value addBase(Node &node, Value scores, ArrayRef<double> base) {
  if (base.empty())
    return scores;
  check(shapeOf(scores)[1] == std::ssize(base), "'base_values' must have {0} values, not {1}",
        shapeOf(scores)[1], base.size());
  return node.map(Add, {scores, node.emit().cast(node.constant(vectorOf(base)), dtypeOf(scores))});
}

static Value importTreeEnsembleRegressor(Node &node) {
  constexpr StringRef names[] = {"AVERAGE", "SUM", "MIN", "MAX"};
  StringRef name =
      node.hasAttr("aggregate_function") ? node.choiceAttr("aggregate_function", names) : "SUM";
  Forest forest = readNumberedTrees(node, "target", node.intAttr("n_targets", 1));
  Value scores = emitForest(node, forest, readTreeFeatures(node),
                            static_cast<Aggregate>(llvm::find(names, name) - names));
  return finishScores(node, addBase(node, scores, readFloats(node, "base_values")));
}

static Value importTreeEnsembleClassifier(Node &node) {
  Tensor labels = readStringsOrIntegers(node, "classlabels_strings", "classlabels_int64s");
  Forest forest = readNumberedTrees(node, "class", labels.size());
  std::vector<double> base = readFloats(node, "base_values");
  // Converters write two classes as one score, the second's, under either class's number.
  bool hasOneScore = labels.size() == 2 && llvm::all_equal(node.intsAttr("class_ids"));
  if (hasOneScore) {
    if (base.size() == 2)
      base = {base[forest.votes.empty() ? 0 : forest.votes.front().target]};
    forest.targets = 1;
    for (Forest::Vote &vote : forest.votes)
      vote.target = 0;
  }
  Value scores =
      addBase(node, emitForest(node, forest, readTreeFeatures(node), Aggregate::Sum), base);
  if (hasOneScore) {
    // Nothing but its weights and its transform tells a probability from a margin.
    bool isProbability =
        llvm::is_contained({PostTransform::None, PostTransform::Probit}, readPostTransform(node)) &&
        llvm::none_of(forest.votes, [](const Forest::Vote &vote) { return vote.weight < 0; });
    scores = scoreBothClasses(node, scores, isProbability);
  }
  return classify(node, labels, bestClasses(node, scores), scores);
}

OpFamily treeOps() {
  return {
      {"ai.onnx.ml.TreeEnsemble", inFloat32<importTreeEnsemble>},
      {"ai.onnx.ml.TreeEnsembleClassifier", importTreeEnsembleClassifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", importTreeEnsembleRegressor},
  };
}

} // namespace glassine
