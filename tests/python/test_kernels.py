"""Every kernel generator against the interpreter, on seeded problems of awkward sizes."""

import os

import numpy as np
import pytest
from block_problems import BLOCK_PROBLEMS
from cpus import BASELINE, MIDDLING
from graphs import BFLOAT16, Graph, assert_close, is_float, onnx_type, root_mean_square
from image_problems import IMAGE_PROBLEMS
from integer_problems import INTEGER_PROBLEMS

import glassine

# Empty, single, prime, and either side of the tiles' heights and of 4, 8, 16 and 64 lanes.
SIZES = (0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 31, 32, 33, 63, 64, 65, 97)
SMALL = (1, 1, 2, 3, 5)
SEEDS = range(int(os.environ.get("GLASSINE_TEST_SEEDS", "24")))
TOLERANCES = {np.dtype(np.float64): 1e-12, np.dtype(np.float16): 4e-3, BFLOAT16: 3e-2}
FLOATS = (np.float32,) * 5 + (np.float64, np.float16, BFLOAT16)
PRODUCTS = ("MatMul", "Conv", "Gemm", "MatMulNBits")
NUMBERS = (*FLOATS, np.int32, np.int64)


def broadcastable(g, shape):
    return [g.pick(n, n, 1) for n in shape[g.rng.integers(len(shape) + 1) :]]


def stored_anyhow(g, shape, dtype):
    """An input, perhaps read through a transpose or a strided slice."""
    kind = g.pick("plain", "plain", "transposed", "sliced") if shape else "plain"
    if kind == "transposed":
        order = g.rng.permutation(len(shape))
        x = g.input([shape[axis] for axis in order], dtype)
        return g.op("Transpose", x, perm=np.argsort(order).tolist())
    if kind == "sliced":
        axis = int(g.rng.integers(len(shape)))
        x = g.input([n * 2 if i == axis else n for i, n in enumerate(shape)], dtype, [axis])
        start, end, step = g.pick((1, 2**62, 2), (-1, -(2**62), -2))
        return g.op("Slice", x, *(g.integers([v]) for v in (start, end, axis, step)))
    return g.input(shape, dtype)


def epilogue(g, y, shape, dtype):
    """Elementwise ops after `y`. Returns the outputs, which may include a value on the way."""
    values = [y]
    for _ in range(g.pick(0, 1, 2, 3)):
        op = g.pick("Add", "Add", "Mul", "Max", "Tanh" if is_float(dtype) else "Abs")
        others = [] if op in ("Tanh", "Abs") else [g.operand(broadcastable(g, shape), dtype)]
        if op == "Tanh":
            # Keeps the slope low, or rounding in a long sum would exceed the result's own scale.
            values.append(g.op("Mul", values[-1], g.constant(0.0625, dtype)))
        values.append(g.op(op, values[-1], *others))
    return [values[-1], *g.pick([], [], [y])]


def matmul(g):
    dtype = g.pick(*NUMBERS)
    m, k, n = (g.pick(*SIZES) for _ in range(3))
    batch = [g.pick(*SMALL) for _ in range(g.pick(0, 0, 1, 2))]
    left = [g.pick(b, b, 1) for b in batch]
    right = g.pick([], broadcastable(g, batch))
    a = stored_anyhow(g, [*left, m, k], dtype)
    b = g.pick(g.operand, lambda *args: stored_anyhow(g, *args))([*right, k, n], dtype)
    return epilogue(g, g.op("MatMul", a, b), [*np.broadcast_shapes(left, right), m, n], dtype)


def large_matmul(g):
    """Weights that leave the cache, in several blocks of rows."""
    m, k, n = g.pick(1, 49, 131, 400), g.pick(257, 1024), g.pick(130, 256)
    return epilogue(g, g.op("MatMul", g.input([m, k]), g.operand([k, n])), [m, n], np.float32)


