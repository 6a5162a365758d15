"""Small mistakes in an export, against a capture. bench/mistakes.py has them in real models."""

import math

import numpy as np
import pytest
from onnx import numpy_helper, parser

import glassine
from bench import mistakes

F32 = np.float32
WIDTH = 96

BLOCK = f"""<ir_version: 10, opset_import: ["": 20]>
g (float[24, {WIDTH}] x) => (float[24, {WIDTH}] y) {{
    ["/norm/LayerNormalization"] n = LayerNormalization<epsilon = 1e-6>(x, gain, shift)
    ["/mlp/fc1/Gemm"] a = Gemm(n, w1, b1)
    ["/mlp/act/Gelu"] b = Gelu(a)
    ["/mlp/fc2/MatMul"] c = MatMul(b, w2)
    ["/scale/Mul"] d = Mul(c, small)
    ["/Add"] e = Add(x, d)
    ["/rms/Mul"] f = Mul(e, e)
    ["/rms/ReduceMean"] h = ReduceMean(f, last)
    ["/rms/Add"] i = Add(h, epsilon)
    ["/rms/Sqrt"] j = Sqrt(i)
    ["/rms/Div"] k = Div(e, j)
    ["/rms/Mul_1"] l = Mul(k, gain)
    ["/head/MatMul"] y = MatMul(l, w3)
}}"""


def export_and_capture():
    """The branch is scaled down so far that no mistake in it shows after the residual sum."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape).astype(F32)

    w = {name: normal(WIDTH, WIDTH) / 10 for name in ("w1", "w2", "w3")}
    w |= {"gain": 1 + normal(WIDTH) / 4, "shift": normal(WIDTH) / 4, "b1": normal(WIDTH) / 4}
    w |= {"small": normal(WIDTH) / 3000, "epsilon": np.array(1e-6, F32), "last": np.array([-1])}
    model = parser.parse_model(BLOCK)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in w.items())

    x, capture = normal(24, WIDTH), {}
    centered = x - x.mean(-1, keepdims=True)
    capture["norm#0"] = n = centered / np.sqrt(x.var(-1, keepdims=True) + F32(1e-6)) * w["gain"]
    n += w["shift"]
    capture["mlp.fc1#0"] = a = n @ w["w1"] + w["b1"]
    capture["mlp.act#0"] = b = (a / 2 * (1 + np.vectorize(math.erf)(a / math.sqrt(2)))).astype(F32)
    capture["mlp.fc2#0"] = capture["mlp#0"] = c = b @ w["w2"]
    capture["scale#0"] = d = c * w["small"]
    capture["rms#0.input"] = e = x + d
    capture["rms#0"] = r = e / np.sqrt((e * e).mean(-1, keepdims=True) + F32(1e-6)) * w["gain"]
    capture["head#0"] = capture["#0"] = r @ w["w3"]
    return model, {"#input:x": x} | capture


def diff(*planted, **options):
    model, capture = export_and_capture()
    for name, plant in planted:
        plant(model.graph, next(node for node in model.graph.node if node.name == name))
    return glassine.InferenceSession(model, cache=False).diff(against=capture, **options)


def test_the_correct_export_has_no_finding():
    result = diff()
    assert (result.match, result.unpaired, result.jumps) == (True, [], []), result


@pytest.mark.parametrize(
    ("node", "plant"),
    [
        ("/mlp/act/Gelu", mistakes.attributes(approximate="tanh")),
        ("/mlp/act/Gelu", mistakes.replaced_by("Relu")),
        ("/mlp/fc1/Gemm", mistakes.attributes(beta=0.0)),
        ("/mlp/fc2/MatMul", mistakes.weights(1, mistakes.halved)),
        ("/mlp/fc2/MatMul", mistakes.weights(1, np.transpose)),
        ("/scale/Mul", mistakes.weights(1, lambda x: x * 1.01)),
        ("/Add", mistakes.replaced_by("Sub")),
    ],
)
def test_only_the_node_with_the_mistake_is_blamed(node, plant):
    result = diff((node, plant))
    assert [row.node for row in result.nodes if row.verdict != "ok"] == [node], result
    assert result.first.between == [node]


def test_a_module_that_is_left_out_is_named():
    result = diff(("/scale/Mul", mistakes.left_out(0)))
    assert (result.first.node, result.first.missing_modules) == ("/Add", ["scale"])
    assert "the model has no node of them:\n    scale\n" in str(result)


@pytest.mark.parametrize(
    ("node", "plant", "module"),
    [
        ("/norm/LayerNormalization", mistakes.attributes(epsilon=1e-5), "norm"),
        ("/rms/Add", mistakes.weights(1, lambda x: x * 10), "rms"),
    ],
)
def test_a_wrong_epsilon_is_found_within_the_tolerance_of_each_element(node, plant, module):
    first = diff((node, plant)).first
    assert (first.module, first.count, first.epsilon.node) == (module, 0, node)
    assert (first.epsilon.actual, first.epsilon.expected) == pytest.approx((1e-5, 1e-6))
    assert diff((node, plant), rtol=1e-4).match


@pytest.mark.parametrize("shape", [(1, 64), (1, 4096), (3, 768), (200, 384)])
def test_a_plain_float32_sum_is_not_taken_for_a_wrong_epsilon(shape):
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 23]>
        g (float[m, n] x, float[n] w) => (y) { y = RMSNormalization<epsilon = 1e-6>(x, w) }""")
    session, rng = glassine.InferenceSession(model, cache=False), np.random.default_rng(0)
    for _ in range(20):
        x = (rng.standard_t(2, shape) * rng.choice([0.1, 1, 10])).astype(F32)
        mean = np.cumsum(x * x, -1, F32)[:, -1:] / F32(shape[1])
        feeds = {"x": x, "w": np.ones(shape[1], F32)}
        assert session.diff(feeds, {"y": x / np.sqrt(mean + F32(1e-6))}).match


@pytest.mark.parametrize("factor", [1.01, 8, -1])
def test_work_that_the_exporter_moved_to_the_next_module_is_no_fault(factor):
    result = diff(
        ("/mlp/fc2/MatMul", mistakes.weights(1, lambda x: x * factor)),
        ("/scale/Mul", mistakes.weights(1, lambda x: x / factor)),
    )
    assert result.match, result
    assert sorted(result.unpaired) == ["mlp#0", "mlp.fc2#0"]
