#include "ir/ops/LoopOps.h"

#include "mlir/IR/Builders.h"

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

void GlDialect::registerLoopOps() {
  addOperations<
#define GET_OP_LIST
#include "ir/LoopOps.cpp.inc"
      >();
}

} // namespace glassine
