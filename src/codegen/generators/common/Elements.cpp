#include "codegen/generators/common/Elements.h"

#include "interp/ConstantReader.h"
#include "ir/ScalarFn.h"
#include "plan/KernelBody.h"
#include "support/Error.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace glassine {

Number Elements::of(Value tensor) {
  if (Number number = known.lookup(tensor))
    return number;
  llvm::SaveAndRestore origin(kernel.emit.origin, tensor.getLoc());
  Number number = compute(tensor.getDefiningOp());
  return known[tensor] = number;
}

Elements &Elements::withAnchor(const Number &result) {
  Value anchor = kernel.anchor->getResult(0);
  known[anchor] = result.to(dtypeOf(anchor));
  return *this;
}

void Elements::storeAll(llvm::MutableArrayRef<Elements> points, ArrayRef<StoreOp> stores) {
  Kernel &kernel = points.front().kernel;
  for (Elements &elements : points)
    for (StoreOp store : stores)
      elements.of(store.getValue());
  llvm::SmallDenseSet<Value> reduced;
  for (StoreOp store : stores) {
    Value tensor = store.getValue();
    if (!store.getExtreme() || !reduced.insert(tensor).second)
      continue;
    llvm::SaveAndRestore origin(kernel.emit.origin, store.getLoc());
    kernel.extremesOf(tensor).include(llvm::map_to_vector(points, [&](Elements &elements) {
      return std::pair(&std::as_const(elements.point), elements.of(tensor));
    }));
  }
  for (Elements &elements : points) {
    for (StoreOp store : stores) {
      llvm::SaveAndRestore origin(kernel.emit.origin, store.getLoc());
      if (!store.getExtreme())
        elements.of(store.getValue())
            .write(kernel.access(store).at(elements.point), elements.point.lanes());
    }
  }
}

void Elements::scatter(ScatterOp op) {
  Address address = indexed(op, op.getIndices(), op.getAxes());
  address.tensor = kernel.access(kernel.stores.back()).atOffset(0).tensor;
  Number value = of(op.getUpdates());
  if (std::optional<Reduction> kind = op.getKind())
    value =
        Number::apply(combinerOf(*kind),
                      {Number::read(kernel.emit, address, value.dtype(), point.lanes()), value});
  value.write(address, point.lanes());
}

Number Elements::compute(Operation *op) {
  Emitter &emit = kernel.emit;
  return llvm::TypeSwitch<Operation *, Number>(op)
      .Case([&](LoadOp load) {
        return product(shapeOf(load)) == 1 ? kernel.onlyElement(load).splat(point.lanes().width)
                                           : kernel.access(load).read(point);
      })
      .Case([&](ConstantOp constant) {
        Constant distinct = Constant::of(constant)->withoutBroadcast();
        return Number::constant(emit, evaluate(distinct), point.lanes().width);
      })
      .Case([&](IotaOp iota) {
        return Number(emit, DType::I64, point.offsets(unitStride(rankOf(iota), iota.getAxis())));
      })
      .Case([&](MapOp op) { return map(op); })
      .Case([&](QuantizeOp op) {
        Number x = of(op.getInput()), scale = of(op.getScale());
        return x.quantized(scale, of(op.getZero()).to(DType::F32), dtypeOf(op));
      })
      .Case([&](DequantizeOp op) {
        Number x = of(op.getInput()).to(DType::F32);
        Number steps = x - of(op.getZero()).to(DType::F32);
        return steps * of(op.getScale());
      })
      .Case([&](GatherOp op) { return gather(op); })
      .Case([&](PadOp op) { return pad(op); })
      .Case([&](DimsOp op) { return dims(op); })
      .Default([](Operation *other) -> Number {
        fail<InternalError>("{0} cannot be computed element by element", other->getName());
      });
}

Number Elements::map(MapOp op) {
  auto operands = llvm::map_to_vector(op.getInputs(), [&](Value input) { return of(input); });
  if (op.getFn() == ScalarFn::Cast)
    return operands[0].to(dtypeOf(op));
  if (op.getFn() == ScalarFn::BitCast)
    return operands[0].bitCast(dtypeOf(op));
  if (failsOnZero(op.getFn(), dtypeOf(op))) {
    Number isZero = equal(operands[1], 0);
    kernel.reportFaults(op, 0, point, isZero, operands[1]);
    operands[1] = select(isZero, operands[1].like(1), operands[1]);
  }
  return Number::apply(op.getFn(), operands);
}

