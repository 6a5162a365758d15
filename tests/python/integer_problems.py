"""Seeded integer products of awkward sizes, whose results must be right to the bit."""

import numpy as np
from peer import any_of

BYTES = (np.uint8, np.int8)
SIZES = (1, 1, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 97)


def activations(g, dtype, shape):
    """Any values, or only the two ends of the range."""
    info = np.iinfo(dtype)
    if g.pick(True, False):
        return any_of(g, dtype, shape)
    return np.asarray(g.rng.choice([info.min, info.max, info.max], shape), dtype)


def weights(g, dtype, shape):
    """Extreme ones, or a bell with outliers, so that 16-bit sums need some corrections."""
    spread = g.pick(3, 12, 25, 40, None, None)
    if spread is None:
        return activations(g, dtype, shape)
    values = g.rng.normal(0, spread, shape)
    values[g.rng.random(shape) < 0.01] *= 100
    return (np.clip(values, -128, 127) + (128 if dtype is np.uint8 else 0)).astype(dtype)


def given(g, value):
    return g.constant(value) if g.pick(True, True, False) else g.feed(value)


def zero_point(g, dtype, *shapes):
    """None, the middle of the range, or any, under one of the shapes."""
    kind = g.pick("none", "middle", "any", "any")
    if kind == "none":
        return ""
    shape = g.pick((), *shapes)
    middle = np.full(shape, 128 if dtype is np.uint8 else 0, dtype)
    return given(g, middle if kind == "middle" else any_of(g, dtype, shape))


def integer_matmul(g):
    left, right = g.pick(*BYTES), g.pick(*BYTES)
    rows, depth, columns = g.pick(0, 1, 1, *SIZES), g.pick(0, 256, 400, *SIZES), g.pick(300, *SIZES)
    batch, own = g.pick(((), ()), ((), ()), ((2,), ()), ((3,), (3,)))
    if g.pick(True, True, False):
        x = g.feed(activations(g, left, (*batch, rows, depth)), fixed=[len(batch) + 1])
    else:
        x = g.feed(activations(g, left, (*batch, depth, rows)))
        x = g.op("Transpose", x, perm=[*range(len(batch)), len(batch) + 1, len(batch)])
    w = given(g, weights(g, right, (*own, depth, columns)))
    zeros = zero_point(g, left, (*batch, rows, 1)), zero_point(g, right, (*own, 1, columns))
    return [g.op("MatMulInteger", x, w, *zeros)]


def window(g, channels):
    """The shapes of an input and of weights, and the attributes of their convolution."""
    groups = g.pick(1, 1, 1, 2, channels if channels > 1 else 1)
    depth, outputs = (1, 1) if groups == channels > 1 else (channels, g.pick(*SIZES))
    size = [g.pick(1, 1, 2, 3, 3, 7) for _ in range(g.pick(1, 2, 2, 2))]
    attributes = {
        "group": groups,
        "strides": [g.pick(1, 1, 2) for _ in size],
        "dilations": [g.pick(1, 1, 1, 2) for _ in size],
        "pads": [g.pick(0, 1, 3) for _ in size * 2] if g.pick(True, False) else [0] * 2 * len(size),
    }
    image = [2 * n - 1 + g.pick(0, 3, 8) for n in size]
    return (g.pick(1, 1, 2), depth * groups, *image), (outputs * groups, depth, *size), attributes


def integer_conv(g):
    left, right = g.pick(*BYTES), g.pick(*BYTES)
    image, filters, attributes = window(g, g.pick(1, 3, 3, 4, 8, 16, 19, 32, 70))
    x, w = g.feed(activations(g, left, image), fixed=[1]), weights(g, right, filters)
    w = g.constant(w) if g.pick(True, True, False) else g.feed(w, fixed=range(w.ndim))
    zeros = zero_point(g, left), zero_point(g, right, filters[:1])
    return [g.op("ConvInteger", x, w, *zeros, **attributes)]


def powers_of_two(g, shape=(), around=0):
    """With such scales, floats are exact too, so ties must come out alike."""
    return np.asarray(2.0 ** g.rng.integers(around - 1, around + 2, shape), np.float32)


def requantized(g, x, dtype, around):
    parameters = g.constant(powers_of_two(g, around=around)), g.constant(any_of(g, dtype))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *parameters), *parameters)


def qdq_layers(g):
    """A convolution with a bias, and then some of what stands between those of a network."""
    dtype = g.pick(*BYTES)
    image, filters, attributes = window(g, g.pick(3, 4, 5))
    x = requantized(g, g.feed(g.random(image) * 60, fixed=[1]), dtype, 0)
    x_scale = np.frombuffer(g.initializers[0].raw_data, np.float32)[0]
    w_scale = powers_of_two(g, g.pick((), filters[:1]), -7)
    w = g.op(
        "DequantizeLinear", g.constant(weights(g, np.int8, filters)), g.constant(w_scale), axis=0
    )
    bias = g.constant(g.random(filters[:1], np.int32) * 300), g.constant(x_scale * w_scale)
    y = g.op("Conv", x, w, g.op("DequantizeLinear", *bias, axis=0), **attributes)
    y = requantized(g, g.op("Relu", y) if g.pick(True, False) else y, dtype, 1)
    rank = len(image) - 2
    pool = {"kernel_shape": [2] * rank, "pads": [1] * rank + [0] * rank}
    last = g.pick(
        lambda: g.op("MaxPool", y, **pool),
        lambda: g.op("AveragePool", y, count_include_pad=1, **pool),
        lambda: g.op("Add", y, requantized(g, g.op("Neg", y), dtype, 2)),
        lambda: g.op("Concat", y, requantized(g, y, dtype, 2), axis=1),
        lambda: g.op("Flatten", y),
    )()
    return [requantized(g, last, dtype, 1)]


INTEGER_PROBLEMS = (integer_matmul, integer_conv, qdq_layers)
