#include "import/Loops.h"

#include "import/Limits.h"
#include "import/specialize/Draft.h"
#include "ir/ops/GraphOps.h"

namespace glassine {
namespace {

/// What is true of a loop-carried value in every iteration.
struct Carried {
  /// Its shape, with `Contents::anyExtent` for a dim that changes.
  Shape shape;
  std::optional<Contents> contents;
  /// Whether it starts as an optional, and the body makes a plain value of it.
  bool isUnwrapped = false;
  /// Its first value, which the body then reads instead, if no iteration changes it.
  Value invariant;
};

class LoopEmitter {
public:
  LoopEmitter(Node &node, const std::optional<Dim> &tripCount, Iteration first, LoopBody body)
      : node(node), importer(node.importer()), tripCount(tripCount), body(body),
        state(std::move(first)) {}

  Iteration emit() && {
    auto site = node.assumptions().enterNumberedSite();
    auto hasVaried = [&, before = node.assumptions().varyingAnswers()] {
      return node.assumptions().varyingAnswers() > before;
    };
    // If a rank varies within a run, often only the first iteration differs, so the rest is rolled
    // once more. That is tried no further, since each failed try takes two variants.
    while ((unrolled > 1 && hasVaried()) || !tryRolling()) {
      if (unrolled == 0) {
        // Exporters pass constants through a loop, and the body may need their values to compile.
        SmallVector<bool> unchanged = tryFirstIteration();
        if (!hasVaried() && llvm::is_contained(unchanged, true) && tryRolling(unchanged))
          break;
      }
      if (!node.assumptions().decide(isAtMost(1, runs(unrolled, state.goesOn)),
                                     /*likely=*/unrolled == 0,
                                     "compiled for another number of iterations"))
        break;
      check(unrolled < limits::maxUnrolledIterations,
            "its ranks or axes change between iterations, so it can have at most {0} of them",
            limits::maxUnrolledIterations);
      unroll();
    }
    for (auto [list, item] : llvm::zip(stacks, stackedItems))
      state.scanned.push_back(stack(list, item));
    return std::move(state);
  }

private:
  /// A dim that is above 0 if iteration `number` takes place.
  Dim runs(const Dim &number, const Dim &goesOn) const {
    // PyTorch writes a `while` loop with the largest trip count, which no run reaches.
    bool isBounded = tripCount && *tripCount != INT64_MAX;
    if (!isBounded)
      return goesOn;
    Dim left = max(*tripCount, 0) - number;
    return goesOn == 1 ? left : min(goesOn, left);
  }

  //===--- Scanned values -------------------------------------------------------------------===//

  /// Records the types of the scan outputs, and makes a list to collect each unless one exists.
  void prepareStacks(ArrayRef<Value> scanned, function_ref<bool(const Dim &)> isInScope) {
    stackedItems.clear();
    for (auto [position, item] : llvm::enumerate(scanned)) {
      check(!isList(dtypeOf(item)), "a scan output must be a tensor");
      Call::Result &type = stackedItems.emplace_back(dtypeOf(item), Shape(shapeOf(item)));
      for (Dim &dim : type.shape)
        if (!isInScope(dim))
          dim = Contents::anyExtent;
      if (position == stacks.size())
        stacks.push_back(importer.emitList(
            Contents::none("seq(" + tensorNotation(type.dtype) + ")", type.dtype), {}));
    }
  }

  Value append(Value list, Value item) {
    return node.call({"list_insert", {list, item}, {{DType::Sequence, {}}}}).front();
  }

  Value stack(Value list, const Call::Result &item) {
    Call call{"list_join",
              {list},
              {{item.dtype, {count ? *count : node.sizeFromRun("iterations")}}},
              {/*axis=*/0, /*stacks=*/1, 0}};
    for (const Dim &dim : item.shape) {
      bool isOpen = dim == Contents::anyExtent;
      call.results.front().shape.push_back(isOpen ? node.sizeFromRun("size") : dim);
      call.integers.push_back(isOpen ? 0 : dim);
    }
    return node.call(call).front();
  }

