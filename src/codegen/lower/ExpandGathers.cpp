#include "codegen/lower/ExpandGathers.h"

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"
#include "ir/ops/LoopOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

namespace glassine {

/// A kernel with more gathers than this keeps the short form, which compiles sooner.
constexpr size_t maxExpandedGathers = 16;

static Value choose(Emitter &emit, Value condition, function_ref<Value()> ifTrue,
                    function_ref<Value()> ifFalse, mlir::Type type) {
  auto branch = emit.make<scf::IfOp>(type, condition, /*withElseRegion=*/true);
  mlir::OpBuilder::InsertionGuard restore(emit.builder);
  for (auto [block, body] :
       {std::pair(branch.thenBlock(), ifTrue), {branch.elseBlock(), ifFalse}}) {
    emit.builder.setInsertionPointToStart(block);
    emit.make<scf::YieldOp>(body());
  }
  return branch.getResult(0);
}

static Value expandGather(Emitter &emit, ReadOp op) {
  int64_t width = Emitter::widthOf(op);
  mlir::Type element = mlir::getElementTypeOrSelf(op.getType());
  Number shift(emit, DType::I64, op.getShift());
  auto at = [&](const Number &lane) {
    return Address{.buffer = op.getBuffer(),
                   .offset = Index(emit, op.getOffset()) + emit.index(lane.value())};
  };
  auto oneByOne = [&]() -> Value {
    Values lanes;
    for (int64_t lane = 0; lane < width; ++lane)
      lanes.push_back(emit.read(at(shift.lane(lane)), element, {}));
    return emit.make<vector::FromElementsOp>(op.getType(), lanes);
  };
  Number distance = (shift - shift.lane(0).splat(width)).bitsAs(DType::U64);
  Number reach = distance.lane(width - 1);
  auto permuted = [&]() -> Value {
    // Only the elements from the first lane's to the last lane's are known to exist.
    Value near = emit.read(at(shift.lane(0)), element,
                           emit.firstLanes(emit.index(reach.value()) + 1, width));
    Value sources = distance.to(DType::U32).value();
    auto permutation = emit.make<mlir::LLVM::CallIntrinsicOp>(
        sources.getType(),
        emit.builder.getStringAttr(width == 16 ? "llvm.x86.avx512.permvar.si.512"
                                               : "llvm.x86.avx2.permd"),
        Values{emit.make<mlir::LLVM::BitcastOp>(sources.getType(), near), sources});
    return emit.make<mlir::LLVM::BitcastOp>(op.getType(), permutation.getResult(0));
  };
  auto unmasked = [&] {
    Number bound =
        Number::apply(ScalarFn::Min, {reach, reach.like(static_cast<double>(width - 1))});
    return choose(emit, emit.isAll((distance <= bound.splat(width)).value()), permuted, oneByOne,
                  op.getType());
  };
  if (!op.getMask())
    return unmasked();
  return choose(
      emit, emit.isAll(op.getMask()), unmasked,
      [&] { return emit.builder.clone(*op)->getResult(0); }, op.getType());
}

void expandGathers(mlir::ModuleOp module, const Target &target) {
  if (!llvm::is_contained(target.features, "avx2"))
    return;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    SmallVector<ReadOp> gathers;
    function.walk([&](ReadOp op) {
      int64_t width = Emitter::widthOf(op);
      if (op.getShift() && Emitter::widthOf(op.getShift()) == width && op.getStride() &&
          mlir::matchPattern(op.getStride(), mlir::m_Zero()) &&
          byteWidth(op.getBuffer().getType().getDtype()) == 4 &&
          (width == 8 || width == target.lanes(DType::F32)))
        gathers.push_back(op);
    });
    if (gathers.empty() || gathers.size() > maxExpandedGathers)
      continue;
    Emitter emit(&function.front(), /*expands=*/true);
    for (ReadOp op : gathers) {
      emit.builder.setInsertionPoint(op);
      op.replaceAllUsesWith(expandGather(emit, op));
      op.erase();
    }
  }
}

} // namespace glassine
