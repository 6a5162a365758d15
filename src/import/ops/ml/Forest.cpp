#include "import/ops/ml/Forest.h"

#include "support/Error.h"

#include <cmath>

namespace glassine {

Forest::Forest(int64_t targets) : targets(targets) {
  check(targets > 0 && targets <= INT32_MAX, "it cannot have {0} targets", targets);
}

int32_t Forest::addNode() {
  auto self = static_cast<int32_t>(branches.size());
  branches.push_back({.children = {self, self}});
  return self;
}

void Forest::setBranch(int32_t node, int64_t feature, int32_t test, double threshold, int32_t no,
                       int32_t yes) {
  check(feature >= 0 && feature < INT32_MAX, "a tree tests the feature {0}", feature);
  check(no != node && yes != node, "a tree has a cycle");
  // Every feature would look missing beside this threshold. The test of a NaN still holds.
  if (std::isnan(threshold)) {
    bool isUnequal = (test & 1 << Below) && (test & 1 << Above);
    test = (test & 1 << Missing) | (isUnequal ? ~(1 << Missing) & 0xF : 0);
    threshold = 0;
  }
  branches[node] = {static_cast<int32_t>(feature), test, threshold, {no, yes}};
  features = std::max(features, feature + 1);
}

void Forest::setSearch(int32_t node, int64_t feature, ArrayRef<double> members, int32_t missing,
                       int32_t no, int32_t yes) {
  if (members.size() <= 1)
    return setBranch(node, feature, missing | (members.empty() ? 0 : 1 << Same),
                     members.empty() ? 0 : members[0], no, yes);
  size_t half = members.size() / 2;
  int32_t lower = addNode(), upper = addNode();
  setBranch(node, feature, 1 << Below, members[half], upper, lower);
  setSearch(lower, feature, members.take_front(half), missing, no, yes);
  setSearch(upper, feature, members.drop_front(half), missing, no, yes);
}

void Forest::addVote(int32_t leaf, int64_t target, double weight) {
  check(target >= 0 && target < targets, "a leaf votes for target or class {0}, but there are {1}",
        target, targets);
  votes.push_back({leaf, static_cast<int32_t>(target), weight});
}

std::vector<int32_t> Forest::findTops() const {
  std::vector<int32_t> parents(branches.size()), tops;
  for (int32_t node = 0; node < std::ssize(branches); ++node)
    for (int32_t child : childrenOf(node))
      ++parents[child];
  for (int32_t node = 0; node < std::ssize(branches); ++node)
    if (parents[node] == 0)
      tops.push_back(node);
  // Taking nodes away from the top never reaches one in a cycle.
  std::vector<int32_t> taken = tops;
  for (size_t i = 0; i < taken.size(); ++i)
    for (int32_t child : childrenOf(taken[i]))
      if (--parents[child] == 0)
        taken.push_back(child);
  check(taken.size() == branches.size(), "a tree has a cycle");
  return tops;
}

} // namespace glassine