  //===--- Iterations -----------------------------------------------------------------------===//

  Iteration importIteration(int64_t number) {
    auto site = node.assumptions().enterSite(format("iteration {0}", number));
    return body(number, state.carried);
  }

  /// Imports the first iteration into a draft, and returns which carried values it leaves
  /// unchanged. An error in the body itself is thrown from here, before any guess about the trip
  /// count.
  SmallVector<bool> tryFirstIteration() {
    Draft trial(importer);
    Iteration first = importIteration(0);
    trial.close();
    prepareStacks(first.scanned, [&](const Dim &dim) { return trial.isOuter(dim); });
    count = 0;
    SmallVector<bool> unchanged;
    for (auto [before, after] : llvm::zip_equal(state.carried, first.carried))
      unchanged.push_back(before == after);
    return unchanged;
  }

  void unroll() {
    Iteration next = importIteration(unrolled++);
    prepareStacks(next.scanned, [](const Dim &) { return true; });
    for (auto [list, item] : llvm::zip(stacks, next.scanned))
      list = append(list, item);
    state = {next.carried, {}, next.goesOn};
    count = unrolled;
  }

  /// Makes the remaining iterations one `gl.loop`. Returns false if that cannot express them.
  bool tryRolling(ArrayRef<bool> likelyInvariant = {}) try {
    std::vector<Carried> carried;
    for (Value value : state.carried) {
      carried.push_back({Shape(shapeOf(value))});
      if (isList(dtypeOf(value)))
        carried.back().contents = importer.contentsOf(value).generalized();
    }
    for (auto [known, value, isInvariant] : llvm::zip(carried, state.carried, likelyInvariant))
      known.invariant = isInvariant ? value : nullptr;
    while (!roll(carried)) {
    }
    return true;
  } catch (const ModelError &error) {
    if (importer.isFinal(error))
      throw;
    return false;
  }

  /// Generalises `carried` to cover the value `after` an iteration. Returns whether it already did.
  bool generalize(Carried &carried, Value before, Value &after) {
    if (carried.invariant) {
      if (std::exchange(after, before) != carried.invariant)
        carried.invariant = nullptr;
      return carried.invariant != nullptr;
    }
    if (dtypeOf(before) == DType::Optional && dtypeOf(after) != DType::Optional) {
      after = importer.emitOptional(after);
      carried.isUnwrapped = true;
    }
    check(dtypeOf(before) == dtypeOf(after) && rankOf(before) == rankOf(after),
          "a carried value changes its type or rank");
    if (carried.contents) {
      Contents joined = carried.contents->join(importer.contentsOf(after).generalized());
      return std::exchange(*carried.contents, joined) == joined;
    }
    bool isKnown = true;
    Shape kept(shapeOf(after));
    for (auto [dim, next] : llvm::zip(carried.shape, kept)) {
      if (dim == Contents::anyExtent)
        continue;
      if (node.assumptions().proves(isEqual(dim, next)))
        next = dim;
      else
        std::tie(dim, isKnown) = std::pair(Contents::anyExtent, false);
    }
    after = node.emit().reshape(after, kept);
    return isKnown;
  }

