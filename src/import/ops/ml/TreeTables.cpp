// Compiles trees to comparisons of keys. Any test, and any chain of tests for categories, cuts the
// keys of a feature into ranges, and a balanced search finds a key's range.

#include "import/ops/ml/TreeTables.h"

#include "import/ops/Tables.h"
#include "support/Error.h"
#include "support/Progress.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TinyPtrVector.h"

#include <cmath>
#include <map>

namespace glassine {

namespace table = runtime::forest;

namespace {
template <typename T>
class TreeCompiler {
public:
  TreeCompiler(const Forest &forest, table::Aggregate aggregate)
      : forest(forest), isSum(aggregate <= table::Aggregate::Sum), places(forest.branches.size()),
        parents(forest.branches.size()), votesOf(forest.branches.size()) {
    for (const Forest::Vote &vote : forest.votes)
      // A random forest's leaf lists every class, and nearly all with no weight.
      if (!isSum || vote.weight != 0)
        votesOf[vote.leaf].push_back(&vote);
    for (int32_t node = 0; node < std::ssize(forest.branches); ++node)
      for (int32_t child : forest.childrenOf(node))
        ++parents[child];
  }

  /// The columns, trees, branches and votes.
  SmallVector<Tensor, 4> run() {
    std::vector<table::Tree> trees;
    trees.reserve(forest.roots.size());
    for (int32_t root : forest.roots)
      trees.push_back(compileTree(root));
    // The routine sizes its blocks by the columns.
    if (columns.empty())
      columns[{0, 0}] = 0;
    std::vector<table::Column> listed;
    for (auto [feature, isMissingHigh] : llvm::make_first_range(columns))
      listed.push_back({feature, isMissingHigh});
    return {tableOf<table::Column>(listed), tableOf<table::Tree>(trees), tableOf<Branch>(branches),
            tableOf<table::Vote<T>>(listVotes())};
  }

private:
  using Key = table::Key<T>;
  using Branch = table::Branch<T>;
  static constexpr Key highest = std::numeric_limits<Key>::max();

  /// The keys up to `last` that no earlier range has, and the node of the file that they lead to.
  struct Range {
    Key last;
    int32_t child;
  };

  table::Tree compileTree(int32_t root) {
    tick();
    auto firstBranch = static_cast<int32_t>(branches.size()),
         firstLeaf = static_cast<int32_t>(leaves.size());
    int32_t top = placeOf(root);
    // Level by level, so that the nodes that most rows visit share cache lines.
    for (; next < pending.size(); ++next)
      compileBranch(pending[next]);
    auto branchCount = static_cast<int32_t>(branches.size()) - firstBranch;
    bool sweeps = top == firstBranch && branchCount <= table::maxSweptBranches;
    for (int32_t number = firstBranch; sweeps && number < std::ssize(branches); ++number)
      for (int32_t child : branches[number].children)
        sweeps &= child < 0 ? ~child >= firstLeaf : child > number;
    return {
        top,   firstBranch, branchCount, firstLeaf, static_cast<int32_t>(leaves.size()) - firstLeaf,
        sweeps};
  }

  /// Makes room for that many branches, and returns the number of the first.
  int32_t addBranches(size_t count) {
    check(branches.size() + count < INT32_MAX, "the trees have too many nodes");
    branches.resize(branches.size() + count);
    return static_cast<int32_t>(branches.size() - count);
  }

  /// Where a node of the file goes in the table.
  int32_t placeOf(int32_t node) {
    if (places[node])
      return *places[node];
    if (forest.childrenOf(node).empty()) {
      leaves.push_back(node);
      return *(places[node] = -static_cast<int32_t>(leaves.size()));
    }
    pending.push_back(node);
    return *(places[node] = addBranches(1));
  }

  static bool testsEquality(const Forest::Branch &branch) {
    return (branch.test & ~(1 << Missing)) == 1 << Same;
  }

