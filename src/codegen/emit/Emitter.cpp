#include "codegen/emit/Emitter.h"

#include "codegen/emit/Upstream.h"
#include "ir/ops/LoopOps.h"

#include "mlir/IR/Iterators.h"

namespace glassine {

//===--- Index ------------------------------------------------------------------------------===//

template <typename Op>
Index Index::combine(Index a, Index b) {
  Emitter &emitter = *(a.base ? a.emitter : b.emitter);
  Value lhs = emitter.value(a), rhs = emitter.value(b);
  return {emitter, emitter.indexOp<Op>(lhs, rhs)};
}

Index operator+(Index a, Index b) {
  Index sum = a.base && b.base ? Index::combine<arith::AddIOp>(a.variablePart(), b.variablePart())
              : a.base         ? a
                               : b;
  sum.offset = a.offset + b.offset;
  return sum;
}

Index operator-(Index a, Index b) {
  Index difference = !b.base ? a
                     : a.base == b.base
                         ? Index(0)
                         : Index::combine<arith::SubIOp>(a.variablePart(), b.variablePart());
  difference.offset = a.offset - b.offset;
  return difference;
}

Index operator*(Index a, Index b) {
  if (!a.base)
    std::swap(a, b);
  if (b.base)
    return Index::combine<arith::MulIOp>(a, b);
  if (!a.base || b.is(0))
    return a.offset * b.offset;
  return b.is(1) ? a : Index::combine<arith::MulIOp>(a.variablePart(), b) + a.offset * b.offset;
}

// A divisor of 0 only arises in loops that never run, but must not reach the IR as a constant.

Index operator/(Index a, Index b) {
  if (b.is(1) || b.is(0) || a.is(0))
    return a;
  return a.base || b.base ? Index::combine<arith::DivUIOp>(a, b) : a.offset / b.offset;
}

Index operator%(Index a, Index b) {
  if (b.is(1) || b.is(0) || a.is(0))
    return 0;
  return a.base || b.base ? Index::combine<arith::RemUIOp>(a, b) : a.offset % b.offset;
}

Index min(Index a, Index b) {
  if (a.base == b.base)
    return a.offset < b.offset ? a : b;
  return Index::combine<arith::MinSIOp>(a, b);
}

Index max(Index a, Index b) {
  if (a.base == b.base)
    return a.offset > b.offset ? a : b;
  return Index::combine<arith::MaxSIOp>(a, b);
}

//===--- Integers ---------------------------------------------------------------------------===//

Emitter::Emitter(mlir::Block *entry, bool expands)
    : expands(expands), builder(mlir::OpBuilder::atBlockBegin(entry)),
      origin(entry->getParentOp()->getLoc()), entry(entry),
      endOfPrologue(make<arith::ConstantOp>(builder.getIndexAttr(0))) {
  builder.setInsertionPointToEnd(entry);
}

template <typename Op>
Value Emitter::indexOp(Value a, Value b) {
  Value &known = indexOps[{mlir::TypeID::get<Op>(), a, b}];
  bool inPrologue = builder.getInsertionPoint() == endOfPrologue->getIterator();
  if (!known || !known.getParentRegion()->isAncestor(builder.getBlock()->getParent()) ||
      (inPrologue && !known.getDefiningOp()->isBeforeInBlock(endOfPrologue)))
    known = make<Op>(a, b);
  return known;
}

Index Emitter::emitAtom(const Dim::AtomRef &atom) {
  if (atom->kind == Dim::Atom::Kind::Symbol) {
    symbolArguments.emplace_back(atom);
    Location name = mlir::NameLoc::get(builder.getStringAttr(atom->name));
    return {*this, entry->addArgument(builder.getIndexType(), name)};
  }
  Index lhs = dim(atom->lhs), rhs = dim(atom->rhs);
  if (atom->kind != Dim::Atom::Kind::FloorDiv)
    return atom->kind == Dim::Atom::Kind::Min ? min(lhs, rhs) : max(lhs, rhs);
  if (atom->lhs.range().low >= 0 && atom->rhs.range().low > 0)
    return lhs / rhs;
  // A divisor of 0 gives a quotient of 0, as it does in the runtime.
  Value isZero = make<arith::CmpIOp>(arith::CmpIPredicate::eq, value(rhs), value(0));
  Value divisor = select(isZero, value(1), value(rhs));
  return {*this, select(isZero, value(0), make<arith::FloorDivSIOp>(value(lhs), divisor))};
}

Index Emitter::dim(const Dim &dim) {
  if (std::optional<int64_t> constant = dim.constant())
    return *constant;
  if (auto known = dims.find(dim); known != dims.end())
    return known->second;
  mlir::OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPoint(endOfPrologue);
  Index total = dim.constantTerm();
  for (const Dim::Term &term : dim.terms()) {
    Index part = term.coefficient;
    for (const Dim::AtomRef &atom : term.factors)
      part = part * (dim.asAtom() ? emitAtom(atom) : this->dim(Dim(atom)));
    total = total + part;
  }
  return dims[dim] = total;
}

Value Emitter::value(Index index) {
  if (index.base && index.offset == 0)
    return index.base;
  Value offset = hoistedConstant(builder.getIndexAttr(index.offset));
  return index.base ? indexOp<arith::AddIOp>(index.base, offset) : offset;
}

Index Emitter::index(Value integer) {
  return {*this, make<arith::IndexCastOp>(builder.getIndexType(), integer)};
}

Value Emitter::sequence(Index first, Index step, int64_t width) {
  auto asVector = [&](Index index) {
    return splat(make<arith::IndexCastOp>(builder.getI64Type(), value(index)), width);
  };
  if (width == 1 || step.is(0))
    return asVector(first);
  auto type = cast<mlir::ShapedType>(vectorOf(builder.getI64Type(), width));
  Value steps = hoistedConstant(
      mlir::DenseIntElementsAttr::get(type, ArrayRef<int64_t>(llvm::to_vector(llvm::seq(width)))));
  if (!step.is(1))
    steps = make<arith::MulIOp>(steps, asVector(step));
  return make<arith::AddIOp>(asVector(first), steps);
}

Value Emitter::less(Index a, Index b) {
  return make<arith::CmpIOp>(arith::CmpIPredicate::slt, value(a), value(b));
}

Value Emitter::inRange(Index index, Index extent) {
  return make<arith::CmpIOp>(arith::CmpIPredicate::ult, value(index), value(extent));
}

//===--- Values -----------------------------------------------------------------------------===//

mlir::Type Emitter::vectorOf(mlir::Type element, int64_t width) {
  return width == 1 ? element : mlir::VectorType::get(width, element);
}

int64_t Emitter::widthOf(Value value) {
  auto vector = dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Value Emitter::hoistedConstant(mlir::TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    auto atStart = mlir::OpBuilder::atBlockBegin(entry);
    known = arith::ConstantOp::create(atStart, builder.getUnknownLoc(), value);
  }
  return known;
}

static mlir::TypedAttr splatAttr(mlir::Type type, mlir::TypedAttr element) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  return vector ? mlir::DenseElementsAttr::get(vector, element) : element;
}

