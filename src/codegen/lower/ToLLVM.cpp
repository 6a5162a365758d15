#include "codegen/lower/ToLLVM.h"

#include "codegen/GenerateLoops.h"
#include "codegen/emit/Emitter.h"
#include "codegen/emit/Upstream.h"
#include "codegen/lower/ExpandGathers.h"
#include "codegen/lower/ExpandMath.h"
#include "codegen/lower/ExpandNumbers.h"
#include "ir/ops/LoopOps.h"
#include "support/Error.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

namespace glassine {

namespace LLVM = mlir::LLVM;
using mlir::ConversionPatternRewriter;
using mlir::ConvertOpToLLVMPattern;
using mlir::LogicalResult;

/// The address of element `offset`, or a vector of them.
static Value elementAddress(mlir::OpBuilder &builder, Location location, Value buffer,
                            mlir::Type element, Value offset) {
  mlir::Type pointer = buffer.getType();
  if (auto offsets = dyn_cast<mlir::VectorType>(offset.getType()))
    pointer = LLVM::getVectorType(pointer, offsets.getNumElements());
  return LLVM::GEPOp::create(builder, location, pointer, element, buffer, mlir::ValueRange{offset});
}

static Value elementAddress(mlir::OpBuilder &builder, Location location, Value buffer, DType dtype,
                            Value offset) {
  return elementAddress(builder, location, buffer, builder.getIntegerType(8 * byteWidth(dtype)),
                        offset);
}

namespace {
/// What a read and a write have in common, in the forms that LLVM's memory operations take.
struct Access {
  template <typename Adaptor>
  Access(mlir::OpBuilder &builder, Location location, Adaptor op, mlir::Type type) {
    mlir::Type element = mlir::getElementTypeOrSelf(type);
    auto vectorType = dyn_cast<mlir::VectorType>(type);
    lanes = vectorType ? vectorType : mlir::VectorType::get(1, element);
    alignment = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : sizeof(void *);
    pointer = elementAddress(builder, location, op.getBuffer(), element, op.getOffset());
    isScattered = op.getStride() || op.getShift();

    auto splat = [&](Value part) -> Value {
      auto wide = lanes.clone(mlir::getElementTypeOrSelf(part));
      return part.getType() == wide ? part
                                    : vector::BroadcastOp::create(builder, location, wide, part);
    };
    if (op.getMask())
      mask = splat(op.getMask());
    if (!isScattered)
      return;
    if (!mask)
      mask = splat(arith::ConstantOp::create(builder, location, builder.getBoolAttr(true)));
    Value offsets = arith::ConstantOp::create(
        builder, location,
        mlir::DenseIntElementsAttr::get(
            lanes.clone(builder.getI64Type()),
            ArrayRef<int64_t>(llvm::to_vector(llvm::seq(lanes.getNumElements())))));
    if (op.getStride())
      offsets = LLVM::MulOp::create(builder, location, offsets, splat(op.getStride()));
    if (op.getShift())
      offsets = LLVM::AddOp::create(builder, location, offsets, splat(op.getShift()));
    pointer = elementAddress(builder, location, pointer, element, offsets);
  }

