#pragma once

#include "ir/ops/GraphBuilder.h"
#include "ir/ops/StepOps.h"

#include "mlir/IR/Verifier.h"

#include <gmock/gmock.h>

namespace glassine {

/// A test that builds a graph of tensors, op by op.
class GraphTest : public testing::Test {
protected:
  GraphTest() {
    context.loadDialect<GlDialect, ScheduleDialect>();
    module = mlir::ModuleOp::create(origin);
    builder.setInsertionPointToEnd(module->getBody());
    graph = GraphOp::create(builder, origin, "main", builder.getArrayAttr({}),
                            builder.getArrayAttr({}));
    builder.createBlock(&graph.getBodyRegion());
  }

  Value input(const Shape &shape) {
    Value argument =
        graph.getBody()->addArgument(TensorType::get(&context, shape, DType::F32), origin);
    graph.setInputsAttr(portsFor(graph.getBody()->getArguments()));
    return argument;
  }

  /// A constant whose elements differ, so that it is no broadcast.
  Value weights(const Extents &shape) {
    Tensor tensor(DType::F32, shape);
    for (auto [index, element] : llvm::enumerate(tensor.values<float>()))
      element = std::sin(static_cast<float>(index));
    return emit.constant(tensor);
  }

  WindowAttr window(int64_t side, int64_t stride = 1) {
    Shape padding(2, Dim(side / 2));
    return WindowAttr::get(&context, {side, side}, {stride, stride}, {1, 1}, padding, padding);
  }

  void returns(mlir::ValueRange outputs) {
    graph.setOutputsAttr(portsFor(outputs));
    ReturnOp::create(builder, origin, outputs);
    ASSERT_TRUE(isValid());
  }

  bool isValid() { return mlir::succeeded(mlir::verify(*module)); }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  mlir::OpBuilder builder{&context};
  Location origin = builder.getUnknownLoc();
  GraphBuilder emit{builder, origin};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  GraphOp graph;

private:
  mlir::ArrayAttr portsFor(mlir::ValueRange values) {
    SmallVector<Attribute> ports;
    for (Value value : values)
      ports.push_back(PortAttr::get(&context, format("port{0}", ports.size()), typeOf(value), ""));
    return builder.getArrayAttr(ports);
  }
};

} // namespace glassine