  /// The ranges of a branch, and the child that NaN leads to. Converters write a set of categories
  /// as a chain of tests for each, which is taken as one test.
  std::pair<std::vector<Range>, int32_t> rangesOf(const Forest::Branch *branch) const {
    auto childFor = [&](Outcome outcome) { return branch->children[branch->test >> outcome & 1]; };
    std::map<Key, int32_t> points;
    std::optional<int32_t> missing;
    while (true) {
      points.try_emplace(table::keyOf(static_cast<T>(branch->threshold)), childFor(Same));
      int32_t no = branch->children[0];
      const Forest::Branch &following = forest.branches[no];
      bool goesOn = testsEquality(*branch) && parents[no] == 1 && testsEquality(following) &&
                    following.feature == branch->feature;
      if (!missing && (!goesOn || childFor(Missing) != no))
        missing = childFor(Missing);
      if (!goesOn)
        break;
      branch = &following;
    }
    std::vector<Range> ranges;
    auto extend = [&](Key last, int32_t child) {
      if (!ranges.empty() && ranges.back().child == child)
        ranges.back().last = last;
      else if (ranges.empty() || ranges.back().last < last)
        ranges.push_back({last, child});
    };
    for (auto [key, child] : points) {
      extend(key - 1, childFor(Below));
      extend(key, child);
    }
    extend(highest, childFor(Above));
    return {ranges, *missing};
  }

  void compileBranch(int32_t node) {
    int32_t feature = forest.branches[node].feature;
    auto [ranges, missing] = rangesOf(&forest.branches[node]);
    // NaN is the lowest or the highest key, whichever needs no range of its own.
    bool isHigh = ranges.front().child != missing;
    if (isHigh && ranges.back().child != missing) {
      ranges.back().last = highest - 1;
      ranges.push_back({highest, missing});
    }
    if (ranges.size() == 1)
      ranges.push_back(ranges.front());
    size_t column = columns.insert({{feature, isHigh}, columns.size()}).first->second;
    int32_t spare = addBranches(ranges.size() - 2);
    search(*places[node], spare, static_cast<Key>(column), ranges);
  }

  /// Makes the branch at `place` tell two or more ranges apart, with more branches from `spare` on.
  void search(int32_t place, int32_t &spare, Key column, ArrayRef<Range> ranges) {
    ArrayRef<Range> halves[] = {ranges.take_front(ranges.size() / 2),
                                ranges.drop_front(ranges.size() / 2)};
    Branch branch{halves[0].back().last, column, {}};
    for (auto [half, child] : llvm::zip(halves, branch.children)) {
      child = half.size() == 1 ? placeOf(half.front().child) : spare++;
      if (half.size() > 1)
        search(child, spare, column, half);
    }
    branches[place] = branch;
  }

  std::vector<table::Vote<T>> listVotes() const {
    // A leaf with no vote casts one that changes nothing.
    std::vector<table::Vote<T>> votes(leaves.size(), {static_cast<T>(isSum ? 0 : NAN), 0, 0});
    for (auto [number, leaf] : llvm::enumerate(leaves)) {
      size_t slot = number;
      for (const Forest::Vote *vote : votesOf[leaf]) {
        if (vote != votesOf[leaf].front()) {
          slot = votes[slot].next = static_cast<int32_t>(votes.size());
          votes.emplace_back();
        }
        votes[slot] = {static_cast<T>(vote->weight), vote->target, 0};
      }
    }
    return votes;
  }

  const Forest &forest;
  bool isSum;
  /// For each node of the file.
  std::vector<std::optional<int32_t>> places;
  std::vector<int32_t> parents;
  std::vector<llvm::TinyPtrVector<const Forest::Vote *>> votesOf;
  /// The branches of the file that have a place, of which those before `next` are compiled.
  std::vector<int32_t> pending, leaves;
  size_t next = 0;
  std::vector<Branch> branches;
  llvm::MapVector<std::pair<int32_t, int32_t>, size_t> columns;
};
} // namespace

Value emitForest(Node &node, const Forest &forest, Value x, table::Aggregate aggregate) {
  node.assumptions().require(isAtMost(forest.features, shapeOf(x)[1]),
                             format("the trees read {0} features", forest.features));
  Call call{"forest",
            {x},
            {{dtypeOf(x), {shapeOf(x)[0], forest.targets}}},
            {forest.targets, static_cast<int64_t>(aggregate)}};
  for (const Tensor &list : dtypeOf(x) == DType::F32
                                ? TreeCompiler<float>(forest, aggregate).run()
                                : TreeCompiler<double>(forest, aggregate).run())
    call.operands.push_back(node.constant(list));
  Value scores = node.call(call).front();
  if (aggregate == table::Aggregate::Average && !forest.roots.empty())
    return node.map(ScalarFn::Div, {scores, static_cast<double>(forest.roots.size())});
  return scores;
}

} // namespace glassine
