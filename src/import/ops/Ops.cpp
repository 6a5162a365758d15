#include "import/ops/Ops.h"

#include "import/SupportedOps.h"
#include "import/model/Model.h"
#include "import/model/Protos.h"

#include <cmath>

namespace glassine {

#define X(family) OpFamily family();
#include "import/ops/Families.def"
#undef X

static const std::map<StringRef, OpImporter> &table() {
  static const auto importers = [] {
    std::map<StringRef, OpImporter> all;
    for (auto family : {
#define X(family) family,
#include "import/ops/Families.def"
#undef X
         })
      for (const OpImporter &importer : family())
        all.emplace(importer.op, importer);
    return all;
  }();
  return importers;
}

const OpImporter *findImporter(StringRef op) {
  auto found = table().find(op);
  return found == table().end() ? nullptr : &found->second;
}

std::vector<StringRef> supportedOps() {
  std::vector<StringRef> names;
  for (const auto &[name, importer] : table())
    names.push_back(name);
  return names;
}

static bool needsCustomOps(const onnx::GraphProto &graph) {
  return llvm::any_of(graph.node(), [](auto &node) { return needsCustomOps(node); });
}

bool needsCustomOps(const Model &model) { return needsCustomOps(model.proto().graph()); }

bool needsCustomOps(const onnx::NodeProto &node) {
  return !findImporter(qualifiedOpOf(node)) ||
         llvm::any_of(node.attribute(), [](auto &one) { return needsCustomOps(one.g()); });
}

Value withTrailingAxes(Node &node, Value x, int64_t count) {
  Shape shape(shapeOf(x));
  shape.append(count, 1);
  return node.emit().reshape(x, shape);
}

Value indicesAlong(Node &node, ArrayRef<Dim> shape, int64_t axis) {
  Shape line(shape.size() - axis, Dim(1));
  line.front() = shape[axis];
  return node.emit().iota(line, 0);
}

Value sliceAxis(Node &node, Value x, int64_t axis, const Dim &start, const Dim &count) {
  Shape starts(rankOf(x), Dim(0)), shape(shapeOf(x));
  starts[axis] = start;
  shape[axis] = count;
  return node.emit().slice(x, starts, Extents(rankOf(x), 1), shape);
}

Value pickAlong(Node &node, Value x, int64_t axis, const Dim &position) {
  Shape shape(shapeOf(x));
  shape.erase(shape.begin() + axis);
  return node.emit().reshape(sliceAxis(node, x, axis, position, 1), shape);
}

Value reversed(Node &node, Value x, int64_t axis) {
  Shape starts(rankOf(x), Dim(0));
  Extents steps(rankOf(x), 1);
  starts[axis] = max(shapeOf(x)[axis] - 1, 0);
  steps[axis] = -1;
  return node.emit().slice(x, starts, steps, shapeOf(x));
}

Value filled(Node &node, DType dtype, ArrayRef<Dim> shape, double number) {
  return node.emit().broadcast(node.emit().scalar(dtype, number), shape);
}

Value saturate(Node &node, Value x, DType dtype) {
  if (byteWidth(dtype) >= 4)
    x = node.emit().cast(x, DType::F64);
  double limit = std::ldexp(1, static_cast<int>(bitWidth(dtype)) - isSigned(dtype));
  // `limit - 1` would round back up for 64 bits.
  double greatest = std::floor(std::nextafter(limit, 0));
  x = node.map(ScalarFn::Max, {x, isSigned(dtype) ? -limit : 0});
  return node.emit().cast(node.map(ScalarFn::Min, {x, greatest}), dtype);
}

Value lpNorm(Node &node, Value x, int64_t p, function_ref<Value(Value)> sum) {
  using enum ScalarFn;
  check(p > 0, "'p' must be positive, not {0}", p);
  if (p == 1)
    return sum(node.map(Abs, {x}));
  if (p == 2)
    return node.map(Sqrt, {sum(node.map(Mul, {x, x}))});
  auto power = static_cast<double>(p);
  return node.map(Pow, {sum(node.map(Pow, {node.map(Abs, {x}), power})), 1 / power});
}

} // namespace glassine
