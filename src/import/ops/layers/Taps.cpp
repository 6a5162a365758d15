// Ops that need to know which cell of the image each tap of a window lies on.

#include "import/ops/Ops.h"
#include "import/ops/layers/Windows.h"

namespace glassine {

using enum ScalarFn;

/// int64[taps, windows]: the row-major cell of each tap, or the number of cells if it is padding.
/// `size` stands in for the window's own.
static Value cellsOfTaps(Node &node, const SlidingWindow &window, ArrayRef<Dim> size,
                         ArrayRef<Dim> image, ArrayRef<Dim> windows) {
  int64_t rank = std::ssize(image);
  Shape shape(size);
  llvm::append_range(shape, windows);
  Value cell = node.scalar(0), isInside = node.emit().scalar(DType::Bool, 1);
  for (int64_t i = 0; i < rank; ++i) {
    Value tap = node.map(Mul, {indicesAlong(node, shape, i), node.scalar(window.dilations[i])});
    Value start =
        node.map(Mul, {indicesAlong(node, shape, rank + i), node.scalar(window.strides[i])});
    Value at = node.map(Sub, {node.map(Add, {start, tap}), node.scalar(window.before[i])});
    Value extent = node.scalar(image[i]);
    cell = node.map(Add, {node.map(Mul, {cell, extent}), at});
    isInside = node.map(And, {isInside, node.map(And, {node.map(LessEqual, {0, at}),
                                                       node.map(Less, {at, extent})})});
  }
  return node.emit().reshape(node.map(Select, {isInside, cell, node.scalar(product(image))}),
                             {product(size), product(windows)});
}

/// The coordinates of row-major positions in `shape`. The first coordinate is not bounded.
static SmallVector<Value> coordinatesOf(Node &node, Value position, ArrayRef<Dim> shape) {
  SmallVector<Value> coordinates(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    Value extent = node.scalar(max(shape[axis], 1));
    coordinates[axis] = node.map(Rem, {position, extent});
    position = node.map(Div, {position, extent});
  }
  coordinates.front() = position;
  return coordinates;
}

static Value positionOf(Node &node, ArrayRef<Value> coordinates, ArrayRef<Dim> shape) {
  Value position = coordinates.front();
  for (auto [coordinate, extent] : llvm::drop_begin(llvm::zip(coordinates, shape)))
    position = node.map(Add, {node.map(Mul, {position, node.scalar(extent)}), coordinate});
  return position;
}

/// Where in all of `x` each window's first maximum is.
static Value findMaxima(Node &node, Value x, Value maxima, const SlidingWindow &window) {
  ArrayRef<Dim> image = spatialShape(x);
  Dim planes = shapeOf(x)[0] * shapeOf(x)[1], area = product(image);
  Value cells = cellsOfTaps(node, window, toDims(window.size), image, spatialShape(maxima));
  Shape shape{planes, shapeOf(cells)[0], shapeOf(cells)[1]};
  Value last = node.scalar(area - 1);
  // Padding stands for the last cell, which is never before the true maximum.
  cells = node.map(Min, {cells, last});
  Value taps = node.emit().gather(node.emit().reshape(x, {planes, area}), cells, {0, -1}, shape);
  Value isMaximum = node.map(Equal, {taps, node.emit().reshape(maxima, {planes, 1, shape[2]})});
  if (isFloat(dtypeOf(x)))
    isMaximum = node.map(Or, {isMaximum, node.map(IsNaN, {taps})});
  Value cell = node.emit().reduce(Reduction::Min, node.map(Select, {isMaximum, cells, last}), {1});
  if (node.flagAttr("storage_order"))
    cell = positionOf(node, llvm::to_vector(llvm::reverse(coordinatesOf(node, cell, image))),
                      llvm::to_vector(llvm::reverse(image)));
  return node.emit().reshape(positionOf(node, {indicesAlong(node, shape, 0), cell}, {planes, area}),
                             shapeOf(maxima));
}

static Value importMaxPool(Node &node) {
  SlidingWindow window = readPoolWindow(node);
  Value maxima = node.emit().pool(Reduction::Max, node.input(0), window.attr(node));
  if (node.wantsOutput(1))
    node.setOutput(1, findMaxima(node, node.input(0), maxima, window));
  return maxima;
}

/// Indices count in all of `output_shape`, as those from MaxPool do. One that points into another
/// sample takes that place in its own, so that no sample changes another's result.
static Value importMaxUnpool(Node &node) {
  Value x = node.input(0);
  Value positions =
      node.conform(node.input(1), shapeOf(x), "the input and the indices differ in shape");
  size_t rank = spatialShape(x).size();
  Extents pads = listAttr(node, "pads", 2 * rank, 0);
  Extents size = listAttr(node, "kernel_shape", rank, 1),
          strides = listAttr(node, "strides", rank, 1);
  Shape shape(shapeOf(x).take_front(2));
  for (auto [i, extent] : llvm::enumerate(spatialShape(x)))
    shape.push_back(node.extent((extent - 1) * strides[i] + size[i] - pads[i] - pads[rank + i],
                                "the output's size is negative"));
  if (node.optionalInput(2)) {
    shape = node.extentsInput(2);
    check(std::ssize(shape) == rankOf(x), "'output_shape' must have {0} values, not {1}", rankOf(x),
          shape.size());
  }
  Value total = node.scalar(product(shape));
  Value perSample = node.scalar(max(product(ArrayRef(shape).drop_front()), 1));
  Value own = node.map(Add, {node.map(Mul, {indicesAlong(node, shapeOf(x), 0), perSample}),
                             node.map(Mod, {positions, perSample})});
  // An index that is out of range is left as it is, and fails the run.
  Value isInRange = node.map(And, {node.map(LessEqual, {node.map(Neg, {total}), positions}),
                                   node.map(Less, {positions, total})});
  positions = node.map(Select, {isInRange, own, positions});
  Value zeros = filled(node, dtypeOf(x), product(shape), 0);
  return node.emit().reshape(node.emit().scatter(std::nullopt, zeros, x, positions, {-1}), shape);
}

static Value importCol2Im(Node &node) {
  Value columns = node.input(0);
  check(rankOf(columns) == 3, "the input must have three axes");
  check(dtypeOf(columns) != DType::String, "strings cannot be added up");
  Shape image = node.extentsInput(1), size = node.extentsInput(2), windows;
  size_t rank = image.size();
  check(rank > 0 && size.size() == rank,
        "'image_shape' and 'block_shape' must have one length, above 0");
  Extents pads = listAttr(node, "pads", 2 * rank, 0);
  SlidingWindow window{.strides = listAttr(node, "strides", rank, 1),
                       .dilations = listAttr(node, "dilations", rank, 1),
                       .before = toDims(ArrayRef(pads).take_front(rank))};
  for (size_t i = 0; i < rank; ++i) {
    node.assumptions().require(isAtMost(1, size[i]), "the block is empty");
    Dim slack = image[i] + pads[i] + pads[rank + i] - (size[i] - 1) * window.dilations[i] - 1;
    windows.push_back(node.extent(floorDiv(slack, window.strides[i]) + 1,
                                  "the block is larger than the padded image"));
  }
  windows = node.values().abbreviate(windows);
  Dim batch = shapeOf(columns)[0], area = product(image);
  Dim channels = node.quotient(shapeOf(columns)[1], product(size),
                               "the block's size does not divide the input's second axis");
  node.unify(shapeOf(columns)[2], product(windows),
             "the input does not have one column for each block");

  DType dtype = dtypeOf(columns);
  // One more cell takes all that falls on padding.
  Value sums = node.emit().scatter(
      dtype == DType::Bool ? Reduction::Max : Reduction::Sum,
      filled(node, dtype, {batch, channels, area + 1}, 0),
      node.emit().reshape(columns, {batch, channels, product(size), product(windows)}),
      cellsOfTaps(node, window, size, image, windows), {0, 1, -1});
  image.insert(image.begin(), {batch, channels});
  return node.emit().reshape(sliceAxis(node, sums, 2, 0, area), image);
}

OpFamily tapOps() {
  return {
      {"Col2Im", inFloat32<importCol2Im>},
      {"MaxPool", importMaxPool},
      {"MaxUnpool", importMaxUnpool},
  };
}

} // namespace glassine