  /// Imports the body as a `gl.loop`, assuming `carried`. If the body breaks that assumption, this
  /// generalises `carried` and returns false.
  bool roll(std::vector<Carried> &carried) {
    Assumptions &assumptions = node.assumptions();
    auto site = assumptions.enterSite(format("from {0}", unrolled));
    Draft draft(importer);
    auto newSymbol = [&](StringRef name, Range range = {}) {
      Dim symbol = assumptions.newSymbol(name, range);
      assumptions.markOpaque(symbol);
      return symbol;
    };
    Dim number = newSymbol("iteration");
    Shape symbols{number}, initial{unrolled}, nextDims{number + 1};
    for (auto [known, value] : llvm::zip(carried, state.carried)) {
      Shape shape = known.shape;
      for (auto [dim, first] : llvm::zip(shape, shapeOf(value))) {
        if (dim == Contents::anyExtent) {
          dim = symbols.emplace_back(newSymbol("size"));
          initial.push_back(first);
        }
      }
      Value argument =
          addArgument(draft, TensorType::get(value.getContext(), shape, dtypeOf(value)));
      if (known.contents)
        importer.lists[argument] = *known.contents;
    }
    if (tripCount)
      assumptions.know(isAtMost(number + 1, *tripCount));

    auto arguments = llvm::to_vector_of<Value>(draft.block().getArguments());
    SmallVector<Value> read;
    for (auto [known, argument] : llvm::zip_equal(carried, arguments))
      read.push_back(known.invariant ? known.invariant : argument);
    Iteration next = body(number, read);
    bool holds = true;
    for (auto [known, before, after] : llvm::zip_equal(carried, arguments, next.carried))
      holds &= generalize(known, before, after);
    if (!holds)
      return false;
    for (auto [known, after] : llvm::zip(carried, next.carried))
      for (auto [dim, extent] : llvm::zip(known.shape, shapeOf(after)))
        if (dim == Contents::anyExtent)
          nextDims.push_back(extent);
    for (Value item : next.scanned)
      next.carried.push_back(append(
          addArgument(draft, TensorType::get(item.getContext(), {}, DType::Sequence)), item));
    draft.close();

    prepareStacks(next.scanned, [&](const Dim &dim) { return draft.isOuter(dim); });
    if (assumptions.proves(isAtMost(runs(unrolled, state.goesOn), 0))) {
      count = unrolled;
      return true;
    }
    Dim goesOn = 1;
    count = tripCount ? std::optional(max(*tripCount, 0)) : std::nullopt;
    if (state.goesOn != 1 || next.goesOn != 1) {
      goesOn = symbols.emplace_back(newSymbol("goes_on", {0, 1}));
      initial.push_back(state.goesOn);
      nextDims.push_back(next.goesOn);
      count.reset();
    }

    SmallVector<Value> inputs = state.carried;
    inputs.append(stacks);
    auto loop = LoopOp::create(importer.cursor.builder, importer.cursor.origin,
                               draft.block().getArgumentTypes(), importer.newLabel(), inputs,
                               symbols, initial, runs(number, goesOn));
    draft.keep(loop.getBodyRegion(), nextDims, next.carried);
    takeResults(loop, carried);
    return true;
  }

  Value addArgument(Draft &draft, TensorType type) {
    return draft.block().addArgument(type, mergeNodes(type.getContext(), {}));
  }

  void takeResults(LoopOp loop, ArrayRef<Carried> carried) {
    SmallVector<Value> results = importer.resultsOf(loop);
    for (auto [value, result, known] : llvm::zip(state.carried, results, carried)) {
      if (known.contents)
        importer.lists[result] = *known.contents;
      if (!known.invariant)
        value = known.isUnwrapped ? importer.emitItem(result, 0) : result;
    }
    stacks.assign(results.begin() + std::ssize(carried), results.end());
  }

  Node &node;
  Importer &importer;
  const std::optional<Dim> &tripCount;
  LoopBody body;

  /// The state after the iterations that have been emitted so far.
  Iteration state;
  int64_t unrolled = 0;
  /// The number of those iterations, if it is known.
  std::optional<Dim> count;
  SmallVector<Value> stacks;
  SmallVector<Call::Result> stackedItems;
};

} // namespace

Iteration emitLoop(Node &node, const std::optional<Dim> &tripCount, const Iteration &first,
                   LoopBody body) {
  return LoopEmitter(node, tripCount, first, body).emit();
}

} // namespace glassine
