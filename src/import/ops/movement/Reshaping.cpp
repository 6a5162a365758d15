#include "import/Limits.h"
#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

//===--- Reshape ----------------------------------------------------------------------------===//

constexpr StringRef countsDiffer = "the new shape has another number of elements";

/// The extent that gives the other `known` ones as many elements as `input`.
static Dim inferExtent(Node &node, Shape input, Shape known) {
  check(!llvm::is_contained(known, 0), "a size of -1 cannot be inferred beside a size of 0");
  // Common factors cancel first, since a division cannot cancel them unless it is exact.
  llvm::erase_if(known, [&](const Dim &dim) {
    auto *same = llvm::find(input, dim);
    return same != input.end() && (input.erase(same), true);
  });
  Dim extent = node.quotient(product(input), product(known), countsDiffer);
  node.assumptions().know(isAtMost(0, extent));
  return extent;
}

/// Replaces the 0 and -1 among `sizes`, which the inputs' shapes settle.
static Shape resolveSizes(Node &node, ArrayRef<Dim> input, Shape sizes, bool zeroCopies) {
  Assumptions &assumptions = node.assumptions();
  constexpr StringRef reason = "compiled for another meaning of a size, which may be 0 or -1";
  std::optional<size_t> inferred;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    // A size that is the input's own means the same whether or not it is 0.
    bool hasCounterpart = axis < input.size();
    if ((hasCounterpart && size == input[axis]) ||
        assumptions.decide(isAtMost(zeroCopies && hasCounterpart, size), /*likely=*/true, reason)) {
      size = node.extent(size, reason);
    } else if (assumptions.decide(isEqual(size, 0), /*likely=*/false, reason)) {
      size = input[axis];
    } else {
      assumptions.require(isEqual(size, -1), "a size is below -1");
      check(!inferred, "more than one size is -1");
      inferred = axis;
      size = 1;
    }
  }
  sizes = node.values().abbreviate(sizes);
  if (inferred)
    sizes[*inferred] = inferExtent(node, Shape(input), sizes);
  else
    assumptions.require(isEqual(product(input), product(sizes)), countsDiffer);
  return sizes;
}

/// The same for sizes that come from data, by ops that run with the model.
static Shape resolveSizesAtRunTime(Node &node, ArrayRef<Dim> input, ArrayRef<Dim> wanted,
                                   bool zeroCopies) {
  int64_t rank = std::ssize(wanted);
  Value sizes = node.emit().dims(wanted, rank);
  if (zeroCopies) {
    Shape counterparts(input);
    counterparts.resize(rank, 0);
    sizes = node.map(Select,
                     {node.map(Equal, {sizes, 0}), node.emit().dims(counterparts, rank), sizes});
  }
  Value isInferred = node.map(Equal, {sizes, -1});
  Value others =
      node.emit().reduce(Reduction::Product, node.map(Select, {isInferred, 1, sizes}), 0);
  Value inferred = node.map(Div, {node.scalar(product(input)), node.map(Max, {others, 1})});
  Shape shape = node.values().read(node.map(Select, {isInferred, inferred, sizes}));
  for (Dim &dim : shape)
    dim = node.extent(dim, "a size is below -1");
  shape = node.values().abbreviate(shape);
  node.assumptions().require(isEqual(product(input), product(shape)), countsDiffer);
  return shape;
}

static Value importReshape(Node &node) {
  Value x = node.input(0);
  Shape sizes = node.values().read(node.input(1));
  check(std::ssize(sizes) <= limits::maxRank, "the rank {0} is above the limit of {1}",
        sizes.size(), limits::maxRank);
  bool zeroCopies = !node.flagAttr("allowzero"), needsData = false;
  for (auto [axis, size] : llvm::enumerate(sizes))
    needsData |= node.assumptions().isOpaque(size) &&
                 !(axis < shapeOf(x).size() && size == shapeOf(x)[axis]) &&
                 !node.assumptions().proves(isAtMost(zeroCopies, size));
  return node.emit().reshape(x, needsData
                                    ? resolveSizesAtRunTime(node, shapeOf(x), sizes, zeroCopies)
                                    : resolveSizes(node, shapeOf(x), sizes, zeroCopies));
}

//===--- Adding, dropping and merging axes --------------------------------------------------===//

static Value importFlatten(Node &node) {
  Value x = node.input(0);
  int64_t axis = node.intAttr("axis", 1);
  if (axis != rankOf(x))
    axis = normalizeAxis(axis, rankOf(x));
  return node.emit().reshape(
      x, {product(shapeOf(x).take_front(axis)), product(shapeOf(x).drop_front(axis))});
}

