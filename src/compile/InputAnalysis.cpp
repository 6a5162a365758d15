#include "compile/InputAnalysis.h"

#include "import/specialize/Assumptions.h"
#include "interp/Interpreter.h"
#include "support/Error.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

/// The search for dims tries sizes up to this.
constexpr int64_t largestExtent = 4096;
/// Of the sizes that satisfy a failing guard, how many are tried on all the guards.
constexpr int maxTrials = 64;
/// How many failing guards the search mends before it gives up.
constexpr int maxRepairs = 32;

/// The operands whose elements may appear unchanged in the op's result.
static mlir::OperandRange operandsPassedOn(Operation *op) {
  mlir::OperandRange operands = op->getOperands();
  if (isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, ConcatOp, PadOp>(op))
    return operands;
  auto map = dyn_cast<MapOp>(op);
  if (map && map.getFn() == ScalarFn::Select)
    return operands.drop_front();
  return operands.take_front(isa<GatherOp>(op) || (map && map.getFn() == ScalarFn::Cast) ? 1 : 0);
}

//===--- Dims -------------------------------------------------------------------------------===//

/// How many different places a gather reads, if its indices are made by counting.
static Dim placesCounted(GatherOp gather) {
  Dim places = 1;
  llvm::SetVector<Value> sources(llvm::from_range, gather.getIndices());
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    auto map = llvm::dyn_cast_if_present<MapOp>(op);
    if (auto iota = llvm::dyn_cast_if_present<IotaOp>(op))
      places *= shapeOf(iota)[iota.getAxis()];
    else if (map && (map.getFn() == ScalarFn::Add || map.getFn() == ScalarFn::Mul))
      sources.insert_range(op->getOperands());
    else if (op)
      sources.insert_range(operandsPassedOn(op));
  }
  return places;
}

/// The conditions that inputs must meet: the guards, and then that indices made by counting, such
/// as those into a decoder's mask, are in range.
static SmallVector<Condition> conditionsOf(GraphOp graph) {
  SmallVector<Condition> conditions;
  for (GuardOp guard : graph.getOps<GuardOp>())
    conditions.push_back({guard.getLhs(), guard.getRelation(), guard.getRhs()});
  for (GatherOp gather : graph.getOps<GatherOp>()) {
    Dim length = 1;
    for (auto [axis, dim] : llvm::zip(gather.getAxes(), shapeOf(gather.getData())))
      length *= axis < 0 ? dim : 1;
    if (!length.isConstant())
      conditions.push_back(isAtMost(placesCounted(gather), length));
  }
  return conditions;
}

namespace {
/// Searches for sizes of the free symbols that satisfy the guards. Each change must get further
/// through the list of guards than the last.
class DimSearch {
public:
  DimSearch(GraphOp graph, const std::map<std::string, Extents> &given)
      : guards(conditionsOf(graph)) {
    for (PortAttr port : portsOf(graph.getInputs()))
      if (auto shape = given.find(port.getName().str()); shape != given.end())
        for (auto [dim, extent] : llvm::zip(port.getType().getShape(), shape->second))
          if (dim.isSymbol())
            bindings.bind(dim, extent);
    for (PortAttr port : portsOf(graph.getInputs())) {
      ArrayRef<Dim> shape = port.getType().getShape();
      for (auto [axis, dim] : llvm::enumerate(shape)) {
        if (!bindings.lookup(dim)) {
          bindings.bind(dim, typicalExtent(dim.asAtom()->name, axis, std::ssize(shape)));
          free.push_back(dim);
        }
      }
    }
  }

  Bindings solve() {
    for (int i = 0; i < maxRepairs && firstUnmet(bindings) < guards.size(); ++i)
      if (!repair())
        break;
    return bindings;
  }

private:
  /// A guard on a size that depends on data counts as met.
  static bool isMet(const Condition &guard, const Bindings &values) try {
    std::optional<int64_t> lhs = values.lookup(guard.lhs), rhs = values.lookup(guard.rhs);
    return !lhs || !rhs || holds(*lhs, guard.relation, *rhs);
  } catch (const RunError &) {
    return false;
  }