Value Emitter::constant(mlir::Type type, double value) {
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  if (!element.isFloat())
    return integer(type, static_cast<int64_t>(value));
  return hoistedConstant(splatAttr(type, builder.getFloatAttr(element, value)));
}

Value Emitter::integer(mlir::Type type, int64_t value) {
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  llvm::APInt bits = llvm::APInt(64, value).trunc(element.getIntOrFloatBitWidth());
  return hoistedConstant(splatAttr(type, builder.getIntegerAttr(element, bits)));
}

Value Emitter::splat(Value scalar, int64_t width) {
  if (widthOf(scalar) == width)
    return scalar;
  return make<vector::BroadcastOp>(vectorOf(scalar.getType(), width), scalar);
}

Value Emitter::select(Value condition, Value ifTrue, Value ifFalse) {
  return condition ? make<arith::SelectOp>(condition, ifTrue, ifFalse) : ifTrue;
}

Value Emitter::both(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  int64_t width = std::max(widthOf(a), widthOf(b));
  return make<arith::AndIOp>(splat(a, width), splat(b, width));
}

Value Emitter::isAny(Value mask) {
  return widthOf(mask) == 1 ? mask : make<vector::ReductionOp>(vector::CombiningKind::OR, mask);
}

Value Emitter::isAll(Value mask) {
  return widthOf(mask) == 1 ? mask : make<vector::ReductionOp>(vector::CombiningKind::AND, mask);
}

Lanes Emitter::firstLanes(Index count, int64_t width) {
  if (width == 1 || count.constant() >= width)
    return {width, nullptr};
  return {width, make<vector::CreateMaskOp>(vectorOf(builder.getI1Type(), width), value(count))};
}

//===--- Control ----------------------------------------------------------------------------===//

