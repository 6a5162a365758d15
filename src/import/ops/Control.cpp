#include "import/Loops.h"
#include "import/ops/Ops.h"
#include "import/specialize/Draft.h"
#include "ir/ops/GraphOps.h"

namespace glassine {

static Value importIdentity(Node &node) { return node.input(0); }

static Value setOutputs(Node &node, ArrayRef<Value> results) {
  check(results.size() >= node.outputCount(), "its graph has too few outputs for the node's {0}",
        node.outputCount());
  for (size_t index = 0; index < node.outputCount(); ++index)
    node.setOutput(index, results[index]);
  return results.front();
}

/// A bool of one element, as 0 or 1.
static Dim truthOf(Node &node, Value condition) {
  check(dtypeOf(condition) == DType::Bool, "the condition must be bool, not {0}",
        nameOf(dtypeOf(condition)));
  node.assumptions().require(isEqual(product(shapeOf(condition)), 1),
                             "the condition must have one element");
  return node.values().read(node.emit().reshape(condition, {})).front();
}

//===--- If ---------------------------------------------------------------------------------===//

namespace {
struct Branch {
  Branch(Node &node, StringRef attribute, const Condition &condition) : draft(node.importer()) {
    node.assumptions().know(condition);
    results = node.importGraphAttr(attribute, {});
    check(results.size() == node.outputCount(), "'{0}' has {1} outputs, but the node has {2}",
          attribute, results.size(), node.outputCount());
    draft.close();
  }

