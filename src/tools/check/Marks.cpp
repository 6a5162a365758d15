#include "tools/check/Marks.h"

#include "interp/Accumulations.h"
#include "interp/Contractions.h"
#include "interp/Elementwise.h"
#include "interp/Movement.h"
#include "interp/Reductions.h"
#include "ir/ShapeRules.h"

#include "llvm/ADT/TypeSwitch.h"

namespace glassine {

static Tensor greatest(ArrayRef<Tensor> marks, ArrayRef<int64_t> shape) {
  Tensor result = broadcast(marks.front(), shape);
  for (const Tensor &next : marks.drop_front())
    result = mapElements(ScalarFn::Max, DType::I64, {result, broadcast(next, shape)});
  return result;
}

/// The maximum over no elements must be no mark, and not the lowest integer.
static Tensor atLeastNone(const Tensor &marks) {
  return greatest({marks, Tensor(DType::I64, {})}, marks.shape());
}

static Tensor over(const Tensor &marks, ArrayRef<int64_t> axes) {
  return atLeastNone(reduce(Reduction::Max, marks, axes));
}

static Tensor overWindows(const Tensor &marks, WindowAttr window, ArrayRef<int64_t> shape,
                          const Bindings &bindings) {
  Window sized{window.getSize(), window.getStrides(), window.getDilations(),
               bindings(window.getBefore())};
  return atLeastNone(pool(Reduction::Max, marks, sized, shape));
}

static Tensor throughConv(ConvOp conv, const Tensor &input, const Tensor &weights,
                          ArrayRef<int64_t> shape, const Bindings &bindings) {
  int64_t batch = shape[0], groups = conv.getGroups();
  auto withSpace = [](Extents leading, ArrayRef<int64_t> like) {
    llvm::append_range(leading, like.drop_front(2));
    return leading;
  };
  Tensor byGroup =
      over(input.reshaped(withSpace({batch, groups, weights.shape()[1]}, input.shape())), {2});
  Tensor seen = overWindows(byGroup.reshaped(withSpace({batch, groups}, input.shape())),
                            conv.getWindow(), withSpace({batch, groups}, shape), bindings);
  Tensor fromInput = broadcast(seen.reshaped(withSpace({batch, groups, 1}, shape)),
                               withSpace({batch, groups, shape[1] / groups}, shape));
  Tensor byFilter = over(weights, axisRange(1, weights.rank()));
  return greatest({fromInput.reshaped(shape), byFilter.reshaped(byFilter.shape().drop_back())},
                  shape);
}

Tensor incomingMarks(Operation *op, ArrayRef<Tensor> operands, ArrayRef<Tensor> marks,
                     const RunTensors &run) {
  SmallVector<Tensor> in;
  for (auto [operand, mark] : llvm::zip(operands, marks))
    in.push_back(mark ? mark : Tensor(DType::I64, operand.shape()));
  const Bindings &bindings = run.bindings();
  Extents shape = bindings(shapeOf(op->getResult(0)));
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case([&](MapOp map) {
        if (map.getFn() != ScalarFn::Select)
          return greatest(in, shape);
        return mapElements(
            ScalarFn::Select, DType::I64,
            {broadcast(operands[0], shape), broadcast(in[1], shape), broadcast(in[2], shape)});
      })
      .Case<QuantizeOp, DequantizeOp>([&](Operation *) { return greatest(in, shape); })
      .Case<ReduceOp, SoftmaxOp, NormOp>(
          [&](auto rowwise) { return broadcast(over(in[0], rowwise.getAxes()), shape); })
      .Case([&](MatMulOp) {
        return greatest({over(in[0], {in[0].rank() - 1}), over(in[1], {in[1].rank() - 2})}, shape);
      })
      .Case([&](BlockMatMulOp) {
        return greatest({over(in[0], {in[0].rank() - 1}), over(in[2], {1}).reshaped(shape.back())},
                        shape);
      })
      .Case([&](ConvOp conv) { return throughConv(conv, in[0], in[1], shape, bindings); })
      .Case(
          [&](PoolOp pooling) { return overWindows(in[0], pooling.getWindow(), shape, bindings); })
      .Case([&](GatherOp) {
        llvm::copy(operands.drop_front(), in.begin() + 1);
        return run.evaluate(op, in);
      })
      .Case([&](UpdateSliceOp) { return run.evaluate(op, {in[0], in[1], operands[2]}); })
      .Case([&](ScanOp running) { return scan(Reduction::Max, in[0], running.getAxis()); })
      .Case([&](ScatterOp updating) {
        return scatter(updating.getKind() ? std::optional(Reduction::Max) : std::nullopt, in[0],
                       in[1], operands.drop_front(2), updating.getAxes());
      })
      // The rest only move elements.
      .Default([&](Operation *) { return run.evaluate(op, in); });
}

} // namespace glassine
