"""`glassine.simplify` writes standard ONNX that means the same."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from graphs import Graph, assert_close, root_mean_square

import glassine
from bench import models

DIGITS = Path(__file__).parents[2] / "examples" / "digits"


def parse(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')


def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


@pytest.fixture
def simplify(tmp_path):
    """Simplifies a model, checks it and its outputs on each of `runs`, and returns it."""

    def checked(model, *runs, tolerance=0, **options):
        path = tmp_path / "small.onnx"
        result = glassine.simplify(model, path, **options)
        onnx.checker.check_model(path, full_check=True)
        for feeds in runs:
            for actual, expected in zip(run(path, feeds), run(model, feeds), strict=True):
                assert_close(actual, expected, tolerance, terms=root_mean_square(expected))
        small = onnx.load(path, load_external_data=False)
        assert result.after.op_counts == Counter(ops(small))
        return small

    return checked


def ops(model):
    return [node.op_type for node in model.graph.node]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_constants_shapes_repeats_and_dead_nodes_go_and_names_stay(simplify):
    model = parse("""
        g (float[n,m,6] x) => (float[n,m,2,3] y)
        <int64[2] tail = {2, 3}, float four = {4}, float[9] unused = {1,2,3,4,5,6,7,8,9}> {
          two = Sqrt(four)
          head = Shape<end = 2>(x)
          shape = Concat<axis = 0>(head, tail)
          [split] r = Reshape(x, shape)
          same = Identity(r)
          [first] a = Mul(same, two)
          b = Mul(r, two)
          dead = Exp(b)
          [last] y = Add(a, b)
        }""")
    onnx.helper.set_model_props(model, {"owner": "us"})
    small = simplify(model, {"x": ramp(2, 5, 6)}, {"x": ramp(1, 1, 6)})
    assert [node.name for node in small.graph.node] == ["split", "first", "last"]
    assert {tensor.name for tensor in small.graph.initializer} == {"two", "r_shape"}
    assert (small.graph.input, small.graph.output) == (model.graph.input, model.graph.output)
    assert small.metadata_props == model.metadata_props


def test_an_overridable_initializer_stays_overridable(simplify):
    model = parse(
        "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { m = Neg(w) y = Add(x, m) }"
    )
    assert ops(simplify(model, {"x": ramp(2)}, {"x": ramp(2), "w": ramp(2)})) == ["Neg", "Add"]


def test_outputs_may_be_constants_or_inputs(simplify):
    model = parse("""g (float[3] x) => (int64[1] n, float[3] y) { n = Shape(x) y = Identity(x) }""")
    assert ops(simplify(model, {"x": ramp(3)})) == ["Identity"]


def test_a_large_broadcast_stays_a_node_and_a_failing_fold_too(simplify):
    model = parse("""
        g (float[1] x) => (float[1024,1024] y) <int64[2] size = {1024, 1024}> {
          big = ConstantOfShape<value = float[1] {2}>(size)
          y = Add(x, big)
        }""")
    assert ops(simplify(model, {"x": ramp(1)})) == ["ConstantOfShape", "Add"]
    assert ops(simplify(model, {"x": ramp(1)}, fold_growth_limit=2**23)) == ["Add"]
    model = parse("g () => (int32[1] y) <int32[1] a = {1}, int32[1] b = {0}> { y = Div(a, b) }")
    with pytest.warns(glassine.GlassineWarning, match="division by zero"):
        assert ops(simplify(model)) == ["Div"]


def test_a_branch_that_the_size_chooses_is_not_guessed(simplify):
    model = parse("""
        g (float[n] x) => (float[n] y) <int64[1] one = {1}, float k = {3}> {
          n = Shape(x)
          single = Equal(n, one)
          negated = Neg(k)
          factor = If(single) <then_branch = t () => (float a) { a = Identity(k) },
                               else_branch = e () => (float b) { b = Identity(negated) }>
          y = Mul(x, factor)
        }""")
    assert "If" in ops(simplify(model, {"x": ramp(1) + 1}, {"x": ramp(4)}))
    fixed = simplify(model, {"x": ramp(4)}, dims={"n": 4})
    assert ops(fixed) == ["Mul"]
    assert fixed.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 4


def test_batch_normalization_goes_into_its_convolution(simplify):
    feeds = {"image": np.load(DIGITS / "seven.npy")}
    assert "BatchNormalization" not in ops(simplify(DIGITS / "digits.onnx", feeds, tolerance=1e-6))


def test_external_data_stays_external_and_is_never_overwritten(simplify, tmp_path):
    g = Graph()
    y = g.op("MatMul", g.input([2, 64]), g.op("Transpose", g.constant(g.random([32, 64]))))
    model = onnx.shape_inference.infer_shapes(g.model(y))
    path = tmp_path / "in" / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="other.onnx.data")
    small = simplify(path, g.feeds)
    assert ops(small) == ["MatMul"]
    assert (tmp_path / "small.onnx.data").stat().st_size == 32 * 64 * 4
    for name in ("model.onnx", "other.onnx"):
        with pytest.raises(glassine.Error, match="part of the model"):
            glassine.simplify(path, path.parent / name)


def test_minilm_loses_its_shape_arithmetic(simplify):
    runs = [models.feeds("minilm", batch=b, length=n, padded=True) for b, n in ((1, 9), (3, 20))]
    counts = Counter(ops(simplify(models.fetch("minilm"), *runs)))
    # One chain is left, to cut the position table to the length.
    assert (counts["Shape"], counts["Concat"], counts["Constant"]) == (1, 0, 0)


def test_an_if_on_a_constant_becomes_its_branch_simplified(simplify):
    model = parse("""
        g (float[n] x) => (float[n] y) <bool yes = {1}, float w = {3}> {
          no = Not(yes)
          p = If(yes) <then_branch = t () => (float[n] a) { k = Neg(w) a = Add(x, k) },
                       else_branch = e () => (float[n] a) { a = Exp(x) }>
          y = If(no) <then_branch = t () => (float[n] a) { a = Exp(p) },
                      else_branch = e () => (float[n] a) <float k = {5}> {
                        a = If(yes) <then_branch = t () => (float[n] b) { b = Mul(p, k) },
                                     else_branch = e () => (float[n] b) { b = Exp(p) }> }>
        }""")
    assert ops(simplify(model, {"x": ramp(3)})) == ["Add", "Mul"]


def test_an_identity_stays_only_for_a_second_name(simplify):
    model = parse("""g (float[3] x) => (float[3] y, float[3] y, float[3] z, float[3] w) {
          a = Exp(x) w = Neg(a) y = Identity(a) z = Identity(a) }""")
    assert ops(simplify(model, {"x": ramp(3)})) == ["Exp", "Neg", "Identity"]


def test_dims_that_broadcast_are_not_taken_to_be_equal(simplify):
    model = parse("""g (float[n] x, float[m] z) => (int64[3] y) {
          sum = Add(x, z) a = Shape(x) b = Shape(z) c = Shape(sum)
          y = Concat<axis = 0>(a, b, c) }""")
    simplify(model, {"x": ramp(4), "z": ramp(1)}, {"x": ramp(1), "z": ramp(4)})


def test_batch_normalization_folds_before_a_scale_but_not_into_a_large_broadcast(simplify):
    model = parse("""
        g (float[1,2,3] x) => (float[1,2,3] y)
        <int64[3] size = {2, 2, 1}, float[2] v = {2, 3}, float[2,1] k = {4, 5}> {
          w = ConstantOfShape<value = float[1] {2}>(size)
          c = Conv(x, w)
          n = BatchNormalization(c, v, v, v, v)
          y = Mul(n, k)
        }""")
    assert ops(simplify(model, {"x": ramp(1, 2, 3)}, tolerance=1e-6)) == ["Conv", "Mul"]
    assert "ConstantOfShape" in ops(simplify(model, fold_growth_limit=0))


def test_no_binary_model_gets_the_name_of_a_text_one(tmp_path):
    with pytest.raises(glassine.Error, match="text syntax"):
        glassine.simplify(DIGITS / "digits.onnx", tmp_path / "small.onnxtxt")
