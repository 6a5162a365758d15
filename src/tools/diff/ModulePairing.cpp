// Values pair what is right, even where an exporter has moved it: with BatchNorm folded, the Conv's
// tensor is the BatchNorm's output. What is wrong can only be paired by its module's path.

#include "tools/check/Masking.h"
#include "tools/diff/Pairing.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <numeric>

namespace glassine {
namespace {

using Basis = TensorPair::Basis;

/// Tensors are told apart by this many elements.
constexpr int64_t excerptSize = 512;
/// The relative distance up to which two float32 tensors are taken for the same.
constexpr double nearness = 1e-3;
/// The relative distance up to which two are taken for the same tensor with a fault. Unrelated
/// tensors are about 1.4 apart.
constexpr double resemblance = 0.5;
/// How many modules may wrap the network on one side alone.
constexpr size_t maxWrappers = 2;

using Excerpt = std::vector<double>;

Excerpt excerptOf(const Tensor &tensor) {
  // The stride is a prime, so that the excerpt has elements of all rows and channels.
  constexpr int64_t stride = 1000003;
  Excerpt excerpt(isReference(tensor.dtype()) ? 0 : std::min(tensor.size(), excerptSize));
  for (auto [index, element] : llvm::enumerate(excerpt)) {
    auto i = static_cast<int64_t>(index);
    element = tensor.floatAt(tensor.size() > excerptSize ? i * stride % tensor.size() : i);
    element = std::abs(element) < standInForInfinity ? element : 0;
  }
  return excerpt;
}

double distanceOf(const Excerpt &a, const Excerpt &b) {
  double errors = 0, squares = 0;
  for (auto [x, y] : llvm::zip(a, b)) {
    errors += (x - y) * (x - y);
    squares += x * x + y * y;
  }
  return errors == 0 ? 0 : std::sqrt(2 * errors / squares);
}

/// Whether they agree in how their elements vary. Tensors that hardly vary, such as the weights of
/// an even attention, are near each other whatever went before.
bool varyAlike(Excerpt a, Excerpt b, double limit) {
  if (llvm::all_equal(a))
    return false;
  double mean = std::reduce(a.begin(), a.end()) / static_cast<double>(a.size());
  for (double &element : llvm::concat<double>(a, b))
    element -= mean;
  return distanceOf(a, b) < limit;
}

StringRef dropLeading(StringRef path, size_t count) {
  while (count-- > 0)
    path = path.split('.').second;
  return path;
}

/// The modules around one, and itself: "a", "a.b", "a.b.c".
SmallVector<StringRef> scopesOf(StringRef path) {
  SmallVector<StringRef> scopes;
  for (StringRef part : llvm::split(path, '.'))
    if (!part.empty())
      scopes.push_back(path.take_front(part.end() - path.begin()));
  return scopes;
}

/// The suffix of a path that stands for a module's input, which is paired as if it were the result
/// of a module of its own.
constexpr StringRef entrance = "<";

std::string pathOf(StringRef name) {
  auto [path, call] = name.rsplit('#');
  return call.ends_with(".input") && !call.contains(':') ? (path + entrance).str() : path.str();
}

struct Theirs {
  bool isInput() const { return StringRef(path).ends_with(entrance); }

