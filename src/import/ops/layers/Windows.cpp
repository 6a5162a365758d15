#include "import/ops/layers/Windows.h"

#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

ArrayRef<Dim> spatialShape(Value x) {
  check(rankOf(x) >= 3, "the input needs a batch axis, a channel axis and a spatial axis");
  return shapeOf(x).drop_front(2);
}

Extents listAttr(Node &node, StringRef name, size_t length, int64_t least) {
  Extents values = node.intsAttr(name);
  if (values.empty())
    values.assign(length, least);
  check(values.size() == length, "'{0}' must have {1} values, not {2}", name, length,
        values.size());
  check(*llvm::min_element(values) >= least, "'{0}' must be at least {1}", name, least);
  return values;
}

static StringRef readAutoPad(Node &node) {
  return node.choiceAttr("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

SlidingWindow readWindow(Node &node, Value x, ArrayRef<int64_t> size) {
  ArrayRef<Dim> input = spatialShape(x);
  size_t rank = input.size();
  SlidingWindow window{Extents(size), listAttr(node, "strides", rank, 1),
                       listAttr(node, "dilations", rank, 1)};
  Extents pads = listAttr(node, "pads", 2 * rank, 0);
  StringRef mode = readAutoPad(node);
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window.strides[axis];
    Dim span = Dim(size[axis] - 1) * window.dilations[axis] + 1;
    auto paddingFor = [&](const Dim &outputs) {
      return (outputs - 1) * stride + span - input[axis];
    };
    Dim before = 0, after = 0, reach = 0;
    if (mode.starts_with("SAME")) {
      Dim needed = paddingFor(ceilDiv(input[axis], stride));
      Dim total = provablyAtMost(stride, span) ? needed : max(needed, 0);
      before = floorDiv(total + (mode == "SAME_LOWER"), 2);
      after = total - before;
      reach = needed - before;
    } else if (mode == "NOTSET") {
      before = pads[axis];
      reach = after = pads[rank + axis];
      if (node.flagAttr("ceil_mode")) {
        // Rounding up adds a last window, unless that would start beyond the input.
        reach = min(after + stride - 1, span - 1);
        if (input[axis].isConstant())
          reach = paddingFor(floorDiv(input[axis] + before + reach - span, stride) + 1) - before;
      }
    }
    window.before.push_back(before);
    window.after.push_back(after);
    window.reach.push_back(reach);
  }
  Shape result = pooledShape(shapeOf(x), window.attr(node));
  for (const Dim &extent : llvm::drop_begin(result, 2))
    node.extent(extent, "the window is larger than the padded input");
  return window;
}

//===--- Convolution ------------------------------------------------------------------------===//

constexpr StringRef channelsDiffer = "the input does not have the weights' channels";
constexpr StringRef biasDiffers = "the bias needs one element for each output channel";
constexpr StringRef kernelDiffers = "the weights do not have the 'kernel_shape'";

static int64_t readGroups(Node &node) {
  int64_t groups = node.intAttr("group", 1);
  check(groups > 0, "'group' must be positive, not {0}", groups);
  return groups;
}

static Extents readKernelShape(Node &node) {
  Value weights = node.input(1);
  check(spatialShape(node.input(0)).size() + 2 == shapeOf(weights).size(),
        "the input and the weights differ in rank");
  Extents size = node.intsAttr("kernel_shape");
  if (size.empty())
    for (const Dim &extent : shapeOf(weights).drop_front(2))
      size.push_back(node.values().specialize(extent, "the size of the window"));
  check(*llvm::min_element(size) > 0, "the window is empty");
  return size;
}

Value addChannelBias(Node &node, Value result, Value bias) {
  if (!bias)
    return result;
  bias = node.conform(bias, shapeOf(result)[1], biasDiffers);
  return node.map(Add, {result, withTrailingAxes(node, bias, rankOf(result) - 2)});
}

Convolution readConvolution(Node &node) {
  Value x = node.input(0), weights = node.input(1);
  Extents size = readKernelShape(node);
  int64_t groups = readGroups(node);
  Dim outputs = groups * node.quotient(shapeOf(weights)[0], groups,
                                       "the groups do not divide the output channels");
  Dim channels = node.unify(node.quotient(shapeOf(x)[1], groups, channelsDiffer),
                            shapeOf(weights)[1], channelsDiffer);
  Shape weightsShape{outputs, channels};
  llvm::append_range(weightsShape, size);
  weights = node.conform(weights, weightsShape, kernelDiffers);
  x = node.conformAxis(x, 1, channels * groups, channelsDiffer);
  return {x, weights, groups, readWindow(node, x, size)};
}

static Value importConv(Node &node) {
  auto [x, weights, groups, window] = readConvolution(node);
  return addChannelBias(node, node.emit().conv(x, weights, window.attr(node), groups),
                        node.optionalInput(2));
}

//===--- Transposed convolution -------------------------------------------------------------===//
// Outputs whose positions are equal modulo the stride form a phase, and each phase is an ordinary
// convolution with its share of the taps. So one convolution makes all phases as channels, which
// are then interleaved, and no work goes on zeros between the inputs.

/// `x` with zeros added at the end of one axis, or its end cut off.
static Value padAxisTo(Node &node, Value x, int64_t axis, const Dim &extent) {
  Shape before(rankOf(x), Dim(0)), after = before;
  after[axis] = extent - shapeOf(x)[axis];
  return node.emit().pad(x, node.emit().scalar(dtypeOf(x), 0), before, after);
}

/// Dilates an axis of the weights, and splits it into taps, in reverse, and phases.
static Value splitIntoPhases(Node &node, Value weights, int64_t axis, int64_t stride,
                             int64_t dilation) {
  Shape shape(shapeOf(weights));
  Dim size = shape[axis], taps = ceilDiv((size - 1) * dilation + 1, stride);
  auto reshapeAxis = [&](ArrayRef<Dim> parts) {
    Shape split(ArrayRef(shape).take_front(axis));
    llvm::append_range(split, parts);
    llvm::append_range(split, ArrayRef(shape).drop_front(axis + 1));
    return node.emit().reshape(weights, split);
  };
  if (dilation > 1) {
    weights = padAxisTo(node, reshapeAxis({size, 1}), axis + 1, dilation);
    weights = reshapeAxis(size * dilation);
  }
  weights = padAxisTo(node, weights, axis, taps * stride);
  weights = reshapeAxis({taps, stride});
  Shape starts(rankOf(weights), Dim(0));
  Extents steps(rankOf(weights), 1);
  starts[axis] = taps - 1;
  steps[axis] = -1;
  return node.emit().slice(weights, starts, steps, shapeOf(weights));
}

/// Every output that a tap reaches, and then `beyond` more inputs' worth along each axis. The
/// weights are [groups, inputs, outputs, window...].
static Value convolvePhases(Node &node, Value x, Value weights, ArrayRef<int64_t> strides,
                            Extents dilations, ArrayRef<Dim> beyond) {
  int64_t rank = std::ssize(strides), groups = readGroups(node);
  Dim inputs = shapeOf(weights)[1], outputs = shapeOf(weights)[2];
  Extents size;
  Shape before, after;
  Axes order{0}, tapAxes;
  for (int64_t i = 0; i < rank; ++i) {
    int64_t axis = 3 + 2 * i;
    // With one phase, the convolution can do the dilating.
    int64_t inWeights = strides[i] == 1 ? 1 : std::exchange(dilations[i], 1);
    weights = splitIntoPhases(node, weights, axis, strides[i], inWeights);
    size.push_back(shapeOf(weights)[axis].constantTerm());
    before.push_back(Dim(size[i] - 1) * dilations[i]);
    after.push_back(before[i] + beyond[i]);
    tapAxes.push_back(axis);
    order.push_back(axis + 1);
  }
  order.append({2, 1});
  llvm::append_range(order, tapAxes);
  Shape filters{groups * outputs * product(toDims(strides)), inputs};
  llvm::append_range(filters, size);
  weights = node.emit().reshape(node.emit().transpose(weights, order), filters);
  auto window =
      WindowAttr::get(node.emit().context(), size, Extents(rank, 1), dilations, before, after);
  Value phases = node.emit().conv(x, weights, window, groups);

  Shape split{shapeOf(x)[0], groups}, merged{shapeOf(x)[0], groups * outputs};
  llvm::append_range(split, strides);
  split.push_back(outputs);
  // Adding the bias to the phases keeps it in the convolution's own kernel.
  if (Value bias = node.optionalInput(2)) {
    Shape own(rank + 2, Dim(1));
    own.front() = groups, own.back() = outputs;
    bias = node.emit().reshape(node.conform(bias, groups * outputs, biasDiffers), own);
    bias = node.emit().broadcast(bias, ArrayRef(split).drop_front());
    phases = addChannelBias(node, phases, node.emit().reshape(bias, filters.front()));
  }
  Axes interleaved{0, 1, rank + 2};
  for (int64_t i = 0; i < rank; ++i) {
    split.push_back(spatialShape(phases)[i]);
    merged.push_back(split.back() * strides[i]);
    interleaved.append({rank + 3 + i, 2 + i});
  }
  return node.emit().reshape(node.emit().transpose(node.emit().reshape(phases, split), interleaved),
                             merged);
}

static Value importConvTranspose(Node &node) {
  Value x = node.input(0), weights = node.input(1);
  Extents size = readKernelShape(node);
  int64_t groups = readGroups(node);
  size_t rank = size.size();
  Dim channels = node.quotient(node.unify(shapeOf(x)[1], shapeOf(weights)[0], channelsDiffer),
                               groups, "the groups do not divide the input channels");
  x = node.conformAxis(x, 1, groups * channels, channelsDiffer);
  Shape shape{groups * channels, shapeOf(weights)[1]};
  llvm::append_range(shape, size);
  weights = node.conform(weights, shape, kernelDiffers);
  shape.front() = channels;
  shape.insert(shape.begin(), groups);

  Extents strides = listAttr(node, "strides", rank, 1),
          dilations = listAttr(node, "dilations", rank, 1);
  Extents pads = listAttr(node, "pads", 2 * rank, 0),
          extra = listAttr(node, "output_padding", rank, 0);
  Extents wanted = node.intsAttr("output_shape");
  check(wanted.empty() || wanted.size() == rank, "'output_shape' must have {0} values, not {1}",
        rank, wanted.size());
  StringRef mode = readAutoPad(node);
  Shape starts(2, Dim(0)), kept{shapeOf(x)[0], groups * shape[2]}, beyond;
  for (auto [i, input] : llvm::enumerate(spatialShape(x))) {
    Dim full = (input - 1) * strides[i] + extra[i] + Dim(size[i] - 1) * dilations[i] + 1;
    Dim start = 0, extent = full;
    if (!wanted.empty() || mode.starts_with("SAME")) {
      extent = wanted.empty() ? input * strides[i] : Dim(wanted[i]);
      start = floorDiv(max(full - extent, 0) + (mode != "SAME_UPPER"), 2);
    } else if (mode == "NOTSET") {
      start = pads[i];
      extent = full - start - pads[rank + i];
    }
    starts.push_back(start);
    kept.push_back(node.extent(extent, "the output's size is negative"));
    // Outputs that no tap reaches are the bias alone.
    Dim reached =
        (input - 1 + ceilDiv(Dim(size[i] - 1) * dilations[i] + 1, strides[i])) * strides[i];
    beyond.push_back(max(ceilDiv(start + extent - reached, strides[i]), 0));
  }
  Value all =
      convolvePhases(node, x, node.emit().reshape(weights, shape), strides, dilations, beyond);
  return node.emit().slice(all, starts, Extents(rank + 2, 1), kept);
}

//===--- Pooling ----------------------------------------------------------------------------===//

SlidingWindow readPoolWindow(Node &node) {
  Value x = node.input(0);
  check(!node.intsAttr("kernel_shape").empty(), "'kernel_shape' is empty");
  return readWindow(node, x, listAttr(node, "kernel_shape", spatialShape(x).size(), 1));
}

/// The number of cells that count in each window of `x`.
static Operand countCells(Node &node, Value x, SlidingWindow window) {
  Shape counted{1, 1};
  llvm::append_range(counted, spatialShape(x));
  bool isUniform = true;
  for (auto [extent, before, after, reach] :
       llvm::zip(llvm::drop_begin(counted, 2), window.before, window.after, window.reach)) {
    // Padding may count, but what `ceil_mode` reaches beyond it never does.
    if (node.flagAttr("count_include_pad")) {
      extent += before + after;
      reach = reach - after;
      before = 0;
    }
    isUniform &= before == 0 && provablyAtMost(reach, 0);
  }
  if (isUniform)
    return static_cast<double>(elementCount(window.size));
  return node.emit().pool(Reduction::Sum, filled(node, dtypeOf(x), counted, 1), window.attr(node));
}

static Value importAveragePool(Node &node) {
  Value x = node.input(0);
  SlidingWindow window = readPoolWindow(node);
  Value sums = node.emit().pool(Reduction::Sum, x, window.attr(node));
  return node.map(Div, {sums, countCells(node, x, window)});
}

static Value importLpPool(Node &node) {
  WindowAttr window = readPoolWindow(node).attr(node);
  return lpNorm(node, node.input(0), node.intAttr("p", 2),
                [&](Value terms) { return node.emit().pool(Reduction::Sum, terms, window); });
}

static Value reduceSpatial(Node &node, Reduction kind, Value x) {
  return node.emit().reduce(kind, x, axisRange(2, 2 + std::ssize(spatialShape(x))));
}

template <Reduction Kind>
static Value importGlobalPool(Node &node) {
  return reduceSpatial(node, Kind, node.input(0));
}

static Value importGlobalLpPool(Node &node) {
  return lpNorm(node, node.input(0), node.intAttr("p", 2),
                [&](Value terms) { return reduceSpatial(node, Reduction::Sum, terms); });
}

/// The window slides over the channels, so they become a spatial axis.
static Value importLRN(Node &node) {
  Value x = node.input(0);
  ArrayRef<Dim> shape = shapeOf(x);
  int64_t size = node.intAttr("size");
  check(size > 0, "'size' must be positive, not {0}", size);
  Dim positions = product(spatialShape(x));
  Value squares = node.emit().reshape(node.map(Mul, {x, x}), {shape[0], 1, shape[1], positions});
  auto window = WindowAttr::get(node.emit().context(), {size, 1}, {1, 1}, {1, 1},
                                {(size - 1) / 2, 0}, {size / 2, 0});
  Value sums = node.emit().reshape(node.emit().pool(Reduction::Sum, squares, window), shape);
  double scale = node.floatAttr("alpha", 1e-4F) / static_cast<double>(size);
  Value base = node.map(Add, {node.map(Mul, {sums, scale}), node.floatAttr("bias", 1)});
  return node.map(Div, {x, node.map(Pow, {base, node.floatAttr("beta", 0.75F)})});
}

OpFamily windowOps() {
  return {
      {"AveragePool", inFloat32<importAveragePool>},
      {"Conv", inFloat32<importConv>},
      {"ConvTranspose", inFloat32<importConvTranspose>},
      {"GlobalAveragePool", importGlobalPool<Reduction::Mean>},
      {"GlobalLpPool", inFloat32<importGlobalLpPool>},
      {"GlobalMaxPool", importGlobalPool<Reduction::Max>},
      {"LRN", inFloat32<importLRN>},
      {"LpPool", inFloat32<importLpPool>},
  };
}

} // namespace glassine
