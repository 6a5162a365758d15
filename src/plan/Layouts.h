#pragma once

#include "ir/ShapeRules.h"
#include "ir/ops/GraphOps.h"

/// A tensor's axes keep ONNX's order everywhere. Only its strides say how it lies in memory, so
/// choosing channels-last adds no transpose and renames nothing.
namespace glassine {

/// Where a tensor's elements are: `offset + sum(index * stride)` in `buffer`.
struct View {
  Value buffer;
  Dim offset;
  Shape strides;
};

/// The view that shows the result of a view op, given its operand's. Only a reshape may have none.
std::optional<View> viewThrough(Operation *op, const View &operand);

/// The axes, outermost in memory first. Those of extent 1 or stride 0 lead.
Axes memoryOrder(ArrayRef<Dim> shape, ArrayRef<Dim> strides);

/// Whether no axis longer than 1 is a broadcast.
bool spansShape(ArrayRef<Dim> shape, ArrayRef<Dim> strides);

/// Whether only a few elements at a time are neighbours, as in a slice of a few channels.
bool hasShortLines(ArrayRef<Dim> shape, ArrayRef<Dim> strides);

/// Whether the strides reach the same elements as `others`.
bool sameStrides(ArrayRef<Dim> shape, ArrayRef<Dim> strides, ArrayRef<Dim> others);

inline Axes rowMajor(int64_t rank) { return axisRange(0, rank); }

/// The row-major order, but with `axis` last if it is one of the axes.
Axes withInnermost(int64_t rank, int64_t axis);

/// The order of a [n, c, spatial...] tensor with `c` innermost.
inline Axes channelsLast(int64_t rank) { return withInnermost(rank, 1); }

/// Whether a reshape that needs a copy of `input` had better leave its result's channels last.
bool suitsChannelsLast(ReshapeOp reshape, const View &input);

/// The axis of its data that a gather is worth a copy to have innermost, if there is one. That is
/// so where it samples scattered pixels, and all the channels of a pixel share the indices.
std::optional<int64_t> channelAxisOfSamples(GatherOp gather);

/// `order`, or one with the same innermost axis that spares the users of `value` a copy.
Axes orderForUsers(Value value, ArrayRef<int64_t> order);

} // namespace glassine