  const OtherTensor *named;
  /// Empty for the outermost module.
  std::string path;
  Excerpt excerpt;
  /// Whether it has found its tensor, or one that another is nearer to.
  bool isSettled = false;
};

struct Ours {
  const NodeTensor *named;
  Extents shape;
  Excerpt excerpt;
  /// The modules that make it, and of those the ones whose result it is.
  llvm::StringSet<> within, leaves;
  const Theirs *holder = nullptr;
  double distance = INFINITY;
  bool isTaken = false;
};

class Matcher {
public:
  Matcher(const ObservedRun &run, ArrayRef<NodeTensor> ourTensors,
          ArrayRef<const OtherTensor *> theirTensors, std::vector<Pairing::Pair> &pairs)
      : pairs(pairs) {
    for (const OtherTensor *tensor : theirTensors)
      if (!isReference(tensor->tensor.dtype()))
        theirs.push_back({tensor, pathOf(tensor->name), excerptOf(tensor->tensor)});
    llvm::DenseSet<const NodeTensor *> taken;
    for (const Pairing::Pair &pair : pairs)
      taken.insert(pair.ours);
    llvm::DenseMap<Value, std::map<Extents, Ours>> seen;
    std::vector<Value> values;
    for (const NodeTensor &tensor : ourTensors)
      if (!isReference(dtypeOf(tensor.value)))
        values.push_back(tensor.value);
    run.stream(values, [&](Value value, ArrayRef<int64_t> iterations, const Tensor &tensor) {
      seen[value][Extents(iterations)] = {.shape = Extents(tensor.shape()),
                                          .excerpt = excerptOf(tensor)};
    });
    for (const NodeTensor &tensor : ourTensors) {
      if (!seen[tensor.value].contains(tensor.iterations))
        continue;
      Ours &one = ours.emplace_back(seen[tensor.value][tensor.iterations]);
      one.named = &tensor;
      one.isTaken = taken.contains(&tensor);
    }
    place(run.graph(), alignPaths(run.graph()));
  }

  void run() {
    std::vector<std::pair<Theirs *, Ours *>> claims;
    for (Theirs &one : theirs)
      if (Ours *tensor = nearestByValue(one))
        claims.emplace_back(&one, tensor);
    grant(claims, Basis::Value);

    llvm::SetVector<Value> cleared = upstreamOfMatches();
    claims.clear();
    // A match further on may only be one in which the error is diluted. Where a tensor can stand in
    // for ours, the comparison will show which it is.
    auto isCleared = [&](const Theirs &one, const Ours &tensor) {
      return cleared.contains(tensor.named->value) &&
             !(haveOneShape(one, tensor) && isFloat(dtypeOf(tensor.named->value)));
    };
    for (auto [position, one] : llvm::enumerate(theirs))
      if (Ours *tensor = one.isSettled ? nullptr : resultOfModule(one);
          tensor && !tensor->isTaken && !isCleared(one, *tensor))
        claims.emplace_back(&claimantOf(*tensor, position), tensor);
    grant(claims, Basis::Module);

    claims.clear();
    for (Theirs &one : theirs)
      if (Ours *tensor = one.isSettled ? nullptr : nearestWithoutModule(one);
          tensor && !cleared.contains(tensor->named->value))
        claims.emplace_back(&one, tensor);
    grant(claims, Basis::Value);
  }

  /// Leaves out what has found a tensor, as a folded BatchNorm has, and what changed nothing.
  llvm::DenseMap<const OtherTensor *, std::string> withoutNodes() const {
    llvm::DenseMap<const OtherTensor *, std::string> paths;
    for (auto [before, one] : llvm::zip(theirs, llvm::drop_begin(theirs)))
      if (!one.isSettled && !one.path.empty() && !one.isInput() && !modules.empty() &&
          !modules.contains(one.path) && one.named->tensor.bytes() != before.named->tensor.bytes())
        paths[one.named] = StringRef(one.named->name).rsplit('#').first;
    return paths;
  }

private:
  //===--- Paths ----------------------------------------------------------------------------===//

  /// Drops the wrappers that only the capture has. Returns how many only the export has.
  size_t alignPaths(const SourceGraph &graph) {
    size_t bestOurs = 0, bestTheirs = 0;
    int64_t most = 0;
    for (size_t dropped = 0; dropped <= 2 * maxWrappers; ++dropped) {
      size_t fromOurs = dropped <= maxWrappers ? dropped : 0;
      size_t fromTheirs = dropped <= maxWrappers ? 0 : dropped - maxWrappers;
      llvm::StringSet<> modules;
      for (const ModelNode &node : graph.outline().nodes)
        modules.insert_range(scopesOf(dropLeading(node.module, fromOurs)));
      int64_t count = llvm::count_if(theirs, [&](const Theirs &one) {
        return modules.contains(dropLeading(one.path, fromTheirs));
      });
      if (count > most)
        std::tie(most, bestOurs, bestTheirs) = std::tuple(count, fromOurs, fromTheirs);
    }
    for (Theirs &one : theirs)
      if (StringRef inner = dropLeading(one.path, bestTheirs); !inner.empty())
        one.path = inner.str();
    return bestOurs;
  }

