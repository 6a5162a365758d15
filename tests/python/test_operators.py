"""Operators that the importer builds from several primitives, on seeded random problems."""

import numpy as np
import onnxruntime
import pytest
from graphs import Graph, assert_close
from onnx import helper
from onnx.reference import ReferenceEvaluator

import glassine

static_and_symbolic = pytest.mark.parametrize("symbolic", [False, True], ids=["static", "symbolic"])


def by_onnx(graph, *outputs):
    return ReferenceEvaluator(graph.model(*outputs)).run(None, graph.feeds)


def by_onnxruntime(graph, *outputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    model = graph.model(*outputs).SerializeToString()
    return onnxruntime.InferenceSession(model, options).run(None, graph.feeds)


def assert_gives(graph, outputs, expected):
    for results in graph.reference(*outputs), graph.run(*outputs):
        for actual, wanted in zip(results, expected, strict=True):
            assert_close(actual, np.asarray(wanted), 1e-5)


def assert_agrees(oracle, graph, *outputs):
    assert_gives(graph, outputs, oracle(graph, *outputs))


@static_and_symbolic
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("seed", "mapping"),
    list(
        enumerate(
            [
                "half_pixel",
                "half_pixel_symmetric",
                "pytorch_half_pixel",
                "align_corners",
                "asymmetric",
                "tf_crop_and_resize",
            ]
        )
    ),
)
def test_resize(seed, mapping, mode, symbolic):
    g = Graph([seed, len(mode), symbolic], symbolic)
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping, "axes": [3, 2]}
    if mode == "nearest":
        attributes["nearest_mode"] = g.pick(
            "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
        )
    else:
        attributes |= {"antialias": g.pick(0, 1), "exclude_outside": g.pick(0, 1)}
    roi = ""
    if mapping == "tf_crop_and_resize":
        roi = g.constant([0.125, -0.25, 0.75, 1.125], np.float32)
        attributes["extrapolation_value"] = 3.0
    x = g.input((2, 3, 8, 16))
    scales = g.constant([g.pick(0.3, 0.5, 2), g.pick(0.75, 1.7, 3)], np.float32)
    sizes = g.integers([g.pick(6, 20), g.pick(5, 12)])
    policy = g.pick("stretch", "not_larger", "not_smaller")
    outputs = [g.op("Resize", x, roi, "", sizes, **attributes)]
    if not roi:
        outputs += [
            g.op("Resize", x, "", scales, **attributes),
            g.op("Resize", x, "", "", sizes, keep_aspect_ratio_policy=policy, **attributes),
        ]
    assert_agrees(by_onnx, g, *outputs)


@static_and_symbolic
@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_older_resizing(opset, mode, symbolic):
    g = Graph(opset, symbolic, opset)
    x, scales = g.input((2, 3, 5, 7)), [1, 1, 2.5, 0.6 if opset >= 10 else 2]
    if opset == 7:
        y = g.op("Upsample", x, mode=mode, scales=[float(scale) for scale in scales])
    elif opset < 11:
        y = g.op("Upsample" if opset == 9 else "Resize", x, g.constant(scales, "f"), mode=mode)
    else:
        mapping = "tf_half_pixel_for_nn" if mode == "nearest" else "half_pixel"
        operands = x, g.constant([], "f"), g.constant(scales, "f")
        y = g.op("Resize", *operands, mode=mode, coordinate_transformation_mode=mapping)
    assert_agrees(by_onnxruntime, g, y)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, np.float64])
def test_resize_rounds_and_saturates_other_types(dtype):
    g = Graph()
    x = g.feed(np.array([0, 0, 127, 127, 3], dtype))
    assert_agrees(by_onnx, g, g.op("Resize", x, "", g.constant([2], "f"), mode="cubic"))


def test_run_time_scales_keep_nan_in_its_own_row():
    g = Graph()
    x = g.feed(np.array([[1, 1], [np.nan, np.nan]], "f"))
    y = g.op("Resize", x, "", g.feed(np.array([1, 2], "f")), mode="cubic")
    assert_gives(g, [y], [np.array([[1] * 4, [np.nan] * 4], "f")])