Number Elements::gather(GatherOp op) {
  return Number::read(kernel.emit, indexed(op, op.getIndices(), op.getAxes()), dtypeOf(op),
                      point.lanes());
}

Address Elements::indexed(Operation *op, mlir::ValueRange indexOperands, ArrayRef<int64_t> axes) {
  Emitter &emit = kernel.emit;
  TensorAccess data = kernel.source(op->getOperand(0));
  Shape carried = carriedStrides(op, axes, point.shape().size());
  Address address = data.atOffset(data.start() + point.offset(carried));
  address.stride = emit.dim(point.laneStride(carried));

  int64_t operand = 0;
  Number shift;
  for (auto [dataAxis, axis, extent, stride] :
       llvm::enumerate(axes, data.shape(), data.strides())) {
    if (axis >= 0) {
      address.indices.push_back(point.indices()[axis]);
      address.laneIndices.push_back(point.laneIndices()[axis]);
      if (axis == point.laneAxis())
        address.axis = dataAxis;
      continue;
    }
    // An index that all lanes share, as in an embedding, leaves the read contiguous.
    Value indices = indexOperands[operand];
    Shape varies = broadcastShapes(shapeOf(indices), Shape(point.shape().size(), Dim(1)));
    Number given = of(indices).to(DType::I64);
    if (point.laneAxis() && varies[*point.laneAxis()] == 1)
      given = given.lane(0);
    auto asNumber = [&](const Dim &dim) {
      return given.with(emit.sequence(emit.dim(dim), 0, given.width()));
    };
    Number index = select(given < 0, given + asNumber(extent), given);
    Number isValid = index.to(DType::U64) < asNumber(extent).to(DType::U64);
    int64_t width = point.lanes().width;
    kernel.reportFaults(op, operand++, point, isValid.apply(ScalarFn::Not).splat(width),
                        given.splat(width));
    address.valid = emit.both(address.valid, isValid.value());
    address.indices.push_back(emit.index(index.lane(0).value()));
    address.laneIndices.push_back(given.width() == 1 ? nullptr : index.value());
    if (given.width() == 1)
      address.offset = address.offset + address.indices.back() * emit.dim(stride);
    else
      shift = shift ? shift + index * asNumber(stride) : index * asNumber(stride);
  }
  address.shift = shift.value();
  return address;
}

Number Elements::pad(PadOp op) {
  Emitter &emit = kernel.emit;
  TensorAccess input = kernel.source(op.getInput());
  Address address = input.at(point);
  for (auto [index, before, stride] :
       llvm::zip(address.indices, op.getBefore(),
                 broadcastStrides(input.shape(), input.strides(), rankOf(op)))) {
    index = index - emit.dim(before);
    address.offset = address.offset - emit.dim(before * stride);
  }
  for (int64_t axis : paddedAxes(op)) {
    int64_t width = axis == point.laneAxis() ? point.lanes().width : 1;
    Index first = point.indices()[axis] - emit.dim(op.getBefore()[axis]);
    Number index(emit, DType::U64, emit.sequence(first, 1, width));
    Number extent = index.with(emit.sequence(emit.dim(input.shape()[axis]), 0, width));
    address.valid = emit.both(address.valid, (index < extent).value());
  }
  return Number::read(emit, address, dtypeOf(op), point.lanes())
      .where(address.valid, of(op.getFill()));
}

Number Elements::dims(DimsOp op) {
  Emitter &emit = kernel.emit;
  Number position(emit, DType::I64, point.offsets(denseStrides(shapeOf(op))));
  Number result = position;
  for (auto [number, dim] : llvm::enumerate(op.getValues()))
    result = select(equal(position, static_cast<double>(number)),
                    position.with(emit.sequence(emit.dim(dim), 0, position.width())), result);
  return result;
}

} // namespace glassine
