#include "interp/ConstantReader.h"
#include "interp/Cost.h"
#include "interp/Interpreter.h"
#include "interp/Movement.h"
#include "ir/ScalarFn.h"
#include "passes/Dequantization.h"
#include "passes/Passes.h"
#include "passes/Rewriter.h"
#include "support/Error.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

/// Results this small are computed at once, so that equal ones are equal in the IR.
constexpr int64_t maxEagerElements = 64;
/// A longer recipe is computed, since printing and reading it recurse.
constexpr int64_t maxRecipeComplexity = 256;

/// Dequantising weights gets only this fraction of the limit on growth, since a model has many. By
/// default that is enough to convert scales and zero points once.
constexpr int64_t dequantizingShare = 64;

/// What the weights file would hold of it.
static int64_t storedBytes(const Constant &constant) {
  return constant.withoutBroadcast().size() * byteWidth(constant.dtype());
}

static bool hasSymbols(Operation *op) {
  bool found = false;
  forEachDim(op, [&](const Dim &dim) { found |= !dim.isConstant(); });
  return found;
}

/// The position of the first element that is 0.
static std::optional<int64_t> firstZero(const Constant &integers) {
  std::optional<int64_t> found;
  int64_t position = 0;
  size_t width = byteWidth(integers.dtype());
  streamRecipe(integers.recipe(), [&](StringRef bytes) {
    for (size_t start = 0; start < bytes.size() && !found; start += width, ++position)
      if (bytes.substr(start, width).find_first_not_of('\0') == StringRef::npos)
        found = position;
  });
  return found;
}

/// The error that a run would give, if the op divides integers by a constant that holds a 0.
static std::optional<std::string> divisionByZero(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || !failsOnZero(map.getFn(), dtypeOf(map)) || llvm::is_contained(shapeOf(map), Dim(0)))
    return std::nullopt;
  std::optional<Constant> divisor = Constant::of(map.getInputs()[1]);
  if (!divisor)
    return std::nullopt;
  Constant distinct = divisor->withoutBroadcast();
  std::optional<int64_t> zero = firstZero(distinct);
  if (!zero)
    return std::nullopt;
  Extents shape(rankOf(map) - distinct.shape().size(), 1);
  llvm::append_range(shape, distinct.shape());
  return "division by zero" + describeElement(*zero, shape);
}

/// The op's result as a recipe, if it has one.
static std::optional<Constant> lazyResult(Operation *op, ArrayRef<Constant> operands) {
  Extents shape = *constantValues(shapeOf(op->getResult(0)));
  return llvm::TypeSwitch<Operation *, std::optional<Constant>>(op)
      .Case([&](ReshapeOp) { return operands[0].reshape(shape); })
      .Case([&](BroadcastOp) { return operands[0].broadcast(shape); })
      .Case([&](TransposeOp op) { return operands[0].transpose(op.getPermutation()); })
      .Case([&](SliceOp op) {
        return operands[0].slice(*constantValues(op.getStarts()), op.getSteps(), shape);
      })
      .Case([&](ConcatOp op) { return Constant::concat(operands, op.getAxis()); })
      .Case<MapOp, QuantizeOp, DequantizeOp>(
          [&](auto op) { return Constant::map(functionOf(op), dtypeOf(op), operands); })
      .Default([](Operation *) { return std::nullopt; });
}

namespace {
class Folder {
public:
  Folder(mlir::ModuleOp module, const Decisions &decisions, int64_t growthLimit)
      : module(module), rewriter(decisions), growthLimit(growthLimit) {}

  void run() {
    findExits();
    forEachOp(module, [&](Operation *op) {
      if (std::optional<std::string> failure = divisionByZero(op))
        warnOfFailure(op, *failure);
      else if (exits.contains(op) && !isa<ConstantOp>(op) && !isLongCount(op) &&
               llvm::all_of(op->getOperands(), [](Value v) { return Constant::of(v).has_value(); }))
        fold(op);
    });
    releaseUnusedConstants(module);
  }

private:
  /// Finds the ops that depend on constants alone, and for each the one result by which its value
  /// reaches the rest of the graph: null if there are several.
  void findExits() {
    std::vector<Operation *> ops = opsIn(graphOf(module));
    for (Operation *op : ops)
      if (op->getNumResults() == 1 && !isFlow(op) && !hasSymbols(op) &&
          llvm::all_of(op->getOperands(),
                       [&](Value v) { return exits.contains(v.getDefiningOp()); }))
        exits[op] = {};
    for (Operation *op : llvm::reverse(ops)) {
      if (!exits.contains(op) || op->use_empty())
        continue;
      Exit own{op, llvm::all_of(op->getUses(), isWeights)};
      auto reached = llvm::map_to_vector(
          op->getUsers(), [&](Operation *user) { return exits.lookup_or(user, own); });
      if (llvm::all_equal(reached))
        exits[op] = reached.front();
      if (rewriter.decisions.isEnabled(Rewrite::FuseDecoding) && onlyDequantizesWeights(op))
        dequantizing.insert(op);
    }
  }

  /// Whether the op only numbers the elements of a long axis for a run, as ArgMax needs. Counting
  /// is faster than reading a table, above all under a mask that never lets its pages be faulted
  /// in.
  bool isLongCount(Operation *op) const {
    constexpr int64_t elementsInPage = 512;
    return isa<IotaOp>(op) && !provablyAtMost(product(shapeOf(op->getResult(0))), elementsInPage) &&
           llvm::none_of(op->getUsers(), [&](Operation *user) { return exits.contains(user); });
  }