  /// TorchScript calls the second call of `relu` `relu_1`.
  static std::string withoutCallNumbers(StringRef path, const llvm::StringSet<> &known) {
    std::string plain;
    for (StringRef part : llvm::split(path, '.')) {
      plain += plain.empty() ? "" : ".";
      auto [stem, number] = part.rsplit('_');
      bool isCall = !number.empty() && llvm::all_of(number, llvm::isDigit) &&
                    !known.contains(plain + part.str()) && known.contains(plain + stem.str());
      plain += isCall ? stem : part;
    }
    return plain;
  }

  void place(const SourceGraph &graph, size_t wrappers) {
    llvm::StringSet<> known;
    for (const Theirs &one : theirs)
      known.insert_range(scopesOf(one.path));
    llvm::DenseMap<const ModelNode *, std::string> paths;
    llvm::StringMap<SmallVector<const ModelNode *>> readers;
    for (const ModelNode &node : graph.outline().nodes) {
      paths[&node] = withoutCallNumbers(dropLeading(node.module, wrappers), known);
      for (StringRef input : node.inputs)
        readers[input].push_back(&node);
    }
    for (Ours &tensor : ours) {
      bool isOutput = llvm::any_of(tensor.named->value.getUsers(), llvm::IsaPred<ReturnOp>);
      if (isOutput) {
        tensor.within.insert("");
        tensor.leaves.insert("");
      }
      SmallVector<StringRef> scopes = scopesOf(paths[tensor.named->node]);
      for (const ModelNode *reader : readers[tensor.named->name])
        for (StringRef scope : scopesOf(paths[reader]))
          if (!llvm::is_contained(scopes, scope))
            tensor.leaves.insert((scope + entrance).str());
      for (StringRef scope : scopes) {
        modules.insert(scope);
        tensor.within.insert(scope);
        if (isOutput || llvm::any_of(readers[tensor.named->name], [&](const ModelNode *reader) {
              return !llvm::is_contained(scopesOf(paths[reader]), scope);
            }))
          tensor.leaves.insert(scope);
      }
    }
  }

  //===--- Values ---------------------------------------------------------------------------===//

  static bool haveOneShape(const Theirs &one, const Ours &tensor) {
    return one.named->tensor.shape() == ArrayRef(tensor.shape);
  }

  static double nearnessFor(const Theirs &one) {
    return std::max(nearness, 16 * Precision::of(one.named->tensor.dtype()).unit);
  }

  Ours *nearestByValue(const Theirs &one) {
    // Many tensors are all zeros or all ones, and the whole network's result is an output.
    bool mayBeElsewhere = !llvm::all_equal(one.excerpt) && !one.path.empty();
    Ours *best = nullptr;
    std::pair least(nearnessFor(one), 0);
    for (Ours &tensor : ours) {
      bool isWithin = tensor.within.contains(one.path);
      if (!haveOneShape(one, tensor) || (!isWithin && !mayBeElsewhere))
        continue;
      std::pair rank(distanceOf(one.excerpt, tensor.excerpt),
                     tensor.leaves.contains(one.path) ? 0 : 2 - isWithin);
      if (rank < least)
        std::tie(least, best) = std::pair(rank, &tensor);
    }
    return best;
  }

  /// Dynamo's optimiser leaves no path on the nodes that it makes, such as a folded Conv.
  Ours *nearestWithoutModule(const Theirs &one) {
    Ours *best = nullptr;
    double least = resemblance;
    for (Ours &tensor : ours)
      if (tensor.named->node->module.empty() && !modules.contains(one.path) &&
          haveOneShape(one, tensor))
        if (double distance = distanceOf(one.excerpt, tensor.excerpt); distance < least)
          std::tie(least, best) = std::pair(distance, &tensor);
    return best;
  }

