#pragma once

#include "support/LLVM.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace glassine {

/// How a feature compares with a threshold. A test has the bit of each outcome for which it holds.
enum Outcome : uint8_t { Missing = 0, Below = 1, Above = 2, Same = 3 };

/// Either of ONNX's ways of writing trees. Each node starts as a leaf.
class Forest {
public:
  struct Branch {
    int32_t feature = 0, test = 0;
    double threshold = 0;
    /// The second is for where the test holds. Both children of a leaf are the leaf itself.
    int32_t children[2];
  };
  struct Vote {
    int32_t leaf, target;
    double weight;
  };

  explicit Forest(int64_t targets);

  int32_t addNode();
  void setBranch(int32_t node, int64_t feature, int32_t test, double threshold, int32_t no,
                 int32_t yes);
  /// A test for one of some sorted values, as a binary search. `missing` is that bit of a test.
  void setSearch(int32_t node, int64_t feature, ArrayRef<double> members, int32_t missing,
                 int32_t no, int32_t yes);
  void addVote(int32_t leaf, int64_t target, double weight);

  /// The nodes that are no other's children, in order. Throws if a walk might not end.
  std::vector<int32_t> findTops() const;

  ArrayRef<int32_t> childrenOf(int32_t node) const {
    return branches[node].children[0] == node ? ArrayRef<int32_t>() : branches[node].children;
  }

  int64_t targets;
  std::vector<Branch> branches;
  std::vector<int32_t> roots;
  std::vector<Vote> votes;
  /// The number of features that the trees read. Even a lone leaf reads the first.
  int64_t features = 1;
};

} // namespace glassine
