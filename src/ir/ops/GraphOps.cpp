#include "ir/ops/GraphOps.h"

#include "ir/ScalarFn.h"
#include "ir/ShapeRules.h"
#include "ir/Syntax.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"

#include <set>

#define GET_OP_CLASSES
#include "ir/GraphOps.cpp.inc"

namespace glassine {

using mlir::LogicalResult;

void GlDialect::registerGraphOps() {
  addOperations<
#define GET_OP_LIST
#include "ir/GraphOps.cpp.inc"
      >();
}

GraphOp graphOf(mlir::ModuleOp module) {
  auto graphs = module.getOps<GraphOp>();
  if (!llvm::hasSingleElement(graphs))
    fail<ModelError>("the module must have exactly one gl.graph");
  return *graphs.begin();
}

ScalarFn functionOf(Operation *op) {
  if (auto map = dyn_cast<MapOp>(op))
    return map.getFn();
  return isa<QuantizeOp>(op) ? ScalarFn::Quantize : ScalarFn::Dequantize;
}

mlir::ValueRange zeroPointsOf(Operation *op) {
  return isa<MatMulOp, ConvOp>(op) ? op->getOperands().drop_front(2) : mlir::ValueRange();
}

DType productDType(mlir::ValueRange operands) {
  DType left = dtypeOf(operands[0]), right = dtypeOf(operands[1]);
  if (operands.size() == 2) {
    bool isNarrower = left == DType::F32 && isFloat(right) && byteWidth(right) == 2;
    return resultDType(ScalarFn::Mul, {left, isNarrower ? left : right}, {});
  }
  check(operands.size() == 4 && isByte(left) && isByte(right) && dtypeOf(operands[2]) == left &&
            dtypeOf(operands[3]) == right,
        "each operand must be int8 or uint8, with a zero point of the same type");
  return DType::I32;
}

int64_t blockSizeOf(BlockMatMulOp op) {
  return shapeOf(op.getCodes()).back().constantTerm() * 8 / op.getBits();
}

SmallVector<CheckAttr> checksOf(Operation *op) {
  SmallVector<CheckAttr> checks;
  auto add = [&](CheckKind kind, Value over, const Dim &bound) {
    checks.push_back(
        CheckAttr::get(op->getContext(), kind, blamedNode(op->getLoc()), shapeOf(over), bound));
  };
  auto addIndices = [&](auto indexing, Value over) {
    for (auto [axis, extent] : llvm::zip(indexing.getAxes(), shapeOf(indexing.getData())))
      if (axis < 0)
        add(CheckKind::IndexOutOfRange, over, extent);
  };
  if (auto map = dyn_cast<MapOp>(op); map && failsOnZero(map.getFn(), dtypeOf(map)))
    add(CheckKind::DivisionByZero, map, 0);
  if (auto gather = dyn_cast<GatherOp>(op))
    addIndices(gather, gather);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    addIndices(scatter, scatter.getUpdates());
  return checks;
}

//===--- Structure --------------------------------------------------------------------------===//

static bool holdsPorts(mlir::TypeRange types, mlir::ArrayAttr ports) {
  return llvm::equal(types, portsOf(ports), [](mlir::Type type, PortAttr port) {
    auto buffer = dyn_cast<BufferType>(type);
    return buffer ? buffer.getDtype() == port.getType().getDtype() : type == port.getType();
  });
}

/// The symbols that a block defines end with it.
static LogicalResult verifySymbols(mlir::Block &block, std::set<Dim, Dim::Less> &defined) {
  Shape own;
  for (Operation &op : block) {
    for (const Dim &symbol : symbolsDefinedBy(&op))
      if (!symbol.isSymbol() || !defined.insert(own.emplace_back(symbol)).second)
        return op.emitOpError("defines a symbol a second time");
    std::optional<Dim> undefined;
    forEachDim(&op, [&](const Dim &dim) {
      dim.forEachSymbol([&](const Dim &symbol) {
        if (!defined.contains(symbol))
          undefined = symbol;
      });
    });
    if (undefined)
      return op.emitOpError("uses the undefined symbol ") << undefined->str();
    for (mlir::Region &region : op.getRegions())
      if (mlir::failed(verifySymbols(region.front(), defined)))
        return mlir::failure();
  }
  for (const Dim &symbol : own)
    defined.erase(symbol);
  return mlir::success();
}

LogicalResult GraphOp::verifyRegions() {
  if (!holdsPorts(getBody()->getArgumentTypes(), getInputs()))
    return emitOpError("has arguments that do not match its inputs");
  auto terminator = dyn_cast<ReturnOp>(getBody()->back());
  if (!terminator || !holdsPorts(terminator.getOperandTypes(), getOutputs()))
    return emitOpError("does not return its outputs");

  std::set<Dim, Dim::Less> defined;
  for (PortAttr port : portsOf(getInputs())) {
    for (const Dim &dim : port.getType().getShape()) {
      if (!dim.isConstant() && !dim.isSymbol())
        return emitOpError("has an input dim that is neither a constant nor a symbol");
      defined.insert(dim);
    }
  }
  return verifySymbols(*getBody(), defined);
}

LogicalResult ReadDimOp::verify() {
  auto buffer = dyn_cast<BufferType>(getSource().getType());
  if ((buffer ? buffer.getDtype() : dtypeOf(getSource())) != DType::I64 || !getSymbol().isSymbol())
    return emitOpError("must read int64 into a symbol");
  return mlir::success();
}

//===--- Tensor ops -------------------------------------------------------------------------===//

/// Checks that the result has the shape that `rule` returns, and reports what `rule` throws.
static LogicalResult verifyShape(Operation *op, function_ref<Shape()> rule) try {
  Shape expected = rule();
  if (ArrayRef(expected) != shapeOf(op->getResult(0)))
    return op->emitOpError(format("must have the shape [{0}]", llvm::iterator_range(expected)));
  return mlir::success();
} catch (const Error &error) {
  return op->emitOpError(error.what());
}

/// As `verifyShape`, for an op whose operands all have the result's element type.
static LogicalResult verifyUniform(Operation *op, function_ref<Shape()> rule) {
  for (Value operand : op->getOperands())
    if (dtypeOf(operand) != dtypeOf(op->getResult(0)))
      return op->emitOpError("must keep the element type of its operands");
  return verifyShape(op, rule);
}

LogicalResult DimsOp::verify() {
  if (dtypeOf(*this) != DType::I64 || !constantValues(shapeOf(*this)) ||
      product(shapeOf(*this)) != std::ssize(getValues()))
    return emitOpError("must make one int64 element of each dim");
  return mlir::success();
}

LogicalResult IotaOp::verify() {
  if (dtypeOf(*this) != DType::I64 || getAxis() < 0 || getAxis() >= rankOf(*this))
    return emitOpError("must count in int64 along one of its axes");
  return mlir::success();
}

static LogicalResult verifyElementwise(Operation *op) {
  return verifyShape(op, [&] {
    Shape shape;
    SmallVector<DType> dtypes;
    for (Value input : op->getOperands()) {
      shape = broadcastShapes(shape, shapeOf(input));
      dtypes.push_back(dtypeOf(input));
    }
    DType dtype = dtypeOf(op->getResult(0));
    check(resultDType(functionOf(op), dtypes, dtype) == dtype, "has the wrong element type");
    return shape;
  });
}

LogicalResult MapOp::verify() {
  if (getFn() == ScalarFn::Quantize || getFn() == ScalarFn::Dequantize)
    return emitOpError("applies a function that has an op of its own");
  return verifyElementwise(*this);
}

LogicalResult QuantizeOp::verify() { return verifyElementwise(*this); }

LogicalResult DequantizeOp::verify() { return verifyElementwise(*this); }

LogicalResult ReshapeOp::verify() {
  return verifyUniform(*this, [&] {
    Dim from = product(shapeOf(getInput())), to = product(shapeOf(*this));
    check(!from.isConstant() || !to.isConstant() || from == to, "changes the element count");
    check(!getSameAxes() || rankOf(getInput()) == rankOf(*this), "changes the rank");
    return Shape(shapeOf(*this));
  });
}

LogicalResult TransposeOp::verify() {
  return verifyUniform(*this,
                       [&] { return transposedShape(shapeOf(getInput()), getPermutation()); });
}

LogicalResult BroadcastOp::verify() {
  return verifyUniform(*this, [&] { return broadcastShapes(shapeOf(getInput()), shapeOf(*this)); });
}

LogicalResult SliceOp::verify() {
  return verifyUniform(*this, [&] {
    ArrayRef<Dim> input = shapeOf(getInput()), result = shapeOf(*this);
    check(llvm::all_equal({input.size(), result.size(), getStarts().size(), getSteps().size()}),
          "needs a start and a step for each axis");
    for (auto [extent, count, start, step] : llvm::zip(input, result, getStarts(), getSteps())) {
      if (count.range().low <= 0)
        continue;
      for (const Dim &index : {start, start + (count - 1) * step})
        check(index.range().high >= 0 && !provablyAtMost(extent, index), "is out of range");
    }
    return Shape(result);
  });
}

LogicalResult ConcatOp::verify() {
  return verifyUniform(*this, [&] {
    return concatenatedShape(llvm::map_to_vector(getInputs(), shapeOf), getAxis());
  });
}

LogicalResult PadOp::verify() {
  return verifyUniform(*this, [&] {
    check(rankOf(getFill()) == 0, "must fill with a rank-0 tensor");
    return paddedShape(shapeOf(getInput()), getBefore(), getAfter());
  });
}

/// The shape to which the indices and `picked`, which has the elements that they pick, broadcast.
template <typename IndexingOp>
static Shape indexedShape(IndexingOp op, Value picked) {
  check(dtypeOf(op.getData()) == dtypeOf(op) && dtypeOf(picked) == dtypeOf(op),
        "must keep the element type of its data");
  check(std::ssize(op.getAxes()) == rankOf(op.getData()) &&
            llvm::count(op.getAxes(), -1) == std::ssize(op.getIndices()) &&
            llvm::all_of(op.getAxes(), [&](int64_t a) { return a >= -1 && a < rankOf(picked); }),
        "needs a result axis or an index operand for each axis of its data");
  Shape shape(shapeOf(picked));
  for (Value index : op.getIndices()) {
    check(dtypeOf(index) == DType::I32 || dtypeOf(index) == DType::I64,
          "needs int32 or int64 indices");
    shape = broadcastShapes(shape, shapeOf(index));
  }
  return shape;
}

LogicalResult GatherOp::verify() {
  return verifyShape(*this, [&] { return indexedShape(*this, *this); });
}

static void checkAccumulates(Reduction kind, DType dtype) {
  check(kind != Reduction::Mean && widened(dtype) == dtype, "cannot accumulate in that way");
  resultDType(combinerOf(kind), {dtype, dtype}, {});
}

LogicalResult ScatterOp::verify() {
  return verifyShape(*this, [&] {
    check(ArrayRef(indexedShape(*this, getUpdates())) == shapeOf(getUpdates()),
          "has indices that do not broadcast to its updates");
    if (std::optional<Reduction> kind = getKind())
      checkAccumulates(*kind, dtypeOf(*this));
    return Shape(shapeOf(getData()));
  });
}

LogicalResult UpdateSliceOp::verify() {
  return verifyShape(*this, [&] {
    Shape slice = reducedShape(shapeOf(*this), getAxis());
    for (Value part : {getData(), getUpdates()})
      check(dtypeOf(part) == dtypeOf(*this) && reducedShape(shapeOf(part), getAxis()) == slice,
            "needs data and updates with the slices of its result");
    check(dtypeOf(getKept()) == DType::I64 && broadcastShapes(slice, shapeOf(getKept())) == slice,
          "needs an int64 count that broadcasts to a slice");
    return Shape(shapeOf(*this));
  });
}

LogicalResult ScanOp::verify() {
  return verifyUniform(*this, [&] {
    checkAccumulates(getKind(), dtypeOf(*this));
    reducedShape(shapeOf(getInput()), getAxis());
    return Shape(shapeOf(getInput()));
  });
}

LogicalResult ReduceOp::verify() {
  return verifyUniform(*this, [&] {
    resultDType(combinerOf(getKind()), {dtypeOf(*this), dtypeOf(*this)}, {});
    return reducedShape(shapeOf(getInput()), getAxes());
  });
}

template <typename NormalizingOp>
static LogicalResult verifyNormalizing(NormalizingOp op) {
  return verifyUniform(op, [&] {
    check(isFloat(dtypeOf(op)), "needs floats");
    reducedShape(shapeOf(op.getInput()), op.getAxes());
    return Shape(shapeOf(op.getInput()));
  });
}

LogicalResult SoftmaxOp::verify() { return verifyNormalizing(*this); }

LogicalResult NormOp::verify() { return verifyNormalizing(*this); }

/// Checks the types of a product, and that each zero point broadcasts to its own of `shapes`.
static void checkProduct(Operation *op, std::array<Shape, 2> shapes) {
  check(productDType(op->getOperands()) == dtypeOf(op->getResult(0)), "has the wrong element type");
  for (auto [zero, shape] : llvm::zip(zeroPointsOf(op), shapes))
    check(broadcastShapes(shape, shapeOf(zero)) == shape, "has a zero point of the wrong shape");
}

LogicalResult MatMulOp::verify() {
  return verifyShape(*this, [&] {
    Shape rows(shapeOf(getLhs())), columns(shapeOf(getRhs()));
    Shape result = matMulShape(rows, columns);
    rows.back() = columns.end()[-2] = 1;
    checkProduct(*this, {rows, columns});
    return result;
  });
}

LogicalResult BlockMatMulOp::verify() {
  return verifyShape(*this, [&] {
    ArrayRef<Dim> codes = shapeOf(getCodes());
    check(dtypeOf(getLhs()) == DType::F32 && dtypeOf(*this) == DType::F32 &&
              dtypeOf(getCodes()) == DType::U8 && dtypeOf(getZeros()) == DType::U8 &&
              widened(dtypeOf(getScales())) == DType::F32,
          "has the wrong element types");
    check(llvm::is_contained({2, 4, 8}, getBits()) && codes.size() == 3 && constantValues(codes) &&
              isBlockSize(blockSizeOf(*this)) && shapeOf(getScales()) == codes.drop_back() &&
              (rankOf(getZeros()) == 0 || shapeOf(getZeros()) == codes.drop_back()),
          "has codes, scales and zero points that do not fit each other");
    Shape result(shapeOf(getLhs()));
    check(!result.empty() && result.back().isConstant() && product(codes) != 0 &&
              ceilDiv(result.back(), blockSizeOf(*this)) == codes[1],
          "has weights that do not fit its rows");
    result.back() = codes[0];
    return result;
  });
}

/// The type that a region of `op` makes of `first`, element by element.
static TensorType mappedType(AttentionOp op, mlir::Region &region, TensorType first) {
  mlir::Block &block = region.front();
  SmallVector<mlir::Type> arguments{first};
  llvm::append_range(arguments, op.getExtras().getTypes());
  auto isLikeFirst = [&](mlir::TypeRange types) {
    auto type = types.size() == 1 ? dyn_cast<TensorType>(types[0]) : nullptr;
    return type && type.getShape() == first.getShape();
  };
  auto isSimple = [&](Operation &inner) {
    return isElementwise(&inner) && isLikeFirst(inner.getResultTypes()) && checksOf(&inner).empty();
  };
  check(llvm::equal(block.getArgumentTypes(), arguments) && !block.empty() &&
            isa<ReturnOp>(block.back()) && isLikeFirst(block.back().getOperandTypes()) &&
            widened(dtypeOf(block.back().getOperand(0))) == widened(dtypeOf(op)) &&
            llvm::all_of(block.without_terminator(), isSimple),
        "has a region that is not an elementwise function of its first argument");
  return typeOf(block.back().getOperand(0));
}

LogicalResult AttentionOp::verify() {
  return verifyShape(*this, [&] {
    DType dtype = dtypeOf(*this);
    check(isFloat(dtype) && dtypeOf(getQueries()) == dtype &&
              mappedType(*this, getDecodeKeys(), typeOf(getKeys())).getDtype() == dtype &&
              mappedType(*this, getDecodeValues(), typeOf(getValues())).getDtype() == dtype,
          "needs queries, keys and values of its own float type");
    Shape scores = matMulShape(shapeOf(getQueries()), shapeOf(getKeys()));
    TensorType type = TensorType::get(getContext(), scores, dtype);
    check(mappedType(*this, getWeigh(), mappedType(*this, getScore(), type)) == type,
          "has weights of another type than its values");
    Shape column = reducedShape(scores, std::ssize(scores) - 1);
    auto isBound = [&](Value keys) {
      return dtypeOf(keys) == DType::I64 && broadcastShapes(column, shapeOf(keys)) == column;
    };
    check(getVisible().empty() || (getVisible().size() == 2 && llvm::all_of(getVisible(), isBound)),
          "needs a first and a last visible key for each query, or neither");
    Shape result = matMulShape(scores, shapeOf(getValues()));
    check(ArrayRef(result).drop_back() == ArrayRef(scores).drop_back(),
          "has values with more batches than its scores");
    return result;
  });
}

LogicalResult ConvOp::verify() {
  return verifyShape(*this, [&] {
    Shape result =
        convolvedShape(shapeOf(getInput()), shapeOf(getWeights()), getWindow(), getGroups());
    Shape channels(result.size() - 1, Dim(1));
    channels.front() = result[1];
    checkProduct(*this, {Shape(), channels});
    return result;
  });
}

LogicalResult PoolOp::verify() {
  return verifyUniform(*this, [&] {
    check(dtypeOf(*this) != DType::Bool, "needs numbers");
    check(getKind() == Reduction::Sum || getKind() == Reduction::Max, "must be a sum or a max");
    return pooledShape(shapeOf(getInput()), getWindow());
  });
}

} // namespace glassine