@static_and_symbolic
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc, bchw -> bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("ij,ij,ij->", [(2, 3)] * 3),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 6)]),
        ("i...i", [(3, 2, 3)]),
        ("iji,jk->ki", [(3, 2, 3), (2, 4)]),
        ("ab,cd->ca", [(2, 3), (4, 5)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 4)]),
        ("aB", [(2, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes, symbolic):
    g = Graph(len(equation), symbolic)
    dtype = g.pick(np.float32, np.float64, np.int32, np.int8)
    y = g.op("Einsum", *(g.input(shape, dtype) for shape in shapes), equation=equation)
    assert_gives(g, [y], [np.einsum(equation, *g.feeds.values())])


@static_and_symbolic
@pytest.mark.parametrize("seed", range(16))
def test_conv_transpose(seed, symbolic):
    g = Graph(seed, symbolic)
    rank, groups, outputs = g.pick(1, 2, 3), g.pick(1, 2, 3), g.pick(1, 3)

    def each(*choices):
        return [g.pick(*choices) for _ in range(rank)]

    size, strides, spatial = each(1, 2, 3, 4), each(1, 2, 3), each(4, 5, 7)
    attributes = {"dilations": each(1, 1, 2, 3)}
    if seed % 4 == 0:
        size = [max(pair) for pair in zip(size, strides, strict=True)]
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID")
    elif seed % 4 == 1:
        attributes["output_shape"] = [(n - 1) * s for n, s in zip(spatial, strides, strict=True)]
    else:
        attributes["pads"] = each(0, 1, 2) + each(0, 1)
        attributes["output_padding"] = [g.pick(0, stride - 1) for stride in strides]
    x = g.input((2, 2 * groups, *spatial))
    weights = g.operand((2 * groups, outputs, *size), fixed=range(2, 5))
    bias = g.operand((groups * outputs,))
    y = g.op("ConvTranspose", x, weights, bias, group=groups, strides=strides, **attributes)
    assert_agrees(by_onnxruntime, g, y)


@static_and_symbolic
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((1,), {}), ((7,), {}), ((3,), {"axis": -3}), ((3, 2, 5), {"block_size": 4})],
)
def test_quantization(shape, attributes, dtype, symbolic):
    g = Graph(len(shape), symbolic)
    x = g.feed(g.random((3, 7, 5)) * np.float32(np.iinfo(dtype).max))
    scale, zero = g.feed(g.rng.uniform(0.5, 2, shape).astype("f")), g.operand(shape, dtype)
    quantized = g.op("QuantizeLinear", x, scale, zero, **attributes)
    restored = g.op("DequantizeLinear", quantized, scale, zero, **attributes)
    assert_agrees(by_onnxruntime, g, quantized, restored)


@static_and_symbolic
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 9), (1, -9), (0, 0)])
def test_dynamic_quantization(gain, offset, symbolic):
    g = Graph(0, symbolic)
    outputs = ["y", "scale", "zero"]
    x = g.feed(g.random((3, 7)) * gain + offset)
    g.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], outputs))
    assert_agrees(by_onnxruntime, g, *outputs)


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "words"),
    [
        ("Resize", [], {}, "either 'scales' or 'sizes'"),
        ("Resize", [None, floats(2)], {}, "one element for each axis"),
        ("Resize", [None, -floats(3)], {}, "must be positive"),
        ("Resize", [None, None, np.array([2])], {}, "must have 3 elements"),
        ("Einsum", [], {"equation": "ij"}, "does not fit an input of rank 3"),
        ("Einsum", [], {"equation": "ijk,k"}, "2 terms for 1 inputs"),
        ("Einsum", [], {"equation": "i.k"}, "only have letters"),
        ("Einsum", [], {"equation": "ijk->z"}, "'z' is in no input"),
        ("Einsum", [], {"equation": "ijk->ii"}, "'i' twice"),
        ("Einsum", [], {"equation": "iik"}, "diagonal differ"),
        ("ConvTranspose", [floats(2, 1, 3)], {}, "weights' channels"),
        ("ConvTranspose", [floats(3, 1, 3)], {"pads": [9, 9]}, "size is negative"),
        ("QuantizeLinear", [floats(2)], {}, "one for each along axis 1"),
        ("QuantizeLinear", [floats(2, 3, 4)], {"block_size": 2}, "for each block"),
    ],
)
def test_bad_operands(op, operands, attributes, words):
    g = Graph()
    rest = ["" if operand is None else g.constant(operand) for operand in operands]
    y = g.op(op, g.input((2, 3, 4)), *rest, **attributes)
    with pytest.raises(glassine.ModelError, match=f"(?s)n_t0.*{words}"):
        g.run(y)


