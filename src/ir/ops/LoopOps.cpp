#include "ir/ops/LoopOps.h"

#include "ir/ops/Dots.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace glassine {

/// `[%i, %lanes : vector<8xi64>]`, where `index` goes without saying.
static mlir::ParseResult
parseIndices(mlir::OpAsmParser &parser,
             llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &indices,
             llvm::SmallVectorImpl<mlir::Type> &types) {
  return parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, [&] {
    mlir::Type &type = types.emplace_back(parser.getBuilder().getIndexType());
    return mlir::failure(parser.parseOperand(indices.emplace_back()) ||
                         (succeeded(parser.parseOptionalColon()) && parser.parseType(type)));
  });
}

static void printIndices(mlir::OpAsmPrinter &printer, Operation *, mlir::OperandRange indices,
                         mlir::TypeRange) {
  printer << '[';
  llvm::interleaveComma(indices, printer, [&](Value index) {
    printer << index;
    if (!index.getType().isIndex())
      printer << " : " << index.getType();
  });
  printer << ']';
}

} // namespace glassine

#define GET_OP_CLASSES
#include "ir/LoopOps.cpp.inc"

namespace glassine {

mlir::LogicalResult DotOp::verify() {
  Dot dot = Dot::of(getKind());
  auto holds = [](mlir::Type type, DType dtype, int64_t count) {
    auto vector = dyn_cast<mlir::VectorType>(type);
    mlir::Type element = mlir::getElementTypeOrSelf(type);
    return (vector ? vector.getNumElements() : 1) == count &&
           (isFloat(dtype) ? element.isF32() : element.isInteger(8 * byteWidth(dtype)));
  };
  auto sums = dyn_cast<mlir::VectorType>(getType());
  bool fits = sums && getKind() != DotKind::Fma && !getLefts().empty() &&
              holds(sums, dot.sum, sums.getNumElements());
  for (auto [left, right] : llvm::zip(getLefts().getTypes(), getRights().getTypes()))
    fits = fits && holds(left, dot.left, dot.group) &&
           holds(right, dot.right, dot.group * sums.getNumElements());
  return fits ? mlir::success() : emitOpError("has operands that its kind does not take");
}

void GlDialect::registerLoopOps() {
  addOperations<
#define GET_OP_LIST
#include "ir/LoopOps.cpp.inc"
      >();
}

} // namespace glassine
