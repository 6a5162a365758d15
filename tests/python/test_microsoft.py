"""ONNX Runtime's own float and quantised ops, against ONNX Runtime. Attention has its own file."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, assert_close
from peer import any_of, assert_matches_peer, microsoft, scales

import glassine


def constants(g, *shapes):
    return [g.constant(g.random(shape)) for shape in shapes]


def test_matmul_integer16():
    g = Graph(symbolic=True)
    a, b = (g.feed(g.rng.integers(-3000, 3000, shape, "i2")) for shape in ([2, 5, 19], [19, 7]))
    assert_matches_peer(g, *microsoft(g, "MatMulInteger16", a, b))


def test_gelus():
    g = Graph(symbolic=True)
    x, [bias] = g.input([2, 3, 19]), constants(g, [19])
    outputs = microsoft(g, "Gelu", x) + microsoft(g, "BiasGelu", x, bias)
    outputs += microsoft(g, "FastGelu", x) + microsoft(g, "FastGelu", x, bias)
    outputs += microsoft(g, "QuickGelu", x) + microsoft(g, "QuickGelu", x, alpha=0.7)
    assert_matches_peer(g, *outputs)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 2e-3)])
def test_skip_normalizations(dtype, tolerance):
    g = Graph(symbolic=True)
    x, skip, shared = (g.input(shape, dtype) for shape in ([2, 3, 19], [2, 3, 19], [3, 19]))
    gamma, beta, bias = (g.constant(g.random([19], dtype)) for _ in range(3))
    outputs = microsoft(g, "SkipLayerNormalization", x, shared, gamma, epsilon=0.1)
    for op, rest in {"SkipLayer": [beta, bias], "SkipSimplifiedLayer": [bias]}.items():
        y = microsoft(g, f"{op}Normalization", x, skip, gamma, *rest, outputs=4, epsilon=1e-5)
        outputs += [y[0], y[3]]
    assert_matches_peer(g, *outputs, tolerance=tolerance)


def test_normalizations_in_the_default_domain():
    g = Graph(symbolic=True, opset=12)
    x, (scale, bias) = g.input([2, 3, 19]), constants(g, [3, 19], [3, 19])
    y = g.op("SimplifiedLayerNormalization", x, scale, axis=1, epsilon=0.1)
    g.nodes[-1].output.append("inverse")
    assert_matches_peer(g, y, "inverse", g.op("LayerNormalization", x, scale, bias, axis=1))


@pytest.mark.parametrize("form", ["least", "first segment", "full"])
def test_embed_layer_normalization(form):
    g = Graph(symbolic=True)
    ids, segments, positions = (g.feed(g.rng.integers(0, n, (2, 5), "i4")) for n in (11, 2, 8))
    mask = g.feed(np.int32([[1, 1, 1, 0, 0], [1] * 5]))
    words, places, kinds, gamma, beta = constants(g, [11, 12], [8, 12], [2, 12], [12], [12])
    inputs = [ids, None, words, places, form == "first segment" and kinds, gamma, beta]
    if form == "full":
        inputs = [ids, segments, words, places, kinds, gamma, beta, mask, positions]
    assert_matches_peer(g, *microsoft(g, "EmbedLayerNormalization", *inputs, outputs=3))


def test_layer_normalization_gives_the_type_of_its_scale():
    g = Graph(opset=13)
    x, scale = g.input([3, 19]), g.constant(g.random([19], np.float16))
    assert_matches_peer(g, g.op("LayerNormalization", x, scale, scale), tolerance=2e-3)


def test_the_experiments_that_onnx_dropped():
    g = Graph(symbolic=True, opset=9)
    x, both = g.input([2, 3, 7, 8]), {"alpha": 0.3, "beta": 1.5}
    outputs = [
        *(g.op(op, x, **both) for op in ("Affine", "ParametricSoftplus", "ScaledTanh")),
        g.op("Crop", x, border=[1, 2, 3, 0]),
        g.op("Crop", x, border=[1, 2, 0, 0], scale=[3, 4]),
        g.op("DynamicSlice", x, *map(g.integers, ([1], [-2], [3]))),
        g.op("ImageScaler", x, scale=0.5, bias=[1.0, 2.0, 3.0]),
        g.op("Scale", x, scale=3.0),
        g.op("ThresholdedRelu", x, alpha=0.5),
    ]
    assert_matches_peer(g, *outputs)


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_cdist(metric):
    g = Graph(symbolic=True)
    assert_matches_peer(
        g, *microsoft(g, "CDist", g.input([5, 19]), g.input([7, 19]), metric=metric)
    )


def test_fused_matmul():
    g, outputs = Graph(symbolic=True), []
    for a, b, attributes in [
        ([2, 4, 3], [4, 5], {"transA": 1, "alpha": 0.5}),
        ([4], [2, 5, 4], {"transA": 1, "transB": 1}),
        ([3, 2, 6, 4], [2, 6, 4, 5], {"transBatchA": 1}),
        ([4, 2, 3], [5, 2, 4], {"transBatchA": 1, "transA": 1, "transBatchB": 1, "transB": 1}),
    ]:
        outputs += microsoft(g, "FusedMatMul", g.input(a), g.input(b), **attributes)
    outputs += microsoft(g, "TransposeMatMul", g.input([4, 3]), g.input([4, 5]), transA=1)
    assert_matches_peer(g, *outputs)


def test_fused_activations():
    g, outputs = Graph(), []
    x, z = g.input([2, 3, 5, 5]), g.input([2, 4, 3, 3])
    rows, (w, bias, matrix) = g.input([3, 6]), constants(g, [4, 3, 3, 3], [4], [4, 6])
    for name, values in {
        "Relu": [],
        "HardSwish": [],
        "Clip": [-1.0, 2.0],
        "LeakyRelu": [0.2],
    }.items():
        given = {"activation_params": values} if values else {}
        outputs += microsoft(g, "FusedConv", x, w, bias, z, activation=name, **given)
    for name, values in {
        "Tanh": {},
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "ScaledTanh": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "ParametricSoftplus": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "Elu": {"activation_alpha": 0.3},
        "Selu": {"activation_alpha": 0.3, "activation_gamma": 1.5},
        "ThresholdedRelu": {"activation_alpha": 0.3},
    }.items():
        outputs += microsoft(
            g, "FusedGemm", rows, matrix, bias, transB=1, activation=name, **values
        )
    assert_matches_peer(g, *outputs)


@pytest.mark.parametrize(
    ("bits", "depth", "zeros", "is_shuffled"),
    [
        (4, 96, None, False),
        (4, 75, "packed", False),
        (4, 96, "float", False),
        # With a 'g_idx', ONNX Runtime ignores packed zero points.
        (4, 96, None, True),
        (8, 75, "packed", False),
        (2, 96, "packed", False),
        (2, 96, None, False),
    ],
)
def test_matmul_nbits(bits, depth, zeros, is_shuffled):
    g, columns = Graph(symbolic=True), 301
    zero_points = {
        "packed": any_of(g, np.uint8, columns * -(-3 * bits // 8)),
        "float": g.random([columns, 3]) + 8,
    }
    inputs = [
        g.input([2, 5, depth]),
        g.constant(any_of(g, np.uint8, (columns, 3, 4 * bits))),
        g.constant(scales(g, columns * 3)),
        zeros and g.constant(zero_points[zeros]),
        is_shuffled and g.constant(g.rng.permutation(depth) // 32, np.int32),
        *constants(g, [columns]),
    ]
    y = microsoft(g, "MatMulNBits", *inputs, K=depth, N=columns, bits=bits, block_size=32)
    assert_matches_peer(g, *y)


def test_matmul_nbits_without_weights_gives_its_bias():
    g = Graph(symbolic=True)
    weights = g.feed(np.zeros((3, 0, 8), np.uint8)), g.feed(np.zeros((3, 0), np.float32))
    inputs = g.input([2, 32]), *weights, None, None, *constants(g, [3])
    assert_matches_peer(g, *microsoft(g, "MatMulNBits", *inputs, K=32, N=3, block_size=16))


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("depth", "columns"), [(64, 40), (7, 45)])
def test_matmul_bnb4(kind, depth, columns):
    g, count = Graph(symbolic=True), depth * columns
    weights = (
        g.constant(any_of(g, np.uint8, -(-count // 2))),
        g.constant(scales(g, -(-count // 32))),
    )
    attributes = {"K": depth, "N": columns, "block_size": 32, "quant_type": kind}
    outputs = microsoft(g, "MatMulBnb4", g.input([2, 3, depth]), *weights, **attributes)
    assert_matches_peer(g, *outputs)


def test_gather_block_quantized():
    g, outputs = Graph(symbolic=True), []
    indices = g.feed(np.array([[3, -1, 0, 40], [17, 19, -20, -41]]))
    for data, blocks, zeros, attributes in [
        (any_of(g, np.uint8, (20, 24)), (20, 3), any_of(g, np.uint8, (20, 2)), {}),
        (any_of(g, np.uint8, (20, 32)), (20, 2), None, {"bits": 8}),
        (g.random([20, 40]).astype(ml_dtypes.float8_e4m3fn), (1, 3), None, {}),
        (g.random([20, 40]).astype(ml_dtypes.float4_e2m1fn), (20, 1), None, {"block_size": 0}),
        (g.random([20, 40], "i1").astype(ml_dtypes.int4), (20, 3), None, {}),
        (g.random([3, 40], "u1").astype(ml_dtypes.uint4), (3, 3), np.eye(3), {"gather_axis": 1}),
    ]:
        zero = zeros is not None and g.constant(zeros.astype(data.dtype))
        inputs = g.constant(data), indices, g.constant(scales(g, blocks)), zero
        outputs += microsoft(g, "GatherBlockQuantized", *inputs, **{"block_size": 16} | attributes)
    assert_matches_peer(g, *outputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_ops(dtype):
    g = Graph(symbolic=True)

    def parameters(scale=0.02, zero=None):
        zero = any_of(g, dtype) // 2 if zero is None else dtype(zero)
        return g.constant(scales(g, around=scale)), g.constant(zero)

    x, y = ([g.feed(any_of(g, dtype, (2, 5, 6, 7))), *parameters()] for _ in range(2))
    condition, window = g.input([6, 7], bool), {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}
    unit = g.constant(np.float32(1 / 256)), g.constant(dtype(np.iinfo(dtype).min))
    outputs = [
        *microsoft(g, "QLinearAdd", *x, *y, *parameters(0.05)),
        *microsoft(g, "QLinearMul", *x, *y, *parameters(0.1)),
        *microsoft(g, "QLinearSigmoid", *x, *unit),
        *microsoft(g, "QLinearLeakyRelu", *x, *parameters(), alpha=0.3),
        *microsoft(g, "QLinearSoftmax", *x, *unit, axis=2, opset=13),
        *microsoft(g, "QLinearSoftmax", *x, *unit, axis=2, opset=11),
        *microsoft(g, "QLinearConcat", *parameters(), *x, *y, axis=-2),
        *microsoft(g, "QLinearWhere", condition, *x, *y, *parameters()),
        *microsoft(g, "QLinearAveragePool", *x, *parameters(), **window),
        *microsoft(g, "QLinearAveragePool", *x, *parameters(), channels_last=1, **window),
        *microsoft(g, "QLinearGlobalAveragePool", *x, *parameters(), channels_last=0),
        *microsoft(g, "QLinearGlobalAveragePool", *x, *parameters(), channels_last=1),
        *microsoft(g, "QuantizeLinear", *microsoft(g, "DequantizeLinear", *x), *parameters()),
    ]
    assert_matches_peer(g, *outputs, steps=1)


def test_quantized_products():
    g = Graph(symbolic=True)
    a, a_scale, a_zero = (
        g.feed(any_of(g, np.uint8, (9, 9))),
        *map(g.feed, (scales(g), any_of(g, "u1"))),
    )
    b, b_scale, b_zero = map(
        g.constant, (any_of(g, "u1", (9, 9)), scales(g, 9), any_of(g, "u1", 9))
    )
    gemm = a, a_scale, a_zero, b, b_scale, b_zero, g.constant(g.random([9], np.int32) * 300)
    result, [bias] = (g.constant(np.float32(0.3)), g.constant(np.uint8(99))), constants(g, [9])
    outputs = [
        *microsoft(g, "QGemm", *gemm, transA=1, alpha=0.5),
        *microsoft(g, "QGemm", *gemm, *result, transB=1),
        *microsoft(g, "MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, bias),
        *microsoft(g, "DynamicQuantizeMatMul", g.input([2, 4, 9]), b, b_scale, b_zero, bias),
        *microsoft(g, "DynamicQuantizeMatMul", g.input([4, 9]), b, b_scale, None, g.input([1, 9])),
    ]
    assert_matches_peer(g, *outputs, steps=1)


@pytest.mark.parametrize("shapes", [((4,), ()), ((), (4,)), ((4,), (4, 1)), ((), (2, 4, 1))])
def test_the_scales_of_an_integer_product_come_in_either_order(shapes):
    g = Graph(symbolic=True)
    a, b = g.feed(any_of(g, np.uint8, (2, 4, 9))), g.constant(any_of(g, np.uint8, (9, 4)))
    both = (g.constant(scales(g, shape)) for shape in shapes)
    assert_matches_peer(g, *microsoft(g, "MatMulIntegerToFloat", a, b, *both))


@pytest.mark.parametrize(
    ("direction", "lengths", "scale_shape"),
    [("forward", [3, 1], [1]), ("reverse", None, [1, 20]), ("bidirectional", [4, 4], [2])],
)
def test_dynamic_quantize_lstm(direction, lengths, scale_shape):
    g, count = Graph(symbolic=True), scale_shape[0]
    inputs = [
        g.input([6, 2, 7]),
        *(g.constant(any_of(g, np.uint8, (count, depth, 20))) for depth in (7, 5)),
        *constants(g, [count, 40]),
        lengths and g.feed(np.int32(lengths)),
        *constants(g, [count, 2, 5], [count, 2, 5], [count, 15]),
    ]
    for _ in "WR":
        zeros = np.full(scale_shape, 120, np.uint8)
        inputs += [g.constant(scales(g, scale_shape, around=0.004)), g.constant(zeros)]
    y = microsoft(g, "DynamicQuantizeLSTM", *inputs, outputs=3, hidden_size=5, direction=direction)
    assert_matches_peer(g, *y, tolerance=1e-4)


def test_an_empty_batch():
    g = Graph(symbolic=True)
    x, w = g.input([0, 5, 16]), g.constant(any_of(g, np.uint8, (3, 1, 8)))
    [y] = microsoft(g, "SkipLayerNormalization", x, x, *constants(g, [16]))
    [y] = microsoft(g, "MatMulNBits", y, w, g.constant(scales(g, 3)), K=16, N=3, block_size=16)
    assert_close(g.run(y)[0], np.zeros([0, 5, 3], np.float32), 0)


def test_a_negative_token_does_not_count_from_the_end():
    g = Graph()
    words, places, gamma = constants(g, [11, 12], [8, 12], [12])
    ids = g.feed(np.int32([[3, -1]]))
    y = microsoft(g, "EmbedLayerNormalization", ids, None, words, places, None, gamma, gamma)
    with pytest.raises(glassine.Error, match="a token is negative"):
        g.run(*y)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("BiasGelu", "f", {}, "it has 1 inputs, but needs at least 2"),
        ("BiasGelu", "fi", {}, "its input B cannot be int32"),
        ("Gelu", "f", {"alpha": 1.0}, "it has no attribute 'alpha'"),
        ("QuickGelu", "f", {"alpha": 1}, "the attribute 'alpha' must be float, not int"),
        ("MultiHeadAttention", "fff", {}, "the attribute 'num_heads' is missing"),
        ("Attention", "ff", {"num_heads": 1, "do_rotary": 1}, "'do_rotary' is not supported"),
        ("FusedGemm", "ff", {"activation": "Swish"}, "'activation' is 'Swish', but must be"),
        ("BeamSearch", "f", {}, "unsupported op\n  com.microsoft.BeamSearch"),
    ],
)
def test_what_is_wrong_or_unsupported_is_named(op, inputs, attributes, message):
    g = Graph()
    y = microsoft(g, op, *(g.input([3, 3], code) for code in inputs), **attributes)
    with pytest.raises(glassine.ModelError, match=message):
        g.run(*y)