@static_and_symbolic
@pytest.mark.parametrize(("tokens", "transposed"), [(11, 0), (11, 1), (1, 0), (0, 1)])
def test_grouped_matmul(tokens, transposed, symbolic):
    g = Graph(tokens, symbolic, 29)
    x, weights, bias = g.random([tokens, 7]), g.random([5, 7, 19]), g.random([5, 19])
    groups = g.rng.integers(1, 5, [tokens, 2])
    stored = g.constant(weights.swapaxes(1, 2) if transposed else weights)
    y = g.op("GroupedMatMul", g.feed(x), stored, g.feed(groups), g.feed(bias), transB=transposed)
    assert_gives(g, [y], [np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]])


@pytest.mark.parametrize("group", [-1, 3])
def test_grouped_matmul_refuses_an_unknown_group(group):
    g = Graph(opset=29)
    y = g.op("GroupedMatMul", g.input([2, 4]), g.input([3, 4, 5]), g.feed(np.array([[0], [group]])))
    with pytest.raises(glassine.Error, match="a group index is out of range"):
        g.run(y)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_scattered_means_of_integers_round_down_and_do_not_overflow(dtype):
    g, info = Graph(opset=29), np.iinfo(dtype)
    data, updates = (g.rng.integers(info.min, info.max, n, dtype) for n in (9, 30))
    indices = g.rng.integers(0, 8, 30)
    y = g.op("ScatterElements", g.feed(data), g.feed(indices), g.feed(updates), reduction="mean")
    groups = [[int(own), *updates[indices == i].tolist()] for i, own in enumerate(data)]
    assert_gives(g, [y], [np.array([sum(terms) // len(terms) for terms in groups], dtype)])


@static_and_symbolic
@pytest.mark.parametrize(
    ("is_causal", "left", "right"), [(1, -1, -1), (1, 2, -1), (0, 0, 1), (0, -1, 0), (0, 1, -1)]
)
@pytest.mark.parametrize("cache", ["none", "past", "static"])
def test_attention_counts_positions_from_its_cache(cache, is_causal, left, right, symbolic):
    g = Graph(0, symbolic, 25)
    keys = 9 if cache == "static" else 2
    inputs = [g.input([3, heads, n, 8], fixed=[1]) for heads, n in ((4, 5), (2, keys), (2, keys))]
    if cache == "past":
        inputs += ["", g.input([3, 2, 6, 8], fixed=[1]), g.input([3, 2, 6, 8], fixed=[1])]
    if cache == "static":
        inputs += ["", "", "", g.feed(np.array([9, 6, 3]))]
    window = {"left_window_size": left, "right_window_size": right}
    assert_agrees(by_onnx, g, g.op("Attention", *inputs, is_causal=is_causal, **window))


def test_a_zero_remainder_has_the_sign_of_the_divisor():
    g = Graph(opset=28)
    y = g.op("Mod", g.feed(np.float32([4, -4, 0, -0.0])), g.feed(np.float32([-2, 2, -3, 3])))
    for [result] in (g.reference(y), g.run(y)):
        assert result.tobytes() == np.float32([-0.0, 0, -0.0, 0]).tobytes()


@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_keeps_a_tiny_logarithm_and_counts_ties(axis):
    rows = np.full((3, 37), -30, np.float32)
    rows[0, 5] = rows[1, [1, 36]] = 0
    expected = rows - np.float32([[36 * np.exp(-30)], [np.log(2)], [np.log(37) - 30]])
    g = Graph()
    y = g.op("LogSoftmax", g.feed(np.moveaxis(rows, 1, axis).copy()), axis=axis)
    for [result] in (g.reference(y), g.run(y)):
        np.testing.assert_allclose(np.moveaxis(result, axis, 1), expected, rtol=1e-5)
