"""ONNX's quantised ops, and weights that stay small until a kernel reads them."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, assert_close, onnx_type
from onnx.reference import ReferenceEvaluator
from peer import any_of, assert_matches_peer, microsoft, scales

import glassine

TYPES = [
    *(np.int8, np.uint8, np.int16, np.uint16),
    *(ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2),
    *(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2),
    *(ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn),
]
GRANULARITIES = {
    "tensor": ((), {}),
    "axis": ((7,), {"axis": -2}),
    "ragged blocks": ((3, 7, 5), {"axis": 2, "block_size": 4}),
    "outer blocks": ((3, 4, 19), {"axis": 1, "block_size": 2}),
}


def assert_matches_reference(g, *outputs):
    expected = ReferenceEvaluator(g.model(*outputs)).run(None, g.feeds)
    for results in (g.reference(*outputs), g.run(*outputs)):
        for actual, wanted in zip(results, expected, strict=True):
            assert actual.dtype == wanted.dtype
            np.testing.assert_array_equal(actual.astype(np.float32), wanted.astype(np.float32))


@pytest.mark.parametrize("granularity", GRANULARITIES)
def test_there_and_back_in_every_type(granularity):
    shape, attributes = GRANULARITIES[granularity]
    g, outputs = Graph(symbolic=True, opset=25), []
    x = g.feed(g.random([3, 7, 19]) * np.float32(10) ** g.rng.integers(-2, 4, 19).astype("f"))
    scale = g.feed(scales(g, shape))
    for dtype in TYPES:
        zeros = g.rng.integers(0, 2 if "int" in np.dtype(dtype).name else 1, shape)
        zero = g.constant(np.asarray(zeros, np.float32).astype(dtype))
        q = g.op("QuantizeLinear", x, scale, zero, **attributes)
        outputs += [q, g.op("DequantizeLinear", q, scale, zero, **attributes)]
    assert_matches_reference(g, *outputs)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_nan_becomes_the_lowest_integer_as_in_onnx_runtime(dtype):
    g = Graph()
    x, scale = g.feed(np.float32([np.nan, -np.inf, 1])), g.constant(np.inf, np.float32)
    y = g.op("QuantizeLinear", x, scale, g.constant(3, dtype))
    for [result] in (g.reference(y), g.run(y)):
        assert result.tolist() == [np.iinfo(dtype).min] * 2 + [3]


def test_scales_that_are_powers_of_two():
    g = Graph(opset=25)
    values, powers = np.float32([[1, -3, 0.5, 6]]), np.float32([[0.25, 8]])
    scale, spread = g.feed(powers.astype(ml_dtypes.float8_e8m0fnu)), powers.repeat(2, 1)
    to_float4 = {"block_size": 2, "output_dtype": onnx_type(ml_dtypes.float4_e2m1fn)}
    q = g.op("QuantizeLinear", g.feed(values * spread), scale, **to_float4)
    y = g.op("DequantizeLinear", q, scale, block_size=2, output_dtype=onnx_type(np.float32))
    np.testing.assert_array_equal(g.run(y)[0], values * spread)


@pytest.mark.parametrize(
    ("a", "a_zero", "b", "b_zero"),
    [
        ((5, 1100), (5,), (1100, 37), (37,)),
        ((2, 5, 9), (2, 5, 1), (2, 9, 4), (2, 1, 4)),
        ((9,), (), (3, 9, 4), (4,)),
        ((5, 9), (5,), (9,), (1,)),
        ((0, 9), (), (9, 4), (4,)),
        ((5, 0), (), (0, 4), (4,)),
    ],
)
def test_integer_products_are_exact(a, a_zero, b, b_zero):
    """The first has sums above 2^24, which float32 would round."""
    g = Graph(symbolic=True)
    x, w = any_of(g, np.uint8, a) | 0xC0, any_of(g, np.int8, b) & 0x3F | 0x40
    x_zero, w_zero = any_of(g, np.uint8, a_zero) & 7, any_of(g, np.int8, b_zero) & 7 | -128
    y = g.op("MatMulInteger", g.feed(x), g.constant(w), g.feed(x_zero), g.constant(w_zero))
    rows = x_zero[:, None] if x_zero.ndim == 1 else x_zero
    expected = (x.astype(np.int32) - rows) @ (w.astype(np.int32) - w_zero)
    for [actual] in (g.reference(y), g.run(y)):
        assert_close(actual, expected, 0)


def test_qlinear_matmul_by_row_and_column():
    g = Graph(symbolic=True)
    x, w = any_of(g, np.int8, (2, 5, 33)), any_of(g, np.uint8, (33, 21))
    x_scale, w_scale = scales(g, (2, 5, 1)), scales(g, 21)
    x_zero, w_zero = any_of(g, np.int8, (2, 5, 1)), any_of(g, np.uint8, 21)
    constants = map(g.constant, (w, w_scale, w_zero, np.float32(0.5), np.int8(3)))
    y = g.op("QLinearMatMul", *map(g.feed, (x, x_scale, x_zero)), *constants)
    sums = (x.astype(np.int32) - x_zero) @ (w.astype(np.int32) - w_zero)
    steps = np.rint(sums.astype(np.float32) * (x_scale * w_scale / np.float32(0.5)))
    assert_close(g.run(y)[0], np.clip(steps + 3, -128, 127).astype(np.int8), 0)


@pytest.mark.parametrize(
    ("channels", "weights", "attributes"),
    [
        (3, (20, 3, 3, 3), {"pads": [1, 2, 0, 1], "strides": [2, 1]}),
        (40, (70, 20, 3, 2), {"group": 2, "dilations": [1, 2], "pads": [1, 1, 1, 1]}),
        (19, (19, 1, 3, 3), {"group": 19, "auto_pad": "SAME_UPPER"}),
    ],
)
def test_convolutions(channels, weights, attributes):
    g = Graph(symbolic=True)
    x, x_zero = g.feed(any_of(g, np.uint8, (2, channels, 7, 9))), g.constant(np.uint8(101))
    w, per_channel = g.constant(any_of(g, np.uint8, weights)), weights[0]
    w_zeros = g.constant(any_of(g, np.uint8, per_channel))
    assert_matches_reference(g, g.op("ConvInteger", x, w, x_zero, w_zeros, **attributes))
    # ONNX Runtime has no zero point for each channel, and would run that node too.
    g.nodes.clear()
    y = g.op(
        "QLinearConv",
        *(x, g.constant(scales(g)), x_zero),
        *(w, g.constant(scales(g, per_channel)), g.constant(np.full(per_channel, 120, np.uint8))),
        *(g.constant(np.float32(0.4)), g.constant(np.uint8(128))),
        g.constant(g.random([per_channel], np.int32) * 500),
        **attributes,
    )
    assert_matches_peer(g, y, steps=1)


def test_a_parameter_of_the_wrong_length_is_named():
    g = Graph()
    x, w = g.input([2, 4], np.uint8), g.input([4, 3], np.uint8)
    y = g.op("MatMulInteger", x, w, "", g.input([4], np.uint8))
    with pytest.raises(glassine.ModelError, match="the second zero point needs one element, or"):
        g.run(y)


# Each of these returns a result, and the bytes that its weights take in their small form.

# The last panel is ragged, but nearly full at any vector width, so its padding weighs little.
DEPTH, COLUMNS = 192, 245


def dequantized(g, shape, parameters=(), dtype=np.int8, **attributes):
    values, zero = (g.rng.integers(-8, 8, each).astype(dtype) for each in (shape, parameters))
    inputs = map(g.constant, (values, scales(g, parameters), np.asarray(zero)))
    return g.op("DequantizeLinear", *inputs, **attributes)


def by_column(g):
    w = dequantized(g, (DEPTH, COLUMNS), (COLUMNS,))
    return g.op("MatMul", g.input([2, 7, DEPTH]), w), DEPTH * COLUMNS


def transposed(g):
    w = dequantized(g, (COLUMNS, DEPTH), (COLUMNS,), axis=0)
    return g.op("Gemm", g.input([7, DEPTH]), w, transB=1), DEPTH * COLUMNS


def blocks_along_the_sum(g):
    w = dequantized(g, (DEPTH, COLUMNS), (4, COLUMNS), ml_dtypes.int4, axis=0, block_size=50)
    return g.op("MatMul", g.input([7, DEPTH]), w), DEPTH * COLUMNS // 2


def two_bits(g):
    values = g.constant(g.rng.integers(0, 4, (COLUMNS, 2 * DEPTH)).astype(ml_dtypes.uint2))
    w = g.op("DequantizeLinear", values, g.constant(scales(g, COLUMNS)), axis=0)
    return g.op("Gemm", g.input([7, 2 * DEPTH]), w, transB=1), DEPTH * COLUMNS // 2


def blocks_along_the_columns(g):
    w = dequantized(g, (DEPTH, COLUMNS), (DEPTH, 4), axis=1, block_size=64)
    return g.op("MatMul", g.input([7, DEPTH]), w), DEPTH * COLUMNS


def reshaped(g):
    w = g.op("Reshape", dequantized(g, (7, 35, DEPTH)), g.integers([COLUMNS, DEPTH]))
    return g.op("MatMul", g.input([7, DEPTH]), g.op("Transpose", w)), DEPTH * COLUMNS


def batched(g):
    w = dequantized(g, (3, 64, COLUMNS), (3,), axis=0)
    return g.op("MatMul", g.input([3, 7, 64]), w), DEPTH * COLUMNS


def shared(g):
    w = dequantized(g, (DEPTH, DEPTH))
    return g.op("MatMul", g.op("MatMul", g.input([7, DEPTH]), w), w), DEPTH * DEPTH


def convolution(g):
    w = dequantized(g, (70, 60, 3, 3), (70,), axis=0)
    return g.op("Conv", g.input([1, 120, 4, 5]), w, group=2, pads=[1] * 4), 70 * 60 * 9


def depthwise(g):
    w = dequantized(g, (803, 1, 7, 7), (803,), axis=0)
    return g.op("Conv", g.input([1, 803, 2, 2]), w, group=803, pads=[3] * 4), 803 * 49


def integers(g):
    w, zero = any_of(g, np.int8, (DEPTH, COLUMNS)), any_of(g, np.int8, COLUMNS)
    x = g.input([7, DEPTH], np.uint8)
    return g.op("MatMulInteger", x, g.constant(w), "", g.constant(zero)), w.nbytes


def half_gemm(g):
    w = g.random([COLUMNS, DEPTH], np.float16)
    return g.op("Gemm", g.input([7, DEPTH], np.float16), g.constant(w), transB=1), w.nbytes


def half_convolution(g):
    w = g.random([125, 60, 3, 3], ml_dtypes.bfloat16)
    return g.op("Conv", g.input([1, 60, 4, 5], ml_dtypes.bfloat16), g.constant(w)), w.nbytes


def four_bits(g):
    w, zeros = any_of(g, np.uint8, (COLUMNS, 4, 64)), any_of(g, np.uint8, (COLUMNS, 2))
    inputs = map(g.constant, (w, scales(g, (COLUMNS, 4)), zeros))
    [y] = microsoft(g, "MatMulNBits", g.input([7, 500]), *inputs, K=500, N=COLUMNS, block_size=128)
    return y, w.nbytes


def four_bit_codes(g):
    w = any_of(g, np.uint8, COLUMNS * 256)
    inputs = g.input([7, 512]), g.constant(w), g.constant(scales(g, COLUMNS * 8))
    [y] = microsoft(g, "MatMulBnb4", *inputs, K=512, N=COLUMNS, block_size=64, quant_type=1)
    return y, w.nbytes


def embedding(g):
    w = dequantized(g, (4000, 100), (4000,), axis=0)
    return g.op("Gather", w, g.input([2, 7], np.int64)), 4000 * 100


@pytest.mark.parametrize(
    "build",
    [
        *(by_column, transposed, blocks_along_the_sum, blocks_along_the_columns, reshaped, batched),
        *(shared, convolution, depthwise, integers, half_gemm, half_convolution, four_bits),
        *(two_bits, four_bit_codes, embedding),
    ],
)
def test_no_wide_copy_of_the_weights_is_stored(build):
    g = Graph(opset=25)
    y, small = build(g)
    [expected] = g.reference(y)
    assert_close(g.run(y)[0], expected, 1e-2 if expected.itemsize == 2 else 1e-5)
    memory = glassine.inspect(g.model(y)).memory
    assert small <= memory.weights_bytes < 1.3 * small
    assert memory.arena_bytes < small


@pytest.mark.parametrize("disabled", ["vectorize", "fuse-decoding", "fold-constant", "decode-last"])
def test_decoding_does_not_depend_on_other_rewrites(disabled):
    g = Graph()
    outputs = [build(g)[0] for build in (four_bits, reshaped, depthwise, blocks_along_the_sum)]
    results = g.run(*outputs, disable_rewrite=[disabled])
    for actual, expected in zip(results, g.reference(*outputs), strict=True):
        assert_close(actual, expected, 1e-5)


@pytest.mark.parametrize("is_output", [False, True])
def test_dequantised_weights_can_be_looked_at(is_output):
    g = Graph()
    y, _ = transposed(g)
    w = g.nodes[0].output[0]
    session = glassine.InferenceSession(g.model(y, w) if is_output else g.model(y), cache=False)
    for actual, expected in zip(session.run([y, w], g.feeds), g.reference(y, w), strict=True):
        assert_close(actual, expected, 1e-5)


def test_a_bad_index_into_a_quantised_embedding_names_the_gather():
    g = Graph()
    y, _ = embedding(g)
    g.feeds["x0"][1, 2] = 4000
    with pytest.raises(glassine.RunError, match=r"\(Gather\).*4000"):
        g.run(y)