  size_t firstUnmet(const Bindings &values) const {
    return llvm::find_if(guards, [&](const Condition &guard) { return !isMet(guard, values); }) -
           guards.begin();
  }

  bool repair() {
    size_t failing = firstUnmet(bindings), furthest = failing;
    const Condition &guard = guards[failing];
    Shape involved;
    for (const Dim &side : {guard.lhs, guard.rhs})
      side.forEachSymbol([&](const Dim &symbol) {
        if (llvm::is_contained(free, symbol) && !llvm::is_contained(involved, symbol))
          involved.push_back(symbol);
      });

    Bindings best = bindings;
    auto tryChanging = [&](ArrayRef<Dim> symbols) {
      Bindings trial = bindings;
      int64_t start = bindings(symbols.back());
      int trials = 0;
      // Tries sizes in order of distance from the present one: +1, -1, +2, -2.
      for (int64_t step = 1; step < 2 * largestExtent && trials < maxTrials; ++step) {
        int64_t extent = step % 2 == 1 ? start + (step + 1) / 2 : start - step / 2;
        if (extent < 1 || extent > largestExtent || furthest == guards.size())
          continue;
        for (const Dim &symbol : symbols)
          trial.bind(symbol, extent);
        if (!isMet(guard, trial))
          continue;
        ++trials;
        if (size_t reached = firstUnmet(trial); reached > furthest)
          std::tie(furthest, best) = std::pair(reached, trial);
      }
    };
    // Later axes are changed first, to leave the batch size alone. Axes are also changed together,
    // for a square image.
    for (const Dim &symbol : llvm::reverse(free))
      if (llvm::is_contained(involved, symbol))
        tryChanging(symbol);
    if (involved.size() > 1)
      tryChanging(involved);
    bindings = best;
    return furthest > failing;
  }

  SmallVector<Condition> guards;
  Shape free;
  Bindings bindings;
};
} // namespace

//===--- Tables -----------------------------------------------------------------------------===//

/// For each value whose elements become indices, the shortest axis that they index.
static llvm::DenseMap<Value, int64_t> findTableSizes(GraphOp graph, const Bindings &bindings) {
  llvm::DenseMap<Value, int64_t> sizes;
  auto limit = [&](Value value, int64_t size) {
    int64_t &known = sizes.try_emplace(value, size).first->second;
    known = std::min(known, size);
  };
  std::vector<Operation *> ops = opsIn(graph);
  for (Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
    llvm::TypeSwitch<Operation *>(&op).Case<GatherOp, ScatterOp>([&](auto indexing) {
      auto index = indexing.getIndices().begin();
      for (auto [axis, dim] : llvm::zip(indexing.getAxes(), shapeOf(indexing.getData())))
        if (axis < 0)
          limit(*index++, bindings.lookup(dim).value_or(1));
    });
    if (op.getNumResults() == 1 && sizes.contains(op.getResult(0)))
      for (Value operand : operandsPassedOn(&op))
        limit(operand, sizes.lookup(op.getResult(0)));
  }
  return sizes;
}

InputHints analyzeInputs(GraphOp graph, const std::map<std::string, Extents> &given) {
  Bindings bindings = DimSearch(graph, given).solve();
  llvm::DenseMap<Value, int64_t> sizes = findTableSizes(graph, bindings);
  InputHints hints;
  for (auto [port, value] :
       llvm::zip(portsOf(graph.getInputs()), graph.getBody()->getArguments())) {
    InputHint &hint = hints[port.getName().str()];
    hint.shape = bindings(shapeOf(value));
    if (sizes.contains(value))
      hint.tableSize = sizes.lookup(value);
  }
  return hints;
}

} // namespace glassine
