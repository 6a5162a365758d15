#include "import/model/SparseTensors.h"

#include "formats/Proto.h"
#include "import/Limits.h"
#include "import/model/Protos.h"
#include "support/Error.h"

namespace glassine {

/// The row-major position of each value. ONNX lists either those or coordinates.
static Extents positionsOf(const onnx::SparseTensorProto &sparse, ArrayRef<int64_t> shape,
                           int64_t count) {
  if (count == 0)
    return {};
  Tensor indices = fromProto(sparse.indices());
  Extents bounds = indices.rank() == 1 ? Extents{elementCount(shape)} : Extents(shape);
  Extents expected = indices.rank() == 1 ? Extents{count} : Extents{count, std::ssize(shape)};
  check(indices.dtype() == DType::I64 && indices.shape() == ArrayRef(expected),
        "its indices are {0}, but must be {1}", indices.describeType(),
        describeType(DType::I64, expected));
  Extents positions(count, 0);
  const int64_t *next = indices.values<int64_t>().data();
  for (int64_t &position : positions) {
    for (int64_t bound : bounds) {
      check(*next >= 0 && *next < bound, "its index {0} is out of range for {1} elements", *next,
            bound);
      position = position * bound + *next++;
    }
  }
  return positions;
}

/// `room` is the bytes that are left for this tensor and all later ones.
static onnx::TensorProto expand(const onnx::SparseTensorProto &sparse, StringRef name,
                                int64_t &room) try {
  Extents shape(sparse.dims().begin(), sparse.dims().end());
  Tensor values = fromProto(sparse.values());
  int64_t width = byteWidth(values.dtype());
  room -= elementCount(shape) * width;
  check(room >= 0, "the model's sparse tensors would take over {0} MiB when dense",
        limits::maxDensifiedBytes >> 20);
  Extents positions = positionsOf(sparse, shape, values.size());

  Tensor dense(values.dtype(), shape);
  if (values.dtype() == DType::String)
    std::ranges::fill(dense.values<const char *>(), "");
  for (auto [index, position] : llvm::enumerate(positions))
    std::copy_n(values.data() + index * width, width, dense.data() + position * width);
  return toProto({name.str(), dense});
} catch (const Error &error) {
  fail<ModelError>("cannot read the sparse tensor '{0}': {1}", name, error.what());
}

static void expandAll(onnx::GraphProto &graph, int64_t &room) {
  for (const onnx::SparseTensorProto &sparse : graph.sparse_initializer())
    *graph.add_initializer() = expand(sparse, sparse.values().name(), room);
  graph.clear_sparse_initializer();
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
      if (attribute.has_g())
        expandAll(*attribute.mutable_g(), room);
      if (qualifiedOpOf(node) != "Constant" || attribute.name() != "sparse_value" ||
          !attribute.has_sparse_tensor() || node.output().empty())
        continue;
      *attribute.mutable_t() = expand(attribute.sparse_tensor(), node.output(0), room);
      attribute.clear_sparse_tensor();
      attribute.set_name("value");
      attribute.set_type(onnx::AttributeProto::TENSOR);
    }
  }
}

void expandSparseTensors(onnx::GraphProto &graph) {
  int64_t room = limits::maxDensifiedBytes;
  expandAll(graph, room);
}

} // namespace glassine
