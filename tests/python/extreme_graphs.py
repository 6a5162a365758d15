"""Grows random layers that are large enough for every tuned kernel, on data with infinities, NaNs
and extreme scales."""

import re

import numpy as np
from graphs import Graph

import glassine

KINDS = (
    *("contraction", "winograd", "attention", "channelwise"),
    *("rowwise", "scan", "scatter", "pointwise"),
)


def kinds_of_kernels(model):
    return set(re.findall(r"#schedule\.(\w+)", glassine.compile(model, emit="kernels")))


class ExtremeGraph(Graph):
    """Beside each value it keeps `terms`: for each element, the sum of the sizes of all that went
    into it, which bounds its rounding. No sum comes near the edge of float32's range."""

    def __init__(self, seed):
        super().__init__(seed, symbolic=seed % 2 == 1)
        self.terms = {}
        self.scale = self.pick(1, 1, 1e-15, 1e15)
        layers = [self.winograd, self.convolution, self.depthwise, self.pool, self.product]
        layers += [self.attention, self.normalize, self.reduce, self.scan, self.scatter]
        y = layers[seed // 2 % len(layers)]()
        for _ in range(self.pick(0, 1, 2, 3)):
            y = self.pick(self.rescale, self.rescale, self.shift, self.rectify)(y)
        self.outputs = [y]

    def chance(self, probability):
        return self.rng.random() < probability

    def known(self, name, value):
        self.terms[name] = np.nan_to_num(np.abs(value, dtype=np.float64), nan=0, posinf=0)
        return name

    def spoiled(self, shape, scale, outliers=True):
        """Normal numbers, of which a few may be infinite, NaN or a trillion times too large."""
        value = self.random(shape) * np.float32(scale)
        odd = [np.inf, -np.inf, np.nan, 0] + [1e12 * scale] * 2 * outliers
        for _ in range(self.pick(0, 1, 1, 3)):
            value.flat[self.rng.integers(value.size)] = self.pick(*odd)
        return value

    def data(self, shape, fixed=(), scale=None, outliers=True):
        value = self.spoiled(shape, scale or self.scale, outliers)
        x = self.known(self.feed(value, fixed), value)
        if self.chance(0.15):
            # There and back, which overflows for the larger elements alone.
            factor = 3e38 / 3 / (scale or self.scale)
            steps = [self.constant(factor**power, np.float32) for power in (0.5, 0.5, -0.5, -0.5)]
            for step in steps:
                self.terms[x := self.op("Mul", x, step)] = self.terms[self.inputs[-1].name]
        return x

    def weights(self, shape):
        scale = self.pick(1, 1, 1e-6, 1e3)
        value = (
            self.spoiled(shape, scale, False) if self.chance(0.1) else self.random(shape) * scale
        )
        return self.known(self.constant(value, np.float32), value)

    def linear(self, op_type, *inputs, **attributes):
        """An op whose terms are what it makes of its operands' terms."""
        twin, given = Graph(), {tensor.name: tensor for tensor in self.initializers}
        twin.initializers = [given[name] for name in inputs if name not in self.terms]
        operands = [twin.feed(self.terms[x]) if x in self.terms else x for x in inputs]
        name = self.op(op_type, *inputs, **attributes)
        [self.terms[name]] = twin.reference(twin.op(op_type, *operands, **attributes))
        return name

    def image(self, channels, sides):
        shape = [self.pick(1, 1, 2), channels, self.pick(*sides), self.pick(*sides)]
        return self.data(shape, fixed=[1])

    def mix_windows(self, w):
        """Winograd's method mixes a window's weights, so each rounds as the largest one does."""
        self.terms[w][...] = self.terms[w].max((2, 3), keepdims=True)

    def winograd(self):
        depth, columns = self.pick(32, 33, 64), self.pick(32, 40, 65)
        x, w = self.image(depth, (8, 10, 14, 19)), self.weights([columns, depth, 3, 3])
        self.mix_windows(w)
        return self.linear("Conv", x, w, pads=self.pick([1] * 4, [1] * 4, [0] * 4, [0, 2, 3, 1]))

    def convolution(self):
        groups, depth, size = self.pick(1, 1, 2), self.pick(3, 8, 40), self.pick(1, 1, 3, 5)
        x = self.image(groups * depth, (5, 9, 16))
        w = self.weights([groups * self.pick(7, 32, 70), depth, size, size])
        window = {"pads": [self.pick(0, size // 2)] * 4, "strides": [self.pick(1, 2)] * 2}
        # Only these are deep enough for the planner to choose Winograd's method.
        if (groups, depth, size, window["strides"]) == (1, 40, 3, [1, 1]):
            self.mix_windows(w)
        return self.linear("Conv", x, w, group=groups, **window)

    def depthwise(self):
        channels, size = self.pick(8, 19, 64), self.pick(3, 3, 5, 9)
        x, w = self.image(channels, (9, 14, 21)), self.weights([channels, 1, size, size])
        window = {"pads": [self.pick(0, size // 2)] * 4, "strides": [self.pick(1, 2)] * 2}
        return self.linear("Conv", x, w, group=channels, **window)

    def pool(self):
        size, x = self.pick(2, 3, 7), self.image(self.pick(3, 19, 64), (7, 14, 21))
        window = {"kernel_shape": [size] * 2, "pads": [self.pick(0, size // 2)] * 4}
        return self.linear(self.pick("MaxPool", "AveragePool"), x, **window)

    def product(self):
        """Tiles, a single row, a single column, and a sum that needs blocks."""
        sizes = self.pick((50, 70, 130), (1, 65, 600), (33, 100, 1), (3, 9001, 20), (131, 17, 33))
        rows, depth, columns = sizes
        x = self.data([rows, depth], fixed=self.pick([], [1]))
        if self.chance(0.6):
            return self.linear("MatMul", x, self.weights([depth, columns]))
        other = self.data([depth, columns], scale=1, outliers=False)
        return self.linear("MatMul", self.rescale(x), self.rescale(other))

    def attention(self):
        queries, keys, depth = self.pick(1, 5, 40), self.pick(7, 33, 130), self.pick(8, 16, 64)
        q = self.data([2, queries, depth], outliers=False)
        k = self.data([2, depth, keys], scale=1 / self.scale, outliers=False)
        factor = self.known(self.constant(depth**-0.25, np.float32), depth**-0.25)
        scores = self.linear("MatMul", self.linear("Mul", q, factor), self.linear("Mul", k, factor))
        if self.chance(0.5):
            mask = np.where(self.rng.random([queries, keys]) < 0.3, -np.inf, 0).astype(np.float32)
            scores = self.linear("Add", scores, self.known(self.feed(mask), mask))
        return self.linear("MatMul", self.softmax(scores), self.data([2, keys, depth]))

    def softmax(self, x, axis=-1):
        """An error in a score is a relative one in its weight."""
        y = self.op("Softmax", x, axis=axis)
        self.known(y, self.reference(y)[0])
        self.terms[y] *= 1 + self.terms[x].max(axis, keepdims=True)
        return y

    def rows(self):
        return self.pick([7, 768], [33, 100], [2, 9001], [600, 19])

    def normalize(self):
        shape, axis = self.rows(), self.pick(0, 1)
        if self.chance(0.5):
            return self.softmax(self.data(shape, scale=4, outliers=False), axis)
        x = self.data(shape, fixed=[0, 1], outliers=False)
        ones = self.constant(np.ones(shape[axis:], np.float32))
        y = self.op("LayerNormalization", x, ones, axis=axis, epsilon=1e-5 * self.scale**2)
        self.known(y, np.abs(self.reference(y)[0]) + 1)
        return y

    def reduce(self):
        kind = self.pick("ReduceSum", "ReduceMean", "ReduceMax")
        return self.linear(kind, self.data(self.rows()), self.integers(self.pick([0], [1], [0, 1])))

    def scan(self):
        return self.linear("CumSum", self.data([33, 70]), self.integers(self.pick(0, 1)))

    def scatter(self):
        places = self.integers(self.rng.integers(0, 9, (20, 1)))
        x, updates = self.data([9, 40]), self.data([20, 40], fixed=[0])
        return self.linear("ScatterND", x, places, updates, reduction="add")

    def per_channel(self, x, size):
        shape = self.terms[x].shape
        value = np.float32(size) * self.random(self.pick([], [shape[1], 1, 1][: len(shape) - 1]))
        value = value if len(shape) != 3 else value.flat[0]
        return self.known(self.constant(value, np.float32), value)

    def rescale(self, x):
        largest = self.terms[x].max()
        sizes = [size for size in (1, 1, 0.1, 30, 1e-9, 1e9) if 1e-24 < size * largest < 1e31]
        return self.linear("Mul", x, self.per_channel(x, self.pick(*sizes))) if sizes else x

    def shift(self, x):
        return self.linear("Add", x, self.per_channel(x, np.median(self.terms[x])))

    def rectify(self, x):
        return self.linear("Relu", x)
