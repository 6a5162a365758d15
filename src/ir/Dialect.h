#pragma once

#include "ir/ConstantStore.h"
#include "ir/CustomOps.h"
#include "ir/Dim.h"
#include "tensor/DType.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/Value.h"

#include "ir/Dialect.h.inc"
#include "ir/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Attrs.h.inc"

namespace glassine {

// The MLIR vocabulary that the whole compiler uses unqualified.
using llvm::cast;
using llvm::dyn_cast;
using llvm::isa;
using mlir::Attribute;
using mlir::Location;
using mlir::MLIRContext;
using mlir::Operation;
using mlir::Value;

// The parts of the type of a value, which must be a tensor.
inline TensorType typeOf(Value value) { return cast<TensorType>(value.getType()); }
inline ArrayRef<Dim> shapeOf(Value value) { return typeOf(value).getShape(); }
inline int64_t rankOf(Value value) { return typeOf(value).getRank(); }
inline DType dtypeOf(Value value) { return typeOf(value).getDtype(); }

inline ConstantStore &storeOf(MLIRContext *context) {
  return context->getLoadedDialect<GlDialect>()->store;
}

/// Visits every dim in an op's attributes and in the types of its operands and results.
void forEachDim(Operation *op, function_ref<void(const Dim &)> visit);

} // namespace glassine
