"""Grows random valid graphs, in which values are shared, viewed and broadcast at will."""

import numpy as np
from graphs import Graph, onnx_type
from onnx import helper

SIZES = (1, 2, 3, 4, 5, 8, 9, 17)


class RandomGraph(Graph):
    """Inputs are small integers. Only values that are exact in any order of summing are compared,
    rounded or used as indices, so that engines differ by rounding alone."""

    def __init__(self, seed, steps):
        super().__init__(seed, symbolic=seed % 2 == 1)
        self.dtype = self.pick(np.float32, np.float32, np.float32, np.float64)
        self.values, self.inexact = {}, set()
        shape = [self.pick(*SIZES) for _ in range(self.pick(1, 2, 3, 3, 4, 4, 4))]
        if self.chance(0.1):
            shape[self.below(len(shape))] = 0
        first = self.input(shape, self.dtype)
        self.values[first] = self.feeds[first]
        kinds = [self.unary, self.binary, self.binary, self.binary, self.choose, self.curve]
        kinds += [self.transpose, self.reshape, self.slice, self.expand, self.concat, self.pad]
        kinds += [self.gather, self.reduce, self.normalize, self.matmul, self.window, self.window]
        kinds += [self.divide, self.prefix, self.accumulate, self.scatter, self.select, self.tile]
        kinds += [self.branch, self.loop, self.sequence]
        for _ in range(steps):
            x = self.pick(*list(self.values)[-self.pick(1, 1, 3, 99) :])
            if name := self.pick(*kinds)(x, list(self.values[x].shape)):
                self.keep(name)
        names = list(self.values)
        self.outputs = [n for n in names[:-1] if self.chance(0.2)] + names[-1:]

    def chance(self, probability):
        return self.rng.random() < probability

    def below(self, limit):
        return int(self.rng.integers(limit))

    def random(self, shape, dtype=np.float32):
        return np.asarray(self.rng.integers(-3, 4, shape)).astype(dtype)

    def op(self, op_type, *inputs, exact=True, **attributes):
        name = super().op(op_type, *inputs, **attributes)
        if not exact or self.inexact.intersection(inputs):
            self.inexact.add(name)
        return name

    def keep(self, name):
        [value] = self.reference(name)
        if value.size < 20000 and value.ndim <= 5 and (np.abs(value) < 200).all():
            self.values[name] = value

    def fresh(self, shape):
        """An input, a constant or an earlier value of this shape."""
        earlier = [name for name, value in self.values.items() if list(value.shape) == shape]
        return (
            self.pick(*earlier) if earlier and self.chance(0.6) else self.operand(shape, self.dtype)
        )

    def partner(self, shape):
        """Something that broadcasts with `shape`."""
        if self.chance(0.5):
            return self.fresh(shape)
        if self.chance(0.2):
            return self.constant(self.pick(0, 1, 2), self.dtype)
        kept = shape[self.below(len(shape) + 1) :]
        other = self.fresh([self.pick(1, 3 if n == 1 else n) for n in kept])
        if self.symbolic and other == self.inputs[-1].name:
            for axis, dim in enumerate(self.inputs[-1].type.tensor_type.shape.dim):
                if self.chance(0.2):
                    dim.dim_param = f"{other}_{axis}"
        return other

    def cast(self, x, dtype):
        return self.op("Cast", x, to=onnx_type(dtype))

    def some_axes(self, shape):
        return [int(a) for a in self.rng.permutation(len(shape))[: 1 + self.below(len(shape))]]

    def unary(self, x, shape):
        return self.op(self.pick("Relu", "Neg", "Abs", "Identity"), x)

    def curve(self, x, shape):
        return self.op(self.pick("Tanh", "Sigmoid", "Gelu", "HardSwish"), x, exact=False)

    def binary(self, x, shape):
        operands = [x, self.partner(shape)][:: self.pick(1, -1)]
        return self.op(self.pick("Add", "Add", "Sub", "Mul", "Max"), *operands)

    def choose(self, x, shape):
        other = self.partner(shape)
        if self.inexact.intersection([x, other]):
            return None
        return self.op("Where", self.op("Less", x, other), self.op("Neg", other), x)

    def divide(self, x, shape):
        if x in self.inexact:
            return None
        dtype = self.pick(np.int32, np.int64)
        whole = self.cast(x, dtype)
        divisor = self.op("Add", self.op("Abs", whole), self.constant(1, dtype))
        quotient = self.op(self.pick("Div", "Mod"), self.constant(50, dtype), divisor)
        return self.cast(quotient, self.dtype)

    def transpose(self, x, shape):
        return shape and self.op("Transpose", x, perm=self.rng.permutation(len(shape)).tolist())

    def reshape(self, x, shape):
        axis = self.below(len(shape) + 1)
        if self.chance(0.2) or 0 in shape:
            return self.op("Unsqueeze", x, self.integers([axis]))
        if self.chance(0.3):
            return self.op("Flatten", x, axis=axis)
        rest = int(np.prod(shape[axis:]))
        factor = self.pick(*[n for n in range(1, 10) if rest % n == 0])
        tail = [factor, -1][:: self.pick(1, -1)]
        return self.op("Reshape", x, self.integers([0] * axis + tail))

    def slice(self, x, shape):
        if not shape:
            return None
        bounds = self.pick(
            (1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1), (0, 1, 1), (-2, 99, 1)
        )
        start, end, step = ([n] for n in bounds)
        return self.op(
            "Slice", x, *map(self.integers, (start, end, [self.below(len(shape))], step))
        )

    def prefix(self, x, shape):
        """A size that only the data tells."""
        if not shape or not self.chance(0.5):
            return None
        axis = self.below(len(shape))
        end = self.op("Abs", self.feed(np.array([-1 - self.below(shape[axis] + 1)])))
        return self.op("Slice", x, self.integers([0]), end, self.integers([axis]))

    def expand(self, x, shape):
        wanted = [2] * self.below(2) + [self.pick(1, 4) if n == 1 else 1 for n in shape]
        return self.op("Expand", x, self.integers(wanted))

    def concat(self, x, shape):
        if not shape:
            return None
        axis = self.pick(min(1, len(shape) - 1), self.below(len(shape)))
        parts = [x]
        for _ in range(self.pick(1, 1, 2)):
            length = self.pick(shape[axis], shape[axis], 0, 3)
            part = self.fresh([*shape[:axis], length, *shape[axis + 1 :]])
            part = self.pick(part, self.op("Relu", part))
            parts.insert(self.below(len(parts) + 1), part)
        return self.op("Concat", *parts, axis=axis)

    def pad(self, x, shape):
        if not shape or 0 in shape:
            return None
        amounts = [self.pick(0, 0, 0, 1, 2, -1 if n > 2 else 0) for n in shape * 2]
        return self.op("Pad", x, self.integers(amounts), mode=self.pick("constant", "edge"))

    def gather(self, x, shape):
        if not shape or 0 in shape:
            return None
        axis = self.below(len(shape))
        if self.chance(0.3):
            indices = self.rng.integers(-shape[axis], shape[axis], shape)
            return self.op("GatherElements", x, self.op("Neg", self.feed(-indices)), axis=axis)
        indices = np.asarray(self.rng.integers(-shape[axis], shape[axis], self.pick((), 3, (2, 2))))
        return self.op("Gather", x, self.pick(self.feed, self.constant)(indices), axis=axis)

    def reduce(self, x, shape):
        if not shape:
            return None
        axes, keep = self.some_axes(shape), self.pick(0, 1, 1)
        if x not in self.inexact and 0 not in shape and self.chance(0.2):
            return self.cast(self.op("ArgMax", x, axis=axes[0], keepdims=keep), self.dtype)
        kind = self.pick("ReduceSum", "ReduceMax", "ReduceMean")
        return self.op(kind, x, self.integers(axes), keepdims=keep, exact=kind != "ReduceMean")

    def normalize(self, x, shape):
        if not shape:
            return None
        axis = self.below(len(shape))
        if self.chance(0.5):
            return self.op(self.pick("Softmax", "LogSoftmax"), x, axis=axis, exact=False)
        axes = self.integers(self.some_axes(shape))
        if self.chance(0.7):
            x = self.op("Sub", x, self.op("ReduceMean", x, axes))
        variance = self.op("ReduceMean", self.op("Mul", x, x), axes)
        spread = self.op("Sqrt", self.op("Add", variance, self.constant(0.5, self.dtype)))
        return self.op("Div", x, spread, exact=False)

    def matmul(self, x, shape):
        if not shape:
            return None
        batch = [self.pick(1, n) for n in shape[:-2]] if self.chance(0.4) else []
        if len(shape) > 1 and self.chance(0.3):
            return self.op("MatMul", self.fresh([*batch, self.pick(*SIZES), shape[-2]]), x)
        return self.op("MatMul", x, self.fresh([*batch, shape[-1], self.pick(shape[-1], *SIZES)]))

    def window(self, x, shape):
        if len(shape) < 3 or 0 in shape[1:]:
            return None
        size = [self.pick(1, 3, min(2, n)) for n in shape[2:]]
        window = {
            "kernel_shape": size,
            "pads": [int(n == 3) for n in size * 2],
            "strides": [self.pick(1, 1, 2) for _ in size],
        }
        if self.chance(0.3):
            kind = self.pick("MaxPool", "AveragePool")
            return self.op(kind, x, exact=kind == "MaxPool", **window)
        groups = self.pick(1, *[n for n in (1, 2, 3, shape[1]) if shape[1] % n == 0])
        channels = self.pick(shape[1], groups * self.pick(1, 2, 9))
        weights = self.operand([channels, shape[1] // groups, *size], self.dtype, fixed=range(5))
        y = self.op("Conv", x, weights, group=groups, **window)
        if self.chance(0.5):
            scale = self.random([channels] + [1] * len(size), self.dtype)
            y = self.op("Mul", y, self.constant(scale))
        return y

    def accumulate(self, x, shape):
        if not shape:
            return None
        axis = self.integers(self.below(len(shape)))
        return self.op("CumSum", x, axis, exclusive=self.below(2), reverse=self.below(2))

    def scatter(self, x, shape):
        if not shape or 0 in shape:
            return None
        if self.chance(0.5):
            rows = self.rng.permutation(shape[0])[: 1 + self.below(shape[0]), None]
            updates = self.fresh([len(rows), *shape[1:]])
            return self.op("ScatterND", x, self.pick(self.feed, self.constant)(rows), updates)
        axis = self.below(len(shape))
        indices = self.feed(self.rng.integers(-shape[axis], shape[axis], shape))
        reduction = self.pick("add", "max", "min")
        return self.op(
            "ScatterElements", x, indices, self.fresh(shape), axis=axis, reduction=reduction
        )

    def select(self, x, shape):
        """Elements that the runtime's routines choose."""
        if not shape or 0 in shape or x in self.inexact:
            return None
        axis = self.below(len(shape))
        if self.chance(0.4):
            count = self.pick(self.feed, self.constant)(np.array([1 + self.below(shape[axis])]))
            values = self.op("TopK", x, count, axis=axis, largest=self.below(2))
            self.nodes[-1].output.append(f"{values}_indices")
            return self.pick(values, self.cast(f"{values}_indices", self.dtype))
        if self.chance(0.5):
            return self.op("Compress", x, self.feed(self.rng.random(shape[axis]) < 0.6), axis=axis)
        found = self.op("NonZero", self.cast(x, np.float32))
        return self.op("GatherND", x, self.op("Transpose", found))

    def tile(self, x, shape):
        return shape and self.op("Tile", x, self.integers([self.pick(1, 1, 2) for _ in shape]))

    def sequence(self, x, shape):
        if not shape or 0 in shape:
            return None
        axis = self.below(len(shape))
        parts = self.op("SplitToSequence", x, self.integers(self.pick(1, 2)), axis=axis)
        if self.chance(0.5):
            position = self.pick(self.feed, self.constant)(np.array(self.pick(0, -1)))
            return self.op("SequenceAt", parts, position)
        return self.op("ConcatFromSequence", self.op("SequenceInsert", parts, x), axis=axis)

    def subgraph(self, inputs, build):
        """Returns a graph of the nodes that `build` makes, and whether its results are exact."""
        start = len(self.nodes)
        outputs = [self.op("Identity", name) for name in build()]
        nodes = self.nodes[start:]
        # Each leaves a dead node in its place, so that later names stay distinct.
        self.nodes[start:] = [
            helper.make_node("Constant", [], [f"{node.output[0]}_unused"], value_int=0)
            for node in nodes
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(nodes, "inner", inputs, results), not self.inexact.intersection(
            outputs
        )

    def branch(self, x, shape):
        kinds = [self.unary, self.binary, self.concat, self.reduce, self.slice, self.matmul]
        (taken, first), (other, second) = (
            self.subgraph([], lambda: [self.pick(*kinds)(x, shape) or x]) for _ in range(2)
        )
        condition = self.feed(np.array(self.chance(0.5)))
        return self.op(
            "If", condition, then_branch=taken, else_branch=other, exact=first and second
        )

    def loop(self, x, shape):
        """Its carried value changes by an outer one, or else grows."""
        number, goes_on, carried = (f"{role}{len(self.nodes)}" for role in ("i", "go", "carried"))
        types = {number: np.int64, goes_on: bool, carried: self.dtype}
        inputs = [
            helper.make_tensor_value_info(name, onnx_type(dtype), None if name == carried else [])
            for name, dtype in types.items()
        ]

        def build():
            if shape and self.chance(0.3):
                after = self.op("Concat", carried, x, axis=self.below(len(shape)))
            else:
                after = self.op(self.pick("Add", "Sub", "Max"), carried, self.fresh(shape))
            return [goes_on, after, self.op("Mul", x, self.cast(number, self.dtype))]

        body, exact = self.subgraph(inputs, build)
        trips = self.pick(self.feed, self.constant)(np.array(1 + self.below(3)))
        last = self.op("Loop", trips, "", x, body=body, exact=exact)
        self.nodes[-1].output.append(f"{last}_stacked")
        return self.pick(
            last, self.op("Identity", f"{last}_stacked", exact=last not in self.inexact)
        )
