"""Models that once crashed or stalled the compiler, most of them found by tests/fuzz."""

import onnx
import pytest

import glassine


def model_of(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {graph}')


def test_a_definition_that_libonnx_refuses_to_build():
    model = model_of("(seq(float) x) => (y) { y = SequenceMap<body = b (p) => (p) {}>(x) }")
    model.graph.node[0].attribute[0].ClearField("g")
    with pytest.raises(glassine.ModelError, match=r"\(SequenceMap\): ONNX does not define it"):
        glassine.InferenceSession(model)


@pytest.mark.parametrize(
    ("outputs", "inputs", "words"),
    [("y", "x, x", "2 inputs, but its graph takes 1"), ("y, z", "x", "its graph gives 1")],
)
def test_more_operands_than_a_definition_has(outputs, inputs, words):
    node = f"{outputs} = SequenceMap<body = b (p) => (q) {{ q = Neg(p) }}>({inputs})"
    with pytest.raises(glassine.ModelError, match=words):
        glassine.InferenceSession(model_of(f"(seq(float) x) => (y) {{ {node} }}"))


def test_an_overflow_in_the_shape_inference_of_an_old_model():
    nodes = f"y = DepthToSpace<blocksize = {2**40}>(x) z = Add<broadcast = 1, axis = 0>(x, x)"
    with pytest.raises(glassine.ModelError, match="DepthToSpace"):
        glassine.InferenceSession(model_of(f"(float[1, 8, 2, 3] x) => (y, z) {{ {nodes} }}", 5))


@pytest.mark.parametrize(
    "nodes",
    [
        f"t = MaxPool<kernel_shape = [1, {2**27}], pads = [0, {2**27 - 1}, 0, 0]>(one)",
        f"t = Conv<strides = [1, {2**40}], pads = [0, {2**40}, 0, 0]>(one, one)",
        "t = RoiAlign<output_height = 60000, sampling_ratio = 4096>(one, box, zero)",
        "s = Constant<value_ints = [1, 4000, 4000]>() m = Expand(one, s) t = MatMul(m, m)",
    ],
)
def test_small_constants_that_are_costly_are_left_to_the_run(nodes):
    """As a size, both the importer and the folder would like to know it."""
    model = model_of(f"""() => (y)
        <float[1, 1, 1, 1] one = {{1}}, float[1, 4] box = {{0, 0, 1, 1}}, int64[1] zero = {{0}}> {{
        {nodes}
        largest = ReduceMax<keepdims = 0>(t)
        count = Cast<to = 7>(largest)
        size = Unsqueeze(count, zero)
        y = ConstantOfShape(size)
    }}""")
    assert "gl.read_dim" in glassine.compile(model, emit="optimized")
