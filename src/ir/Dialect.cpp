#include "ir/Dialect.h"

#include "ir/Syntax.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ir/Dialect.cpp.inc"
#include "ir/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Attrs.cpp.inc"

namespace glassine {

void GlDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ir/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ir/Attrs.cpp.inc"
      >();
  registerFlowOps();
  registerGraphOps();
  registerStepOps();
  registerLoopOps();
}

std::string TensorType::describe() const {
  if (isList(getDtype()))
    return nameOf(getDtype()).str();
  return format("{0}[{1}]", nameOf(getDtype()), llvm::iterator_range(getShape()));
}

void forEachDim(Operation *op, function_ref<void(const Dim &)> visit) {
  auto visitAll = [&](ArrayRef<Dim> dims) { llvm::for_each(dims, visit); };
  mlir::AttrTypeWalker walker;
  walker.addWalk([&](TensorType type) { visitAll(type.getShape()); });
  walker.addWalk([&](DimAttr attr) { visit(attr.getValue()); });
  walker.addWalk([&](DimsAttr attr) { visitAll(attr.getValue()); });
  walker.addWalk([&](WindowAttr attr) {
    visitAll(attr.getBefore());
    visitAll(attr.getAfter());
  });
  walker.addWalk([&](LayoutAttr attr) {
    visit(attr.getOffset());
    visitAll(attr.getStrides());
  });
  walker.addWalk([&](CheckAttr attr) {
    visitAll(attr.getShape());
    visit(attr.getBound());
  });
  for (mlir::Type type : op->getOperandTypes())
    walker.walk(type);
  for (mlir::Type type : op->getResultTypes())
    walker.walk(type);
  walker.walk(op->getAttrDictionary());
}

//===--- #gl.inline<f32 [1.0, 2.0]> ---------------------------------------------------------===//

static const llvm::fltSemantics &semanticsOf(DType dtype) {
  switch (dtype) {
  case DType::F16:
    return llvm::APFloat::IEEEhalf();
  case DType::BF16:
    return llvm::APFloat::BFloat();
  case DType::F8E4M3FN:
    return llvm::APFloat::Float8E4M3FN();
  case DType::F8E4M3FNUZ:
    return llvm::APFloat::Float8E4M3FNUZ();
  case DType::F8E5M2:
    return llvm::APFloat::Float8E5M2();
  case DType::F8E5M2FNUZ:
    return llvm::APFloat::Float8E5M2FNUZ();
  case DType::F8E8M0:
    return llvm::APFloat::Float8E8M0FNU();
  case DType::F6E2M3:
    return llvm::APFloat::Float6E2M3FN();
  case DType::F6E3M2:
    return llvm::APFloat::Float6E3M2FN();
  case DType::F4E2M1:
    return llvm::APFloat::Float4E2M1FN();
  case DType::F32:
    return llvm::APFloat::IEEEsingle();
  default:
    return llvm::APFloat::IEEEdouble();
  }
}

void InlineAttr::print(mlir::AsmPrinter &printer) const {
  int64_t width = byteWidth(getDtype());
  printer << '<' << keywordOf(getDtype()) << " [";
  for (size_t start = 0; start < getBytes().size(); start += width) {
    llvm::APInt bits(8 * width, 0);
    llvm::LoadIntFromMemory(bits, getBytes().bytes_begin() + start, width);
    bits = bits.trunc(bitWidth(getDtype()));
    printer << (start == 0 ? "" : ", ");
    if (isFloat(getDtype()))
      printer.printFloat(llvm::APFloat(semanticsOf(getDtype()), bits));
    else
      bits.print(printer.getStream(), isSigned(getDtype()));
  }
  printer << "]>";
}

Attribute InlineAttr::parse(mlir::AsmParser &parser, mlir::Type) {
  DType dtype{};
  std::string bytes;
  auto parseElement = [&]() -> mlir::ParseResult {
    int64_t width = byteWidth(dtype);
    llvm::APInt bits;
    if (isFloat(dtype)) {
      llvm::APFloat value(semanticsOf(dtype));
      if (parser.parseFloat(semanticsOf(dtype), value))
        return mlir::failure();
      bits = value.bitcastToAPInt();
    } else if (parser.parseInteger(bits)) {
      return mlir::failure();
    }
    bytes.resize(bytes.size() + width);
    llvm::StoreIntToMemory(bits.sextOrTrunc(bitWidth(dtype)).zext(8 * width),
                           reinterpret_cast<uint8_t *>(&bytes[bytes.size() - width]), width);
    return mlir::success();
  };
  if (parser.parseLess() || parseDType(parser, dtype) ||
      parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, parseElement) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), dtype, bytes);
}

} // namespace glassine