def window(g, dilate=True):
    """The attributes of a sliding window, and the spatial sizes of an input and its result."""
    rank = g.pick(1, 2, 2, 2, 3)
    size = [g.pick(1, 2, 3, 3, 5, 9 if rank == 1 else 3) for _ in range(rank)]
    strides = [g.pick(1, 1, 2, 3) for _ in range(rank)]
    dilations = [g.pick(1, 1, 2) if dilate else 1 for _ in range(rank)]
    pads = [min(g.pick(0, 1, 2), n - 1) for n in size * 2] if g.pick(0, 1, 1) else [0] * 2 * rank
    spans = [(n - 1) * d + 1 for n, d in zip(size, dilations, strict=True)]
    extents = [span + g.pick(0, 1, 4, 6, 12 if rank < 3 else 2) for span in spans]
    result = [(extents[i] + sum(pads[i::rank]) - spans[i]) // strides[i] + 1 for i in range(rank)]
    attributes = {"kernel_shape": size, "strides": strides, "dilations": dilations, "pads": pads}
    return attributes, extents, result


def convolve(g, groups, depth, columns):
    dtype = g.pick(*FLOATS)
    attributes, extents, result = window(g)
    batch, channels = g.pick(0, 1, 1, 1, 2, 3), groups * columns
    x = g.input([batch, groups * depth, *extents], dtype, fixed=g.pick([1], []))
    w = g.operand([channels, depth, *attributes["kernel_shape"]], dtype, fixed=range(5))
    bias = g.pick([], [g.operand([channels], dtype, fixed=[0])])
    y = g.op("Conv", x, w, *bias, group=groups, **attributes)
    return epilogue(g, y, [batch, channels, *result], dtype)


def conv(g):
    return convolve(g, g.pick(1, 1, 1, 2, 3), g.pick(1, 3, 8, 9, 17), g.pick(*SIZES[1:]))


def depthwise(g):
    return convolve(g, g.pick(*SIZES[3:]), 1, 1)


def winograd(g):
    """Enough channels and pixels for it to pay, with constant weights."""
    depth, columns = g.pick(32, 33, 47, 64, 130), g.pick(32, 40, 49, 65)
    pads = g.pick([1] * 4, [1] * 4, [0] * 4, [g.pick(0, 1, 2, 5) for _ in range(4)])
    batch, extents = g.pick(0, 1, 1, 1, 2, 3), [g.pick(8, 9, 10, 14, 19, 33) for _ in range(2)]
    x = g.input([batch, depth, *extents], fixed=[1])
    w = g.constant(g.random([columns, depth, 3, 3]))
    y = g.op(
        "Conv",
        g.pick(x, g.op("Relu", x)),
        w,
        *g.pick([], [g.constant(g.random([columns]))]),
        pads=pads,
    )
    result = [extents[i] + sum(pads[i::2]) - 2 for i in range(2)]
    return epilogue(g, y, [batch, columns, *result], np.float32)


def attention(g):
    dtype = g.pick(np.float32, np.float32, np.float32, np.float64)
    queries, keys, depth, columns = (
        g.pick(*SIZES),
        g.pick(*SIZES, 131),
        g.pick(*SIZES),
        g.pick(*SIZES),
    )
    batch = [g.pick(*SMALL) for _ in range(g.pick(0, 1, 2, 2))]
    # Heads that share their keys and values.
    shared = [g.pick(n, n, 1) for n in batch]
    q = stored_anyhow(g, [*batch, queries, depth], dtype)
    k = stored_anyhow(g, [*shared, depth, keys], dtype)
    v = stored_anyhow(g, [*shared, keys, columns], dtype)
    shape = [*batch, queries, keys]
    scores = g.op("Mul", g.op("MatMul", q, k), g.constant(0.25, dtype))
    if g.pick(True, False):
        scores = g.op("Add", scores, g.operand(broadcastable(g, shape), dtype))
    if g.pick(True, False):
        # A query that sees no key gets NaN, unless the next step removes it.
        seen = g.input(broadcastable(g, shape), bool)
        scores = g.op("Where", g.pick(seen, g.op("Not", seen)), scores, g.constant(-np.inf, dtype))
    weights = g.op("Softmax", scores)
    if g.pick(True, False):
        weights = g.op("Where", g.op("IsNaN", weights), g.constant(0, dtype), weights)
    return epilogue(g, g.op("MatMul", weights, v), [*batch, queries, columns], dtype)


def grouped_attention(g):
    """Keys and values repeated as exporters write it."""
    batch, groups, repeats = g.pick(1, 2), g.pick(1, 2, 3), g.pick(2, 3)
    queries, keys, depth = g.pick(1, 7, 19, 37), g.pick(5, 33, 300, 531), g.pick(8, 12)

    def repeated():
        x = g.input([batch, groups, 1, keys, depth])
        x = g.op("Expand", x, g.integers([1, 1, repeats, 1, 1]))
        return g.op("Reshape", x, g.integers([batch, groups * repeats, keys, depth]))

    shape = [batch, groups * repeats, queries, keys]
    q = g.input([*shape[:3], depth])
    scores = g.op("MatMul", q, g.op("Transpose", repeated(), perm=[0, 1, 3, 2]))
    scores = g.op("Add", scores, g.op("Neg", g.operand(broadcastable(g, shape))))
    return [g.op("MatMul", g.op("Softmax", scores), repeated())]


def sliced_rows(g):
    """A layer of which one token is picked, or a few."""
    shape = [g.pick(*SMALL), g.pick(3, 7, 17), g.pick(8, 9, 33)]
    x = g.op("MatMul", g.input(shape), g.operand([shape[2]] * 2))
    y = g.op("Softmax", g.op("Add", x, g.operand(broadcastable(g, shape))), axis=g.pick(1, 2, 2))
    y = g.op("Add", y, x)
    if g.pick(True, False):
        return [g.op("Gather", y, g.integers(g.pick(0, -1, 2, [1], [[-2]])), axis=g.pick(1, 1, 2))]
    return [
        g.op("Slice", y, *(g.integers([v]) for v in (g.pick(1, -2), g.pick(3, -1), g.pick(0, 1))))
    ]


def pool(g):
    dtype = g.pick(*FLOATS)
    attributes, extents, _ = window(g)
    x = stored_anyhow(g, [g.pick(0, 1, 1, 2), g.pick(*SIZES[1:]), *extents], dtype)
    attributes["ceil_mode"] = g.pick(0, 1)
    if g.pick(True, False):
        return [g.op("MaxPool", x, **attributes)]
    return [g.op("AveragePool", x, count_include_pad=g.pick(0, 1), **attributes)]


def any_shape(g):
    shape = [g.pick(*SIZES), *(g.pick(*SMALL, 17) for _ in range(g.pick(0, 1, 2, 3)))]
    return [int(n) for n in g.rng.permutation(shape)]


def row_input(g, dtype):
    """An input for a sweep over rows, perhaps through a prologue, and its shape."""
    shape = g.pick(any_shape(g), any_shape(g), any_shape(g), [g.pick(*SMALL), 5003], [1201, 9])
    x = stored_anyhow(g, shape, dtype)
    if g.pick(True, False):
        x = g.op("Add", x, g.operand(broadcastable(g, shape), dtype))
    return x, shape


def reduction(g):
    dtype = g.pick(*NUMBERS)
    x, shape = row_input(g, dtype)
    axes = [axis for axis in range(len(shape)) if g.pick(True, False)] or [0]
    op = g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare")
    y = g.op(op, x, g.integers(axes))
    kept = [1 if axis in axes else n for axis, n in enumerate(shape)]
    return [*epilogue(g, y, kept, dtype), *g.pick([], [x])]


def softmax(g):
    dtype = g.pick(*FLOATS)
    x, shape = row_input(g, dtype)
    y = g.op(g.pick("Softmax", "LogSoftmax"), x, axis=int(g.rng.integers(len(shape))))
    return [*epilogue(g, y, shape, dtype), *g.pick([], [x])]


def norm(g):
    dtype = g.pick(*FLOATS)
    x, shape = row_input(g, dtype)
    axis = int(g.rng.integers(len(shape)))
    g.opset = 23
    op = g.pick("LayerNormalization", "RMSNormalization")
    y = g.op(op, x, g.operand(shape[axis:], dtype), axis=axis, epsilon=0.01)
    return [*epilogue(g, y, shape, dtype), *g.pick([], [x])]


def elementwise(g):
    dtype = g.pick(*NUMBERS, np.int8, np.uint16)
    shape = g.pick(any_shape(g), any_shape(g), [], [g.pick(*SMALL), 70001])
    a, b = stored_anyhow(g, shape, dtype), stored_anyhow(g, broadcastable(g, shape), dtype)
    y = g.op("Where", g.op("Less", a, b), g.op("Sub", b, a), g.op("Mul", a, a))
    return [*epilogue(g, y, shape, dtype), g.op("Cast", a, to=onnx_type(g.pick(*NUMBERS, bool)))]


def gather(g):
    dtype = g.pick(*NUMBERS, np.uint8, bool)
    shape = [max(n, 1) for n in any_shape(g)]
    axis = int(g.rng.integers(len(shape)))
    op = g.pick("Gather", "GatherElements")
    wanted = [g.pick(*SIZES[:16]) for _ in range(g.pick(0, 1, 2))]
    if op == "GatherElements":
        wanted = [g.pick(*SIZES[:16]) if i == axis else n for i, n in enumerate(shape)]
    indices = np.asarray(g.rng.integers(-shape[axis], shape[axis], wanted))
    fed = g.feed(indices.astype(g.pick(np.int32, np.int64)))
    return [g.op(op, stored_anyhow(g, shape, dtype), fed, axis=axis)]


def copies(g):
    dtype = g.pick(*NUMBERS, np.uint8, bool)
    shape = any_shape(g)
    x = stored_anyhow(g, shape, dtype)
    axis = int(g.rng.integers(len(shape)))
    other = g.operand([g.pick(*SIZES) if i == axis else n for i, n in enumerate(shape)], dtype)
    pads = [g.pick(0, 0, 1, 9) for _ in shape * 2]
    pads[axis] = -min(shape[axis], g.pick(0, 1))
    return [
        g.op("Concat", x, other, x, axis=axis),
        g.op("Pad", x, g.integers(pads), g.operand([], dtype)),
        g.op("Flatten", x, axis=axis),
        g.op("Expand", x, g.integers([3] + [1] * len(shape))),
        g.op("Tile", x, g.integers([g.pick(1, 2) for _ in shape])),
    ]


PROBLEMS = (
    *(matmul, large_matmul, conv, winograd, depthwise, pool),
    *(attention, grouped_attention, sliced_rows),
    *(reduction, softmax, norm, elementwise, gather, copies),
    *IMAGE_PROBLEMS,
    *INTEGER_PROBLEMS,
    *BLOCK_PROBLEMS,
)


def assert_as_interpreted(g, outputs, *runs):
    """A product's rounding stays with it through an epilogue that makes some elements small."""
    products = [node.output[0] for node in g.nodes if node.op_type in PRODUCTS]
    expected = g.reference(*outputs, *products[-1:])
    product = root_mean_square(expected.pop()) if products else None
    for results in runs:
        for actual, wanted in zip(results, expected, strict=True):
            largest = np.abs(wanted.astype(np.float64)[np.isfinite(wanted)]).max(initial=0)
            terms = product and min(max(product, root_mean_square(wanted)), largest)
            assert_close(actual, wanted, TOLERANCES.get(wanted.dtype, 2e-5), terms)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_kernel_matches_interpreter(problem, seed):
    g = Graph(seed, symbolic=seed % 2 == 1)
    outputs = problem(g)
    other = ({"opt_level": 0}, {"cpu": BASELINE}, {"cpu": MIDDLING})[seed // 2 % 3]
    assert_as_interpreted(g, outputs, g.run(*outputs), g.run(*outputs, **other))


@pytest.mark.parametrize("options", [{}, {"disable_rewrite": "vectorize"}], ids=str)
@pytest.mark.parametrize(("queries", "depth"), [(3, 1), (3, 8), (19, 1)])
def test_plain_attention(queries, depth, options):
    g = Graph()
    scores = g.op("MatMul", g.input([queries, depth]), g.input([depth, 5]))
    y = g.op("MatMul", g.op("Softmax", scores), g.input([5, 4]))
    assert_close(g.run(y, **options)[0], g.reference(y)[0], 2e-5)


def test_attention_does_not_write_over_its_mask():
    """Its last panel reads rows of the mask that belong to another task."""
    g = Graph()
    mask = g.op("Softmax", g.input([35, 16]))
    scores = g.op("Add", g.op("MatMul", g.input([35, 8]), g.input([8, 16])), mask)
    y = g.op("MatMul", g.op("Softmax", scores), g.input([16, 16]))
    z = g.op("MatMul", y, g.input([16, 4]))
    buffers = glassine.inspect(g.model(z), disable_rewrite="skip-keys").memory.buffers
    assert len(buffers) == 2
    assert_close(g.run(z)[0], g.reference(z)[0], 2e-5)


@pytest.mark.parametrize("problem", (large_matmul, conv, winograd, attention, reduction, softmax))
def test_threads_do_not_change_a_bit(problem):
    for seed in range(4):
        g = Graph(seed)
        outputs = problem(g)
        for one, many in zip(g.run(*outputs, threads=1), g.run(*outputs, threads=3), strict=True):
            assert one.tobytes() == many.tobytes()


@pytest.mark.parametrize("options", [{"opt_level": 0}, {"threads": 1}, {"threads": 3}], ids=str)
class TestFaults:
    def test_the_lowest_failing_element_is_named(self, options):
        g = Graph()
        divisor = np.ones((300, 301), np.int32)
        divisor[[17, 17, 299], [300, 299, 5]] = 0
        y = g.op("Div", g.input(divisor.shape, np.int32), g.feed(divisor))
        with pytest.raises(glassine.RunError, match=r"n_t0.*division by zero.*\[17, 299\]"):
            g.run(y, **options)

    def test_lanes_past_the_end_do_not_fail(self, options):
        g = Graph(symbolic=True)
        x = g.feed(np.arange(1, 14, dtype=np.int32))
        np.testing.assert_array_equal(g.run(g.op("Div", x, x), **options)[0], np.ones(13))

    @pytest.mark.parametrize("index", [5, -6, 2**40])
    @pytest.mark.parametrize("op", ["Gather", "GatherElements"])
    def test_an_index_out_of_range_is_named(self, options, op, index):
        g = Graph()
        indices = np.zeros((2, 19), np.int64)
        indices[1, 11] = index
        y = g.op(op, g.input([5, 19]), g.feed(indices))
        with pytest.raises(glassine.RunError, match=rf"(?s)n_t0.*{index}.*out of range"):
            g.run(y, **options)