  /// The accessed type, with a scalar as a vector of one.
  mlir::VectorType lanes;
  unsigned alignment;
  Value pointer, mask;
  bool isScattered;
};

/// Loads evenly spaced lanes one by one. LLVM's form of a gather, for a CPU that has none or a slow
/// one, computes a vector of addresses and then has to take it apart.
Value loadStrided(mlir::OpBuilder &builder, Location location, ReadOp::Adaptor op,
                  mlir::VectorType type) {
  mlir::Type element = type.getElementType();
  Value pointer = elementAddress(builder, location, op.getBuffer(), element, op.getOffset());
  SmallVector<Value> lanes;
  for (int64_t lane = 0; lane < type.getNumElements(); ++lane) {
    lanes.push_back(LLVM::LoadOp::create(builder, location, element, pointer));
    pointer = elementAddress(builder, location, pointer, element, op.getStride());
  }
  return vector::FromElementsOp::create(builder, location, type, lanes);
}

struct LowerRead : ConvertOpToLLVMPattern<ReadOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(ReadOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Location location = op.getLoc();
    mlir::Type type = getTypeConverter()->convertType(op.getType());
    if (op.getStride() && !op.getShift() && !op.getMask() && isa<mlir::VectorType>(type)) {
      rewriter.replaceOp(op,
                         loadStrided(rewriter, location, adaptor, cast<mlir::VectorType>(type)));
      return mlir::success();
    }
    Access access(rewriter, location, adaptor, type);
    if (!access.mask) {
      rewriter.replaceOpWithNewOp<LLVM::LoadOp>(op, type, access.pointer, access.alignment);
      return mlir::success();
    }
    Value zero = LLVM::ZeroOp::create(rewriter, location, access.lanes), result;
    if (access.isScattered)
      result = LLVM::masked_gather::create(rewriter, location, access.lanes, access.pointer,
                                           access.mask, zero, access.alignment);
    else
      result = LLVM::MaskedLoadOp::create(rewriter, location, access.lanes, access.pointer,
                                          access.mask, zero, access.alignment);
    if (type != access.lanes)
      result = vector::ExtractOp::create(rewriter, location, result, 0);
    rewriter.replaceOp(op, result);
    return mlir::success();
  }
};

struct LowerWrite : ConvertOpToLLVMPattern<WriteOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(WriteOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Value value = adaptor.getValue();
    Access access(rewriter, op.getLoc(), adaptor, value.getType());
    if (access.mask && value.getType() != access.lanes)
      value = vector::BroadcastOp::create(rewriter, op.getLoc(), access.lanes, value);
    if (std::optional<Reduction> kind = op.getExtreme()) {
      LLVM::AtomicRMWOp::create(rewriter, op.getLoc(),
                                kind == Reduction::Min ? LLVM::AtomicBinOp::fminimum
                                                       : LLVM::AtomicBinOp::fmaximum,
                                access.pointer, value, LLVM::AtomicOrdering::monotonic);
      rewriter.eraseOp(op);
    } else if (!access.mask)
      rewriter.replaceOpWithNewOp<LLVM::StoreOp>(op, value, access.pointer, access.alignment);
    else if (access.isScattered)
      rewriter.replaceOpWithNewOp<LLVM::masked_scatter>(op, value, access.pointer, access.mask,
                                                        access.alignment);
    else
      rewriter.replaceOpWithNewOp<LLVM::MaskedStoreOp>(op, value, access.pointer, access.mask,
                                                       access.alignment);
    return mlir::success();
  }
};

struct LowerAdvance : ConvertOpToLLVMPattern<AdvanceOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(AdvanceOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, elementAddress(rewriter, op.getLoc(), adaptor.getBuffer(),
                                          op.getType().getDtype(), adaptor.getOffset()));
    return mlir::success();
  }
};

struct LowerPrefetch : ConvertOpToLLVMPattern<PrefetchOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(PrefetchOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Value address = elementAddress(rewriter, op.getLoc(), adaptor.getBuffer(),
                                   op.getBuffer().getType().getDtype(), adaptor.getOffset());
    rewriter.replaceOpWithNewOp<LLVM::Prefetch>(op, address, /*rw=*/0, /*hint=*/2, /*cache=*/1);
    return mlir::success();
  }
};

struct LowerFault : ConvertOpToLLVMPattern<FaultOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(FaultOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    Value check =
        LLVM::ConstantOp::create(rewriter, op.getLoc(), rewriter.getI64Type(), op.getCheck());
    SmallVector<Value> arguments{adaptor.getSlot(), check, adaptor.getElement(),
                                 adaptor.getValue()};
    auto record = LLVM::lookupOrCreateFn(
        rewriter, op->getParentOfType<mlir::ModuleOp>(), "glassine_record_fault",
        llvm::to_vector(mlir::ValueRange(arguments).getTypes()), getVoidType());
    if (failed(record))
      return mlir::failure();
    rewriter.replaceOpWithNewOp<LLVM::CallOp>(op, *record, arguments);
    return mlir::success();
  }
};