static Value importSqueeze(Node &node) {
  Value x = node.input(0);
  Assumptions &assumptions = node.assumptions();
  Axes axes = normalizeAxes(node.integers("axes", 1).value_or(Axes()), rankOf(x));
  for (int64_t axis : axes)
    assumptions.require(isEqual(shapeOf(x)[axis], 1),
                        format("axis {0} does not have size 1", axis));
  if (axes.empty()) {
    for (auto [axis, dim] : llvm::enumerate(shapeOf(x))) {
      // An axis that has one element or none is seldom empty.
      if (assumptions.decide(isEqual(dim, 1), /*likely=*/provablyAtMost(dim, 1),
                             "compiled for another rank"))
        axes.push_back(static_cast<int64_t>(axis));
    }
  }
  return node.emit().reshape(x, permute(shapeOf(x), otherAxes(rankOf(x), axes)));
}

static Value importUnsqueeze(Node &node) {
  Value x = node.input(0);
  Axes axes = *node.integers("axes", 1);
  check(std::ssize(axes) <= limits::maxRank, "the rank is above the limit of {0}", limits::maxRank);
  axes = normalizeAxes(axes, rankOf(x) + std::ssize(axes));
  llvm::sort(axes);
  Shape shape(shapeOf(x));
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return node.emit().reshape(x, shape);
}

//===--- Reordering and repeating -----------------------------------------------------------===//

static Value importTranspose(Node &node) {
  Value x = node.input(0);
  Axes reversed = axisRange(0, rankOf(x));
  std::ranges::reverse(reversed);
  return node.emit().transpose(x, normalizeAxes(node.intsAttr("perm", reversed), rankOf(x)));
}

static Value importExpand(Node &node) { return node.expand(node.input(0), node.extentsInput(1)); }

/// Each repeated axis gets a new one outside it, which is broadcast and then merged with it.
static Value importTile(Node &node) {
  Value x = node.input(0);
  Shape repeats = node.extentsInput(1), split, repeated, merged;
  check(std::ssize(repeats) == rankOf(x), "'repeats' needs one element for each axis");
  for (auto [extent, count] : llvm::zip(shapeOf(x), repeats)) {
    if (count != 1 && extent != 1) {
      split.append({1, extent});
      repeated.append({count, extent});
    } else {
      split.push_back(extent);
      repeated.push_back(count * extent);
    }
    merged.push_back(count * extent);
  }
  return node.emit().reshape(node.emit().broadcast(node.emit().reshape(x, split), repeated),
                             node.values().abbreviate(merged));
}

static int64_t blockSizeOf(Node &node) {
  check(rankOf(node.input(0)) == 4, "the input must have four axes");
  int64_t size = node.intAttr("blocksize");
  check(size > 0, "'blocksize' must be positive, not {0}", size);
  return size;
}

static Value shuffle(Node &node, ArrayRef<Dim> split, ArrayRef<int64_t> order,
                     ArrayRef<Dim> shape) {
  return node.emit().reshape(
      node.emit().transpose(node.emit().reshape(node.input(0), split), order), shape);
}

static Value importDepthToSpace(Node &node) {
  Dim block = blockSizeOf(node);
  ArrayRef<Dim> input = shapeOf(node.input(0));
  Dim n = input[0], h = input[2], w = input[3];
  Dim c = node.quotient(input[1], block * block, "the blocks do not divide the channels");
  Shape shape{n, c, h * block, w * block};
  if (node.choiceAttr("mode", {"DCR", "CRD"}) == "DCR")
    return shuffle(node, {n, block, block, c, h, w}, {0, 3, 4, 1, 5, 2}, shape);
  return shuffle(node, {n, c, block, block, h, w}, {0, 1, 4, 2, 5, 3}, shape);
}

static Value importSpaceToDepth(Node &node) {
  Dim block = blockSizeOf(node);
  ArrayRef<Dim> input = shapeOf(node.input(0));
  Dim n = input[0], c = input[1];
  Dim h = node.quotient(input[2], block, "the blocks do not divide the height");
  Dim w = node.quotient(input[3], block, "the blocks do not divide the width");
  bool isChannelLast = node.choiceAttr("mode", {"DCR", "CRD"}) == "DCR";
  return shuffle(node, {n, c, h, block, w, block},
                 isChannelLast ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4},
                 {n, c * block * block, h, w});
}

OpFamily reshapingOps() {
  return {
      {"DepthToSpace", importDepthToSpace},
      {"Expand", importExpand},
      {"Flatten", importFlatten},
      {"Reshape", importReshape},
      {"SpaceToDepth", importSpaceToDepth},
      {"Squeeze", importSqueeze},
      {"Tile", importTile},
      {"Transpose", importTranspose},
      {"Unsqueeze", importUnsqueeze},
  };
}

} // namespace glassine