  /// A gross fault in any of these would have spoilt a match further on. So if one is quite unlike
  /// its module's output, the exporter has only moved work across the module's border.
  llvm::SetVector<Value> upstreamOfMatches() const {
    llvm::SetVector<Value> values;
    for (const Ours &tensor : ours)
      if (tensor.holder && isFloat(dtypeOf(tensor.named->value)) &&
          varyAlike(tensor.excerpt, tensor.holder->excerpt, nearnessFor(*tensor.holder)))
        values.insert(tensor.named->value);
    for (size_t next = 0; next < values.size(); ++next)
      if (Operation *op = values[next].getDefiningOp())
        forEachValueUsed(op, [&](Value used) { values.insert(used); });
    return values;
  }

  //===--- Modules --------------------------------------------------------------------------===//

  Ours *resultOfModule(const Theirs &one) {
    SmallVector<Ours *> results;
    for (Ours &tensor : ours)
      if (tensor.leaves.contains(one.path) &&
          isFloat(dtypeOf(tensor.named->value)) == isFloat(one.named->tensor.dtype()))
        results.push_back(&tensor);
    SmallVector<const Theirs *> calls;
    for (const Theirs &other : theirs)
      if (other.path == one.path)
        calls.push_back(&other);
    if (results.size() == 1 && calls.size() == 1 && !one.isInput())
      return results.front();

    llvm::erase_if(results, [&](Ours *tensor) { return !haveOneShape(one, *tensor); });
    llvm::erase_if(calls, [&](const Theirs *other) {
      return other->named->tensor.shape() != one.named->tensor.shape();
    });
    auto isNearer = [&](Ours *a, Ours *b) {
      return distanceOf(one.excerpt, a->excerpt) < distanceOf(one.excerpt, b->excerpt);
    };
    // Calls come in the order of the nodes, but the parts of one call's result need not.
    if (results.size() == calls.size() && !StringRef(one.named->name).contains(':'))
      return results[llvm::find(calls, &one) - calls.begin()];
    return results.empty() ? nullptr : *llvm::min_element(results, isNearer);
  }

  /// The module itself, or the next if that has no nodes, having been folded into this one's.
  Theirs &claimantOf(const Ours &tensor, size_t position) {
    Theirs &one = theirs[position];
    // Only weights can take in another module. After other ops, it was folded into a later one.
    if (one.isInput() || !llvm::is_contained({"Conv", "ConvTranspose", "Gemm", "MatMul", "Add"},
                                             tensor.named->node->op))
      return one;
    auto next = std::find_if(&one, theirs.data() + theirs.size(),
                             [&](const Theirs &other) { return other.excerpt != one.excerpt; });
    if (next == theirs.data() + theirs.size() || next->isSettled || next->path.empty() ||
        next->isInput() || modules.contains(next->path) || !haveOneShape(*next, tensor))
      return one;
    return distanceOf(one.excerpt, tensor.excerpt) < distanceOf(next->excerpt, tensor.excerpt) / 2
               ? one
               : *next;
  }

  /// Each tensor goes to the nearest that claims it, and to those that equal that.
  void grant(ArrayRef<std::pair<Theirs *, Ours *>> claims, Basis basis) {
    for (auto [one, tensor] : claims)
      if (double distance = distanceOf(one->excerpt, tensor->excerpt);
          !tensor->isTaken && distance < tensor->distance)
        std::tie(tensor->holder, tensor->distance) = std::pair(one, distance);
    llvm::DenseSet<const Theirs *> granted;
    for (auto [one, tensor] : claims)
      if (!tensor->isTaken && tensor->holder &&
          tensor->holder->named->tensor.bytes() == one->named->tensor.bytes() &&
          granted.insert(one).second)
        pairs.push_back({one->named, tensor->named, basis});
    for (auto [one, tensor] : claims)
      one->isSettled = tensor->isTaken = true;
  }

  std::vector<Pairing::Pair> &pairs;
  std::vector<Theirs> theirs;
  std::vector<Ours> ours;
  /// The modules that make any tensor.
  llvm::StringSet<> modules;
};

} // namespace

void pairByModule(const ObservedRun &run, ArrayRef<NodeTensor> ours,
                  ArrayRef<const OtherTensor *> theirs, Pairing &pairing) {
  if (theirs.empty())
    return;
  Matcher matcher(run, ours, theirs, pairing.pairs);
  matcher.run();
  pairing.withoutNodes = matcher.withoutNodes();
}

} // namespace glassine