Values Emitter::loop(Index begin, Index end, int64_t step, const Values &initial,
                     CarryingBody body) {
  if (std::optional<int64_t> length = (end - begin).constant(); length && *length <= step)
    return *length > 0 ? body(begin, initial) : initial;
  Value from = value(begin), to = value(end), by = value(step);
  auto loop = make<scf::ForOp>(from, to, by, initial,
                               [](mlir::OpBuilder &, Location, Value, mlir::ValueRange) {});
  mlir::OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToEnd(loop.getBody());
  make<scf::YieldOp>(body({*this, loop.getInductionVar()}, Values(loop.getRegionIterArgs())));
  return loop.getResults();
}

void Emitter::loop(Index begin, Index end, int64_t step, function_ref<void(Index)> body) {
  loop(begin, end, step, {}, [&](Index index, const Values &none) {
    body(index);
    return none;
  });
}

Values Emitter::repeat(int64_t count, bool unroll, const Values &initial, CarryingBody body) {
  if (!unroll)
    return loop(0, count, 1, initial, body);
  Values carried = initial;
  for (int64_t index = 0; index < count; ++index)
    carried = body(index, carried);
  return carried;
}

Values Emitter::when(Value condition, const Values &otherwise, function_ref<Values()> body) {
  auto branch = make<scf::IfOp>(mlir::ValueRange(otherwise).getTypes(), condition,
                                /*addThenBlock=*/true, /*addElseBlock=*/!otherwise.empty());
  mlir::OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  make<scf::YieldOp>(body());
  if (!otherwise.empty()) {
    builder.setInsertionPointToEnd(branch.elseBlock());
    make<scf::YieldOp>(otherwise);
  }
  return branch.getResults();
}

void Emitter::when(Value condition, function_ref<void()> body, function_ref<void()> otherwise) {
  auto branch = make<scf::IfOp>(condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  mlir::OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
  if (otherwise) {
    builder.setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

void Emitter::atEntry(function_ref<void()> body) {
  mlir::OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPoint(endOfPrologue);
  body();
}

//===--- Memory -----------------------------------------------------------------------------===//

template <typename Op, typename... Leading>
Op Emitter::access(const Address &address, Lanes lanes, Leading... leading) {
  Values indices;
  for (auto [axis, index] : llvm::enumerate(address.indices)) {
    Value perLane = axis < address.laneIndices.size() ? address.laneIndices[axis] : nullptr;
    indices.push_back(perLane && lanes.width > 1 ? perLane : value(index));
  }
  Value offset = value(address.offset), mask = both(lanes.mask, address.valid);
  Value stride = lanes.width == 1 || address.stride.is(1) ? nullptr : value(address.stride);
  mlir::IntegerAttr axis;
  if (address.axis && lanes.width > 1)
    axis = builder.getIntegerAttr(builder.getIntegerType(64, /*isSigned=*/true), *address.axis);
  auto with = [&](auto... trailing) {
    return make<Op>(leading..., address.buffer, offset, stride, address.shift, mask, indices,
                    address.tensor, axis, trailing...);
  };
  if constexpr (std::is_same_v<Op, WriteOp>)
    return with(ReductionAttr());
  else
    return with();
}

Value Emitter::read(const Address &address, mlir::Type element, Lanes lanes) {
  auto isUniform = [](Value part) { return !part || widthOf(part) == 1; };
  if (address.stride.is(0) && isUniform(address.shift) && isUniform(address.valid)) {
    // If no lane is in use, the element may not exist.
    Value isUsed =
        lanes.mask && widthOf(lanes.mask) > 1 ? make<vector::ExtractOp>(lanes.mask, 0) : lanes.mask;
    return splat(access<ReadOp>(address, {1, isUsed}, element), lanes.width);
  }
  return access<ReadOp>(address, lanes, vectorOf(element, lanes.width));
}

void Emitter::write(Value value, const Address &address, Lanes lanes) {
  access<WriteOp>(address, lanes, value);
}

void Emitter::writeExtreme(Reduction kind, Value value, const Address &address) {
  access<WriteOp>(address, {}, value).setExtreme(kind);
}

Value Emitter::advance(Value buffer, Index offset, DType dtype) {
  return make<AdvanceOp>(BufferType::get(builder.getContext(), dtype), buffer, value(offset));
}

void Emitter::prefetch(Value buffer, Index offset) { make<PrefetchOp>(buffer, value(offset)); }

void eraseUnusedOps(Operation *function) {
  function->walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && mlir::isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace glassine
