#include "ir/ops/GraphBuilder.h"

#include "ir/ScalarFn.h"
#include "support/Error.h"

namespace glassine {

static DType commonDType(ArrayRef<Value> operands) {
  DType dtype = dtypeOf(operands.front());
  for (Value operand : operands)
    if (dtypeOf(operand) != dtype)
      fail<ModelError>("element types differ: {0} and {1}", nameOf(dtype),
                       nameOf(dtypeOf(operand)));
  return dtype;
}

/// The element type of `operands`, which `fn` must be defined for.
static DType dtypeFor(ScalarFn fn, ArrayRef<Value> operands) {
  return resultDType(fn, llvm::map_to_vector(operands, [](Value v) { return dtypeOf(v); }), {});
}

template <typename Op, typename... Args>
Value GraphBuilder::make(ArrayRef<Dim> shape, DType dtype, Args &&...args) {
  return Op::create(builder, origin, TensorType::get(context(), shape, dtype),
                    std::forward<Args>(args)...);
}

Value GraphBuilder::constant(const Constant &constant) {
  return ConstantOp::create(builder, origin, constant.type(), constant.recipe());
}

Value GraphBuilder::dims(ArrayRef<Dim> values, ArrayRef<int64_t> shape) {
  if (auto constants = constantValues(values))
    return constant(Tensor::of<int64_t>(shape, *constants));
  return make<DimsOp>(toDims(shape), DType::I64, values);
}

Value GraphBuilder::iota(ArrayRef<Dim> shape, int64_t axis) {
  return make<IotaOp>(shape, DType::I64, axis);
}

Value GraphBuilder::map(ScalarFn fn, ArrayRef<Value> inputs) {
  DType dtype = dtypeFor(fn, inputs);
  Shape shape;
  for (Value input : inputs)
    shape = broadcastShapes(shape, shapeOf(input));
  if (fn == ScalarFn::Quantize)
    return make<QuantizeOp>(shape, dtype, inputs[0], inputs[1], inputs[2]);
  if (fn == ScalarFn::Dequantize)
    return make<DequantizeOp>(shape, dtype, inputs[0], inputs[1], inputs[2]);
  return make<MapOp>(shape, dtype, fn, inputs);
}

Value GraphBuilder::cast(Value input, DType dtype) {
  if (dtypeOf(input) == dtype)
    return input;
  return make<MapOp>(shapeOf(input), resultDType(ScalarFn::Cast, dtypeOf(input), dtype),
                     ScalarFn::Cast, input);
}

Value GraphBuilder::bitCast(Value input, DType dtype) {
  if (dtypeOf(input) == dtype)
    return input;
  return make<MapOp>(shapeOf(input), resultDType(ScalarFn::BitCast, dtypeOf(input), dtype),
                     ScalarFn::BitCast, input);
}

Value GraphBuilder::reshape(Value input, ArrayRef<Dim> shape, bool sameAxes) {
  if (shapeOf(input) == shape)
    return input;
  return make<ReshapeOp>(shape, dtypeOf(input), input, sameAxes);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  Shape shape = transposedShape(shapeOf(input), permutation);
  if (llvm::is_sorted(permutation))
    return input;
  return make<TransposeOp>(shape, dtypeOf(input), input, permutation);
}

Value GraphBuilder::broadcast(Value input, ArrayRef<Dim> shape) {
  Shape result = broadcastShapes(shapeOf(input), shape);
  if (ArrayRef(result) == shapeOf(input))
    return input;
  return make<BroadcastOp>(result, dtypeOf(input), input);
}

Value GraphBuilder::slice(Value input, ArrayRef<Dim> starts, ArrayRef<int64_t> steps,
                          ArrayRef<Dim> shape) {
  if (shape == shapeOf(input) && llvm::all_of(steps, [](int64_t step) { return step == 1; }))
    return input;
  return make<SliceOp>(shape, dtypeOf(input), input, starts, steps);
}

Value GraphBuilder::concat(ArrayRef<Value> inputs, int64_t axis) {
  Shape shape = concatenatedShape(llvm::map_to_vector(inputs, shapeOf), axis);
  if (inputs.size() == 1)
    return inputs.front();
  return make<ConcatOp>(shape, commonDType(inputs), inputs, axis);
}

Value GraphBuilder::pad(Value input, Value fill, ArrayRef<Dim> before, ArrayRef<Dim> after) {
  Shape shape = paddedShape(shapeOf(input), before, after);
  auto isZero = [](const Dim &amount) { return amount == 0; };
  if (llvm::all_of(before, isZero) && llvm::all_of(after, isZero))
    return input;
  return make<PadOp>(shape, commonDType({input, fill}), input, fill, before, after);
}

static void checkIndices(ArrayRef<Value> indices) {
  for (Value index : indices)
    check(dtypeOf(index) == DType::I32 || dtypeOf(index) == DType::I64,
          "indices must be int32 or int64, not {0}", nameOf(dtypeOf(index)));
}

Value GraphBuilder::gather(Value data, ArrayRef<Value> indices, ArrayRef<int64_t> axes,
                           ArrayRef<Dim> shape) {
  checkIndices(indices);
  return make<GatherOp>(shape, dtypeOf(data), data, indices, axes);
}

Value GraphBuilder::scatter(std::optional<Reduction> kind, Value data, Value updates,
                            ArrayRef<Value> indices, ArrayRef<int64_t> axes) {
  checkIndices(indices);
  return make<ScatterOp>(
      shapeOf(data),
      kind ? dtypeFor(combinerOf(*kind), {data, updates}) : commonDType({data, updates}),
      kind ? ReductionAttr::get(context(), *kind) : nullptr, data, updates, indices, axes);
}

Value GraphBuilder::updateSlice(Value data, Value updates, Value kept, int64_t axis,
                                const Dim &length) {
  Shape shape(shapeOf(data));
  shape[axis] = length;
  return make<UpdateSliceOp>(shape, commonDType({data, updates}), data, updates, kept, axis);
}

Value GraphBuilder::scan(Reduction kind, Value input, int64_t axis) {
  return make<ScanOp>(shapeOf(input), dtypeFor(combinerOf(kind), {input, input}), kind, input,
                      axis);
}

Value GraphBuilder::reduce(Reduction kind, Value input, ArrayRef<int64_t> axes) {
  return make<ReduceOp>(reducedShape(shapeOf(input), axes),
                        dtypeFor(combinerOf(kind), {input, input}), kind, input, axes);
}

Value GraphBuilder::softmax(Value input, ArrayRef<int64_t> axes, bool log) {
  reducedShape(shapeOf(input), axes);
  return make<SoftmaxOp>(shapeOf(input), dtypeFor(ScalarFn::Exp, input), input, axes, log);
}

Value GraphBuilder::norm(Value input, ArrayRef<int64_t> axes, double epsilon, bool centered) {
  reducedShape(shapeOf(input), axes);
  return make<NormOp>(shapeOf(input), dtypeFor(ScalarFn::Sqrt, input), input, axes,
                      llvm::APFloat(epsilon), centered);
}

static DType productDType(Value lhs, Value rhs, ArrayRef<Value> zeros) {
  SmallVector<Value> operands{lhs, rhs};
  llvm::append_range(operands, zeros);
  return productDType(operands);
}

Value GraphBuilder::matMul(Value lhs, Value rhs, ArrayRef<Value> zeros) {
  return make<MatMulOp>(matMulShape(shapeOf(lhs), shapeOf(rhs)), productDType(lhs, rhs, zeros), lhs,
                        rhs, zeros);
}

Value GraphBuilder::blockMatMul(Value lhs, const Constant &codes, int64_t bits,
                                const Constant &scales, const Constant &zeros, bool mayRound) {
  Shape shape(shapeOf(lhs));
  shape.back() = codes.shape().front();
  auto weights = llvm::map_to_vector(std::array{codes, scales, zeros},
                                     [&](const Constant &each) { return constant(each); });
  return make<BlockMatMulOp>(shape, DType::F32, lhs, weights[0], weights[1], weights[2], bits,
                             mayRound);
}

Value GraphBuilder::conv(Value input, Value weights, WindowAttr window, int64_t groups,
                         ArrayRef<Value> zeros) {
  return make<ConvOp>(convolvedShape(shapeOf(input), shapeOf(weights), window, groups),
                      productDType(input, weights, zeros), input, weights, zeros, window, groups);
}

Value GraphBuilder::pool(Reduction kind, Value input, WindowAttr window) {
  return make<PoolOp>(pooledShape(shapeOf(input), window), dtypeFor(ScalarFn::Add, {input, input}),
                      kind, input, window);
}

void GraphBuilder::guard(const Dim &lhs, Relation relation, const Dim &rhs, StringRef reason,
                         std::optional<Guess> guess) {
  GuardOp::create(builder, origin, lhs, relation, rhs, reason, nullptr).setGuess(guess);
}

void GraphBuilder::readDim(const Dim &symbol, Value source, int64_t element) {
  ReadDimOp::create(builder, origin, source, Dim(element), symbol);
}

} // namespace glassine