  /// Whether the op's result only ever becomes weights. Its users must have been classified first.
  bool onlyDequantizesWeights(Operation *op) const {
    return llvm::any_of(op->getOpOperands(), mayDequantize) &&
           llvm::all_of(op->getUses(), [&](mlir::OpOperand &use) {
             return exits.contains(use.getOwner())
                        ? dequantizing.contains(use.getOwner()) && mayDequantize(use)
                        : isWeights(use);
           });
  }

  /// How many bytes the weights grow by if the op's result is stored.
  int64_t growth(Operation *op, ArrayRef<Constant> operands, int64_t resultBytes) {
    // A contraction's weights are packed in any case, so rearranging them first costs nothing.
    bool isFree = isa<ReshapeOp>(op) || (isa<TransposeOp, SliceOp>(op) && exits[op].isWeights);
    llvm::SmallPtrSet<Operation *, 4> counted;
    for (auto [operand, constant] : llvm::zip(op->getOperands(), operands)) {
      Operation *producer = operand.getDefiningOp();
      Exit exit = exits.lookup(producer);
      bool goesAway = llvm::all_equal(operand.getUsers()) || (exit.op && exit == exits[op]);
      if ((isFree || goesAway) && counted.insert(producer).second)
        resultBytes -= storedBytes(constant);
    }
    return resultBytes;
  }

  void warnOfFailure(Operation *op, StringRef why) const {
    rewriter.decisions.warn(
        op->getLoc(), format("{0}\n  it is not folded, and fails any run that reaches it", why));
  }

  void fold(Operation *op) {
    const Decisions &decisions = rewriter.decisions;
    auto operands =
        llvm::map_to_vector(op->getOperands(), [](Value v) { return *Constant::of(v); });
    Value result = op->getResult(0);
    std::optional<Constant> folded = lazyResult(op, operands);
    if (!folded && !costOf(op).isAffordable())
      return decisions.decline(Rewrite::FoldConstant, op->getLoc(), "it would take too long");
    int64_t bytes = folded ? storedBytes(*folded)
                           : product(shapeOf(result)).constantTerm() * byteWidth(dtypeOf(result));
    int64_t added = growth(op, operands, bytes);
    if (added > growthLimit / dequantizingShare && dequantizing.contains(op))
      return decisions.decline(Rewrite::FoldConstant, op->getLoc(),
                               format("the weights stay small, which saves {0} bytes", added));
    if (added > growthLimit)
      return decisions.decline(Rewrite::FoldConstant, op->getLoc(),
                               format("it would add {0} bytes to the weights, and the limit is {1}",
                                      added, growthLimit));

    try {
      if (!folded)
        folded = computed(result, evaluateOp(op, llvm::map_to_vector(operands, evaluate)));
    } catch (const RunError &error) {
      // A warning is shown under its node's name, which the error starts with too.
      StringRef why = error.what();
      why.consume_front(describe(blamedNode(op->getLoc())) + ": ");
      return warnOfFailure(op, why);
    }

    Constant distinct = folded->withoutBroadcast();
    if (distinct.size() <= maxEagerElements ||
        recipeComplexity(folded->recipe(), maxRecipeComplexity) == maxRecipeComplexity)
      folded = computed(result, evaluate(distinct)).broadcast(folded->shape());

    std::string what = "folded into a constant " + typeOf(result).describe();
    if (distinct.size() < folded->size())
      what += format(", which stays a view of {0} bytes", bytes);
    Exit exit = exits.lookup(op);
    exits.erase(op);
    auto producers =
        llvm::map_to_vector(op->getOperands(), [](Value v) { return v.getDefiningOp(); });
    if (Value constant =
            rewriter.replace(Rewrite::FoldConstant, op, producers, what,
                             [&](GraphBuilder &emit) { return emit.constant(*folded); }))
      exits[constant.getDefiningOp()] = exit;
  }

  /// Stores a result, first freeing earlier ones if many have piled up.
  Constant computed(Value result, const Tensor &tensor) {
    constexpr int64_t releaseInterval = 64 << 20;
    bytesSinceRelease += tensor.byteSize();
    if (bytesSinceRelease >= releaseInterval) {
      releaseUnusedConstants(module);
      bytesSinceRelease = 0;
    }
    return Constant::of(module.getContext(), tensor, nameOf(result));
  }

  struct Exit {
    /// An address to compare, never to follow, since the op may have been replaced.
    const Operation *op = nullptr;
    bool isWeights = false;
    bool operator==(const Exit &) const = default;
  };

  mlir::ModuleOp module;
  Rewriter rewriter;
  int64_t growthLimit;
  llvm::DenseMap<Operation *, Exit> exits;
  /// The ops that the kernels which use their results as weights can compute instead.
  llvm::DenseSet<Operation *> dequantizing;
  int64_t bytesSinceRelease = 0;
};
} // namespace

void foldConstants(mlir::ModuleOp module, const Decisions &decisions, int64_t growthLimit) {
  if (decisions.isEnabled(Rewrite::FoldConstant))
    Folder(module, decisions, growthLimit).run();
}

} // namespace glassine