struct LowerNotify : ConvertOpToLLVMPattern<NotifyOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult matchAndRewrite(NotifyOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    mlir::Type pointer = adaptor.getBlock().getType(), integer = rewriter.getI64Type();
    auto constant = [&](uint64_t value) -> Value {
      return LLVM::ConstantOp::create(rewriter, op.getLoc(), integer, static_cast<int64_t>(value));
    };
    auto address = [&](uint64_t value) -> Value {
      return LLVM::IntToPtrOp::create(rewriter, op.getLoc(), pointer, constant(value));
    };
    rewriter.replaceOpWithNewOp<LLVM::CallOp>(
        op, LLVM::LLVMFunctionType::get(getVoidType(), {pointer, integer, pointer}),
        Values{address(op.getCallback()), address(op.getUser()), constant(op.getSite()),
               adaptor.getBlock()});
    return mlir::success();
  }
};
} // namespace

/// Gives the function the signature of `runtime::Kernel`, where buffers and dims come in tables.
static void adoptKernelSignature(func::FuncOp function) {
  constexpr unsigned fixedArguments = 4;
  mlir::Block &entry = function.front();
  auto symbols = function->getAttrOfType<DimsAttr>(symbolsAttrName);
  if (!symbols || entry.getNumArguments() < fixedArguments + symbols.getValue().size())
    fail<InternalError>("function {0} does not have a kernel's arguments", function.getName());
  unsigned dims = symbols.getValue().size();
  unsigned buffers = entry.getNumArguments() - fixedArguments - dims;

  Emitter emit(&entry);
  emit.builder.setInsertionPointToStart(&entry);
  auto unpack = [&](unsigned first, unsigned count, unsigned tablePosition) {
    SmallVector<mlir::BlockArgument> arguments(entry.getArguments().slice(first, count));
    Value table = entry.insertArgument(
        tablePosition, BufferType::get(function.getContext(), DType::I64), function.getLoc());
    for (auto [position, argument] : llvm::enumerate(arguments)) {
      auto offset = static_cast<int64_t>(position);
      argument.replaceAllUsesWith(
          emit.read({.buffer = table, .offset = offset}, argument.getType(), {}));
      entry.eraseArgument(argument.getArgNumber());
    }
  };
  unpack(buffers + fixedArguments, dims, /*tablePosition=*/buffers);
  unpack(0, buffers, /*tablePosition=*/0);
  function.setType(emit.builder.getFunctionType(entry.getArgumentTypes(), {}));
  function->setDiscardableAttrs(emit.builder.getDictionaryAttr({}));
}

void prepareTranslation(MLIRContext &context) {
  context.loadDialect<mlir::cf::ControlFlowDialect, LLVM::LLVMDialect, mlir::ub::UBDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

static LogicalResult convertToLLVMDialect(mlir::ModuleOp module) {
  MLIRContext *context = module.getContext();
  mlir::LLVMTypeConverter types(context);
  types.addConversion([&](BufferType) { return LLVM::LLVMPointerType::get(context); });
  mlir::RewritePatternSet patterns(context);
  patterns.add<LowerRead, LowerWrite, LowerAdvance, LowerPrefetch, LowerFault, LowerNotify>(types);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  vector::populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/true);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget legal(*context);
  legal.addLegalOp<mlir::ModuleOp>();
  return mlir::applyFullConversion(module, legal, std::move(patterns));
}

std::unique_ptr<llvm::Module> translateKernels(ArrayRef<Operation *> functions,
                                               const Target &target, llvm::LLVMContext &context) {
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(functions.front()->getLoc());
  for (Operation *function : functions) {
    module->push_back(function->clone());
    adoptKernelSignature(cast<func::FuncOp>(module->getBody()->back()));
  }
  // Origins and logical indices end here, and with them the arithmetic that only they needed.
  Location unknown = mlir::UnknownLoc::get(module->getContext());
  module->walk([&](Operation *op) {
    op->setLoc(unknown);
    if (auto read = dyn_cast<ReadOp>(op))
      read.getIndicesMutable().clear();
    if (auto write = dyn_cast<WriteOp>(op))
      write.getIndicesMutable().clear();
  });
  eraseUnusedOps(*module);
  expandNumbers(*module, target);
  expandGathers(*module, target);
  expandMath(*module, target);

  std::unique_ptr<llvm::Module> result;
  if (succeeded(convertToLLVMDialect(*module)))
    result = mlir::translateModuleToLLVMIR(*module, context, "kernels");
  if (!result)
    throw InternalError("cannot translate the kernels to LLVM IR");
  return result;
}

} // namespace glassine
