#pragma once

#include "ir/Dim.h"

namespace glassine {

/// What a dim is taken to be where only a run will tell. The planner tunes for these sizes, and
/// inputs that are made up have them. A wrong guess costs only speed, or changes rounding where it
/// decides on Winograd's method.
namespace typical {
/// The axes of a model's input.
constexpr int64_t batch = 1, channels = 3, imageSide = 224, sequence = 16;
/// The side of an image within a network, after two strides of 2.
constexpr int64_t featureMapSide = imageSide / 4;
/// The frames of a few seconds of speech, before any layer multiplies them.
constexpr int64_t frames = 128;

/// The rows and columns of a matrix product. Every tile divides them, so none is favoured by
/// chance.
constexpr int64_t rows = 840, columns = 192;
/// A symbol in a stride, which makes that stride larger than most constant ones.
constexpr int64_t symbol = 1000;
} // namespace typical

/// The typical size of an input's axis, going by the name of its dim and by its position.
int64_t typicalExtent(StringRef dimName, int64_t axis, int64_t rank);

/// The value of `dim` if each of its symbols is `symbol`.
double typicalValue(const Dim &dim, double symbol = typical::symbol);

/// The typical extent of one of the `rank` spatial axes of a layer.
double typicalSide(const Dim &dim, int64_t rank);

} // namespace glassine
