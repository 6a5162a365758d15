"""Seeded problems for the kernels and layouts of networks on sound and images."""

import numpy as np


def features(g, channels, extents, batch=1):
    """A tensor as a convolution leaves it, with its channels last, or else an input."""
    if g.pick(True, True, False):
        x = g.input([batch, 9, *extents], fixed=[1])
        return g.op("Conv", x, g.constant(g.random([channels, 9] + [1] * len(extents)) / 3))
    return g.input([batch, channels, *extents], fixed=[1])


def convolved(g, x, depth, size, columns, groups=1, strides=(1,), dilations=(1,)):
    return g.op(
        "Conv",
        x,
        g.constant(g.random([columns, depth // groups, *size])),
        *g.pick([], [g.constant(g.random([columns]))]),
        group=groups,
        strides=[g.pick(*strides) for _ in size],
        dilations=[g.pick(*dilations) for _ in size],
        pads=[g.pick(0, n // 2, n // 2, n) for n in size * 2],
    )


def long_windows(g):
    """Winograd's method for windows of any size, along one axis or two."""
    size = g.pick([2], [3], [5], [7], [11], [5, 1], [1, 7], [2, 2], [5, 5], [3, 3], [3, 3, 3])
    extents = [[g.pick(150, 211, 400)], [g.pick(24, 29)] * 2, [8, 9, 13]][len(size) - 1]
    depth = g.pick(40, 48, 67)
    x = features(g, depth, extents, g.pick(1, 1, 2))
    y = convolved(
        g, x, depth, size, g.pick(48, 64, 75), strides=(1, 1, 1, 1, 2), dilations=(1, 1, 3)
    )
    return [g.op("Relu", y)]


def small_groups(g):
    inputs, outputs = g.pick((1, 2), (1, 8), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8))
    groups, size = g.pick(2, 3, 5, 16), g.pick([1, 1], [3, 3], [5], [3, 9])
    x = features(g, groups * inputs, [g.pick(19, 24) for _ in size], g.pick(1, 2))
    return [convolved(g, x, groups * inputs, size, groups * outputs, groups, (1, 2), (1, 2))]


def few_outputs(g):
    size, columns = g.pick([7], [3, 3], [5, 5], [1, 3]), g.pick(1, 1, 2, 3)
    x = features(g, 50, [g.pick(20, 37) for _ in size], g.pick(1, 2))
    return [g.op("Relu", convolved(g, x, 50, size, columns, dilations=(1, 2)))]


def transposed(g):
    rank, groups = g.pick(1, 2, 2), g.pick(1, 1, 2)
    strides = [g.pick(1, 2, 2, 3) for _ in range(rank)]
    size, columns = [g.pick(1, 2, 3, 4) for _ in strides], g.pick(1, 5, 12, 24)
    y = g.op(
        "ConvTranspose",
        features(g, 10, [g.pick(5, 18) for _ in strides], g.pick(1, 2)),
        g.constant(g.random([10, columns, *size])),
        g.constant(g.random([groups * columns])),
        group=groups,
        strides=strides,
        pads=[g.pick(0, 1) for _ in strides * 2],
        output_padding=[int(g.rng.integers(stride)) for stride in strides],
    )
    return [g.pick(y, g.op("MaxPool", g.op("Relu", y), kernel_shape=[2] * rank))]


def joined(g):
    """Concatenations, within each other too, whose parts have other users and any layout."""
    shape = [g.pick(1, 2), g.pick(3, 16, 21), g.pick(1, 6), g.pick(5, 17)]
    parts = [features(g, shape[1], shape[2:], shape[0]) for _ in range(2)]
    parts += [
        g.op("Neg", parts[0]),
        g.op("MaxPool", parts[1], kernel_shape=[1, 3], pads=[0, 1] * 2),
    ]
    axis = g.pick(0, 1, 1, 1, 2, 3)
    inner = g.op("Concat", *(g.pick(*parts) for _ in range(g.pick(2, 3))), axis=axis)
    outer = g.op("Concat", g.pick(*parts), inner, g.op("Abs", g.pick(inner, *parts)), axis=axis)
    last = g.op("MaxPool", outer, kernel_shape=[1, 2])
    return [last, *g.pick([], [outer], [inner], [parts[0]], [g.op("Relu", parts[2])])]


def resampled(g):
    channels, extents = g.pick(1, 3, 8, 24), [g.pick(4, 9, 33), g.pick(5, 16, 40)]
    x = features(g, channels, extents)
    op = g.pick("Resize", "Resize", "Pad", "GridSample")
    if op == "Pad":
        pads = [amount for _ in range(2) for amount in (0, 0, g.pick(0, 1, 3), g.pick(-1, 2, 7))]
        y = g.op(op, x, g.integers(pads), mode=g.pick("reflect", "edge", "wrap"))
    elif op == "Resize":
        scales = g.constant([1, 1, g.pick(0.5, 1, 2), g.pick(0.25, 1.5, 2, 4)], np.float32)
        y = g.op(op, x, "", scales, mode=g.pick("nearest", "linear"))
    else:
        y = g.op(op, x, g.feed(np.float32(g.rng.integers(-9, 10, [1, 7, 19, 2]) / 8)))
    return [g.op("Mul", y, g.constant(g.random([channels, 1, 1])))]


def one_row(g):
    """The matrix is an input, which lies either way round."""
    heads, depth, columns = g.pick(1, 3), g.pick(5, 40, 67), g.pick(7, 64, 130, 300)
    matrix = g.input([heads, depth, columns])
    if g.pick(True, False):
        matrix = g.op("Transpose", g.input([heads, columns, depth]), perm=[0, 2, 1])
    return [g.op("MatMul", g.input([heads, g.pick(1, 1, 2), depth]), matrix)]


IMAGE_PROBLEMS = (long_windows, small_groups, few_outputs, transposed, joined, resampled, one_row)