  Draft draft;
  SmallVector<Value> results;
  /// The value of each of the op's symbols.
  Shape dims;
};
} // namespace

/// Puts both branches in a `gl.if`. Absent if their results differ in a way that the op cannot
/// express.
static std::optional<SmallVector<Value>> branchAtRunTime(Node &node, Branch &taken, Branch &other,
                                                         const Dim &condition) {
  Importer &importer = node.importer();
  for (auto [a, b] : llvm::zip(taken.results, other.results)) {
    // Sizes that follow from the inputs' shapes are worth keeping as formulas.
    bool areDims = !node.assumptions().isOpaque(condition) && node.values().dimsOf(a) &&
                   node.values().dimsOf(b);
    if (dtypeOf(a) != dtypeOf(b) || rankOf(a) != rankOf(b) || areDims)
      return std::nullopt;
  }

  SmallVector<mlir::Type> types;
  SmallVector<Contents> contents;
  Shape symbols;
  for (auto [a, b] : llvm::zip(taken.results, other.results)) {
    contents.push_back(importer.contentsOf(a).join(importer.contentsOf(b)).generalized());
    Shape shape(shapeOf(a));
    for (auto [dim, otherDim] : llvm::zip(shape, shapeOf(b))) {
      if (dim == otherDim)
        continue;
      taken.dims.push_back(dim);
      other.dims.push_back(otherDim);
      dim = symbols.emplace_back(node.assumptions().newSymbol("size"));
      node.assumptions().markOpaque(dim);
    }
    types.push_back(TensorType::get(a.getContext(), shape, dtypeOf(a)));
  }
  auto op = IfOp::create(importer.cursor.builder, importer.cursor.origin, types,
                         importer.newLabel(), condition, symbols);
  taken.draft.keep(op.getThenRegion(), taken.dims, taken.results);
  other.draft.keep(op.getElseRegion(), other.dims, other.results);
  SmallVector<Value> results = importer.resultsOf(op);
  for (auto [result, held] : llvm::zip(results, contents))
    if (isList(dtypeOf(result)))
      importer.lists[result] = held;
  return results;
}

/// Where the branches cannot share a `gl.if`, only one is imported, under a guard.
static Value importIf(Node &node) {
  Dim condition = truthOf(node, node.input(0));
  Condition holds = isAtMost(1, condition);
  Importer &importer = node.importer();
  bool isLikely = importer.guardedIfs.lookup(importer.current);
  if (!node.assumptions().prove(holds) && !importer.guardedIfs.contains(importer.current)) {
    try {
      Branch taken(node, "then_branch", holds);
      isLikely = true;
      Branch other(node, "else_branch", holds.negated());
      if (auto results = branchAtRunTime(node, taken, other, condition))
        return setOutputs(node, *results);
    } catch (const ModelError &error) {
      // A branch that no run takes need not be valid.
      if (importer.isFinal(error) && node.assumptions().isOpaque(condition))
        throw;
    }
    importer.guardedIfs[importer.current] = isLikely;
  }
  bool isTaken = node.assumptions().decide(holds, isLikely, "compiled for the other branch");
  SmallVector<Value> results = node.importGraphAttr(isTaken ? "then_branch" : "else_branch", {});
  check(results.size() == node.outputCount(), "the branch has {0} outputs, but the node has {1}",
        results.size(), node.outputCount());
  return setOutputs(node, results);
}

//===--- Loop and Scan ----------------------------------------------------------------------===//

static Value setOutputs(Node &node, Iteration last) {
  last.carried.append(last.scanned);
  return setOutputs(node, last.carried);
}

static Iteration splitOutputs(ArrayRef<Value> outputs, size_t carried) {
  check(outputs.size() >= carried, "its body has too few outputs for {0} carried values", carried);
  return {llvm::to_vector(outputs.take_front(carried)),
          llvm::to_vector(outputs.drop_front(carried))};
}

static Value importLoop(Node &node) {
  std::optional<Dim> tripCount;
  if (Value given = node.scalarInput(0, "the trip count"))
    tripCount = node.values().read(given).front();
  Value condition = node.optionalInput(1);
  Iteration first{
      llvm::to_vector(node.inputs().drop_front(std::min<size_t>(2, node.inputs().size())))};
  if (condition)
    first.goesOn = truthOf(node, condition);

  auto body = [&](const Dim &number, ArrayRef<Value> carried) {
    // Some exporters declare these two as vectors of one element.
    auto declared = [&](size_t index, Value scalar) {
      return node.emit().reshape(scalar, Shape(node.graphInputRank("body", index), Dim(1)));
    };
    SmallVector<Value> inputs{declared(0, node.scalar(number)),
                              declared(1, node.emit().scalar(DType::Bool, 1))};
    inputs.append(carried.begin(), carried.end());
    SmallVector<Value> outputs = node.importGraphAttr("body", inputs);
    check(!outputs.empty(), "its body has no condition among its outputs");
    Iteration next = splitOutputs(ArrayRef(outputs).drop_front(), carried.size());
    // ONNX ignores the body's condition if the node has none. With no trip count either, only that
    // condition can have been meant to end the loop.
    if (condition || !tripCount)
      next.goesOn = truthOf(node, outputs.front());
    return next;
  };
  return setOutputs(node, emitLoop(node, tripCount, first, body));
}

namespace {
/// An input of Scan, and the way through it.
struct Scanned {
  Value tensor;
  int64_t axis;
  bool isBackward;
};
} // namespace

static Iteration scanOver(Node &node, ArrayRef<Value> states, ArrayRef<Scanned> inputs,
                          const Dim &length) {
  auto body = [&](const Dim &number, ArrayRef<Value> carried) {
    auto arguments = llvm::to_vector(carried);
    for (const auto &[tensor, axis, isBackward] : inputs)
      arguments.push_back(pickAlong(node, tensor, axis, isBackward ? length - 1 - number : number));
    return splitOutputs(node.importGraphAttr("body", arguments), carried.size());
  };
  return emitLoop(node, length, {llvm::to_vector(states)}, body);
}

/// An attribute with a value for each of `count` tensors, or zeros if it is left out.
static Extents listAttr(Node &node, StringRef name, size_t count) {
  Extents list = node.intsAttr(name, Extents(count, 0));
  check(list.size() == count, "'{0}' needs {1} elements, not {2}", name, count, list.size());
  return list;
}

static size_t countScanInputs(Node &node, size_t operands) {
  int64_t count = node.intAttr("num_scan_inputs");
  check(count >= 1 && count <= static_cast<int64_t>(operands), "'num_scan_inputs' cannot be {0}",
        count);
  return count;
}

/// In opset 8 every tensor has a batch axis first, and each sequence may have its own length.
static Value importBatchedScan(Node &node) {
  ArrayRef<Value> operands = node.inputs().drop_front();
  size_t count = countScanInputs(node, operands.size());
  Extents directions = listAttr(node, "directions", count);
  check(rankOf(operands.back()) >= 2, "a scanned input needs a batch axis and a sequence axis");
  Dim batch = shapeOf(operands.back())[0], longest = shapeOf(operands.back())[1];

  auto scanOne = [&](const Dim &number, ArrayRef<Value>) {
    auto own = [&](Value tensor) {
      check(rankOf(tensor) > 0, "each input needs a batch axis");
      return pickAlong(node, node.conformAxis(tensor, 0, batch, "the batch sizes differ"), 0,
                       number);
    };
    Dim length = longest;
    if (Value lengths = node.optionalInput(0)) {
      length = node.extent(node.values().read(own(lengths)).front(), "a length is negative");
      node.assumptions().require(isAtMost(length, longest), "a length is above the sequence's");
    }
    SmallVector<Scanned> inputs;
    for (auto [tensor, direction] : llvm::zip(operands.take_back(count), directions)) {
      check(rankOf(tensor) >= 2, "a scanned input needs a batch axis and a sequence axis");
      inputs.push_back(
          {own(node.conformAxis(tensor, 1, longest, "the lengths differ")), 0, direction != 0});
    }
    Iteration last =
        scanOver(node, llvm::map_to_vector(operands.drop_back(count), own), inputs, length);
    for (Value scanned : last.scanned) {
      Shape before(rankOf(scanned), Dim(0)), after = before;
      after[0] = longest - shapeOf(scanned)[0];
      last.carried.push_back(
          node.emit().pad(scanned, node.emit().scalar(dtypeOf(scanned), 0), before, after));
    }
    return Iteration{.scanned = last.carried};
  };
  return setOutputs(node, emitLoop(node, batch, {}, scanOne));
}

static Value importScan(Node &node) {
  if (node.opset() < 9)
    return importBatchedScan(node);
  size_t count = countScanInputs(node, node.inputs().size());
  SmallVector<Scanned> inputs;
  for (auto [tensor, axis, direction] :
       llvm::zip(node.inputs().take_back(count), listAttr(node, "scan_input_axes", count),
                 listAttr(node, "scan_input_directions", count)))
    inputs.push_back({tensor, normalizeAxis(axis, rankOf(tensor)), direction != 0});
  Dim length = shapeOf(inputs.front().tensor)[inputs.front().axis];
  for (Scanned &input : inputs)
    input.tensor = node.conformAxis(input.tensor, input.axis, length, "the scanned lengths differ");

  Iteration last = scanOver(node, node.inputs().drop_back(count), inputs, length);
  for (auto [tensor, axis, direction] :
       llvm::zip(last.scanned, listAttr(node, "scan_output_axes", last.scanned.size()),
                 listAttr(node, "scan_output_directions", last.scanned.size()))) {
    Axes order = axisRange(1, rankOf(tensor));
    order.insert(order.begin() + normalizeAxis(axis, rankOf(tensor)), 0);
    tensor = node.emit().transpose(direction != 0 ? reversed(node, tensor, 0) : tensor, order);
  }
  return setOutputs(node, last);
}

OpFamily controlOps() {
  return {
      {"Identity", importIdentity}, {"If", importIf}, {"Loop", importLoop}, {"Scan", importScan}};
}

} // namespace glassine
