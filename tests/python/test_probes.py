"""Probes: any tensor of a run, which stays as it was."""

import json
import os
import re
import signal
import subprocess
import time

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from graphs import Graph, assert_close, root_mean_square
from random_graphs import RandomGraph
from real_models import each

import glassine
from bench import models

ENGINES = [{}, {"opt_level": 0}, {"backend": "interp"}, {"backend": "interp", "opt_level": 0}]
MASK_SIZED = 1e30


def every_tensor(model, feeds):
    """The nodes' outputs, from ONNX Runtime without its optimisations."""
    model = onnx.load_from_string(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip(names, peer.run(names, feeds), strict=True))


def assert_agrees(actual, expected):
    if expected.dtype.kind == "f":
        actual, expected = (
            np.where(np.abs(x) > MASK_SIZED, np.copysign(np.inf, x), x) for x in (actual, expected)
        )
    assert_close(actual, expected, 1e-4, terms=root_mean_square(expected))


def residual_block():
    """Has a folded BatchNorm, fused and in-place kernels, views, and shape arithmetic."""
    g = Graph(symbolic=True)
    x = g.input((2, 4, 6, 5), fixed=[1])
    conv = g.op("Conv", x, g.constant(g.random((4, 4, 3, 3))), pads=[1] * 4)
    scales = [g.constant(np.abs(g.random(4))) for _ in range(4)]
    y = g.op("Relu", g.op("Add", g.op("BatchNormalization", conv, *scales), g.op("Sigmoid", x)))
    rows = g.op("Concat", g.op("Shape", y, end=1), g.integers([-1]), axis=0)
    flat = g.op("Reshape", g.op("Transpose", y, perm=[0, 2, 3, 1]), rows)
    both = g.op("Concat", g.op("Softmax", flat), g.op("Identity", flat), axis=1)
    return g, g.model(g.op("Neg", g.op("Tanh", both)))


@pytest.mark.parametrize("options", ENGINES, ids=str)
def test_every_tensor_is_right_and_the_output_unchanged(options):
    g, model = residual_block()
    session = glassine.InferenceSession(model, **options)
    tensors = session.probe(["op:*"], g.feeds)
    for name, expected in every_tensor(model, g.feeds).items():
        assert_agrees(tensors[name], expected)
    assert tensors[model.graph.output[0].name].tobytes() == session.run(None, g.feeds)[0].tobytes()
    assert ("t0" in tensors.recomputed) == (options.get("opt_level") != 0)
    assert not {"x0", "c0"} & tensors.recomputed


def attention_block(g):
    q, k, v = (g.input([2, 19, 8], fixed=[2]) for _ in range(3))
    scaled = [
        g.op("Mul", x, g.constant(0.6, np.float32))
        for x in (q, g.op("Transpose", k, perm=[0, 2, 1]))
    ]
    weights = g.op("Softmax", g.op("Add", g.op("MatMul", *scaled), g.input([19, 19])))
    return g.op("Relu", g.op("MatMul", weights, v))


def winograd_block(g):
    x, w = g.input([1, 32, 13, 14], fixed=[1]), g.constant(g.random([32, 32, 3, 3]))
    return g.op("Relu", g.op("Add", g.op("Conv", x, w, pads=[1] * 4), x))


@pytest.mark.parametrize(
    ("block", "sign"), [(attention_block, "gl.attention"), (winograd_block, "winograd")]
)
def test_every_tensor_inside_a_large_fusion(block, sign):
    g = Graph(symbolic=True)
    y = block(g)
    session = glassine.InferenceSession(g.model(y))
    assert sign in session.inspect(ir=True).ir
    tensors = session.probe(["op:*"], g.feeds)
    for name, expected in every_tensor(g.model(y), g.feeds).items():
        assert_agrees(tensors[name], expected)
    [real] = session.run(None, g.feeds)
    assert tensors[y].tobytes() == real.tobytes()
    at = np.unravel_index(real.argmax(), real.shape)
    trace = session.trace(f"n_{y}", g.feeds, at=[int(i) for i in at], optimized=True, limit=0)
    assert [line.after for line in trace.lines if line.tensor == y] == [real[at]]


@pytest.mark.parametrize("options", ENGINES, ids=str)
def test_run_takes_any_one_name(options):
    g, model = residual_block()
    unread = onnx.numpy_helper.from_array(np.arange(3), "unread")
    model.graph.initializer.append(unread)
    session = glassine.InferenceSession(model, **options)
    expected = every_tensor(model, g.feeds) | g.feeds
    expected |= {one.name: onnx.numpy_helper.to_array(one) for one in model.graph.initializer}
    for name, value in expected.items():
        assert_agrees(session.run([name], g.feeds)[0], value)
    assert not np.shares_memory(session.run(["x0"], g.feeds)[0], g.feeds["x0"])
    with pytest.raises(glassine.InputError, match="did you mean 'unread'"):
        session.run(["unred"], g.feeds)


@each("minilm", "resnet50")
def test_every_tensor_of_a_real_model(name):
    path, feeds = models.fetch(name), models.feeds(name, padded=True)
    session = glassine.InferenceSession(path)
    expected = every_tensor(onnx.load(path), feeds)
    outputs = {
        port.name: value
        for port, value in zip(session.get_outputs(), session.run(None, feeds), strict=True)
    }

    def compare(tensor, value):
        if tensor in expected:
            assert_agrees(value, expected.pop(tensor))
        if tensor in outputs:
            assert value.tobytes() == outputs.pop(tensor).tobytes()

    assert session.probe("op:*", feeds, each=compare) == {}
    assert not expected
    assert not outputs


@pytest.mark.parametrize("seed", range(int(os.environ.get("GLASSINE_TEST_SEEDS", "12"))))
def test_any_selection_of_a_random_graph(seed):
    g = RandomGraph(seed, steps=14)
    model = g.model(*g.outputs)
    expected = glassine.InferenceSession(model, backend="interp", opt_level=0).probe("*", g.feeds)
    session = glassine.InferenceSession(model)
    names = [name.partition("@")[0] for name in expected]

    def tensors_in(value):
        return value if isinstance(value, list) else [value]

    for selectors in (["*"], *([g.pick(*names), g.pick(*names)] for _ in range(4))):
        for name, value in session.probe(selectors, g.feeds).items():
            for actual, wanted in zip(tensors_in(value), tensors_in(expected[name]), strict=True):
                np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-3, strict=True)
    # Reducing no elements makes NaNs and infinities.
    suspects = [
        n for n, v in expected.items() if not all(np.isfinite(t).all() for t in tensors_in(v))
    ]
    assert [one.tensor for one in session.check_nan(g.feeds).findings] == suspects[:1]


def test_selectors():
    g = Graph()
    y = g.op("Neg", g.op("Exp", g.op("Abs", g.input((2,)))))
    for node, name in zip(g.nodes, ["/a/b/Abs", "/a/c[0]/Exp", "/ab/Neg"], strict=True):
        node.name = name
    session = glassine.InferenceSession(g.model(y))
    for selectors, names in [
        (["op:Exp"], "t0 t1"),
        (["op:Abs", "node:/ab/Neg"], "x0 t0 t1 t2"),
        (["module:a"], "x0 t0 t1"),
        (["module:a.b"], "x0 t0"),
        (["/a/c[0]/Exp"], "t0 t1"),
        (["*Neg"], "t1 t2"),
        (["tensor:t0"], "x0 t0"),
        (["x0"], "x0"),
    ]:
        assert list(session.probe(selectors, g.feeds)) == names.split()
    for selector, message in [("op:Exq", "did you mean 'Exp'"), ("Exp", "'op:Exp' matches")]:
        with pytest.raises(glassine.InputError, match=message):
            session.probe(["op:Abs", selector], g.feeds)


def test_the_taken_branch_of_an_if():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[2] x, bool c) => (float[2] y) {
          y = If (c) <then_branch = a () => (float[2] r) { e = Exp(x) r = Neg(e) },
                      else_branch = b () => (float[2] r) { e = Abs(x) r = Neg(e) }>
        }""")
    session, x = glassine.InferenceSession(model.SerializeToString()), np.float32([-1, 2])
    for condition, expected in [(True, np.exp(x)), (False, np.abs(x)), (True, np.exp(x))]:
        assert_agrees(session.probe(["op:Neg"], {"x": x, "c": np.array(condition)})["e"], expected)


@pytest.mark.parametrize("options", ENGINES, ids=str)
def test_sizes_that_depend_on_data(options):
    g = Graph()
    end = g.op("Add", g.feed(np.array([2])), g.integers([1]))
    part = g.op("Slice", g.op("Exp", g.input((6,))), g.integers([0]), end)
    model = g.model(g.op("Neg", g.op("Abs", part)))
    tensors = glassine.InferenceSession(model, **options).probe("*", g.feeds)
    for name, expected in every_tensor(model, g.feeds).items():
        assert_agrees(tensors[name], expected)


def test_an_exception_in_the_callback_ends_only_that_run():
    g, model = residual_block()
    session = glassine.InferenceSession(model)
    with pytest.raises(ZeroDivisionError):
        session.probe("op:Relu", g.feeds, each=lambda name, value: 1 / 0)
    assert session.run(None, g.feeds)[0].shape == (2, 240)


def test_a_library_offers_what_it_stores(tmp_path):
    g, model = residual_block()
    library = glassine.InferenceSession(glassine.compile(model, tmp_path / "libm.so").library)
    expected = every_tensor(model, g.feeds)
    assert_agrees(library.run(["t4"], g.feeds)[0], expected["t4"])
    assert_agrees(library.probe("op:Relu", g.feeds)["t4"], expected["t4"])
    with pytest.raises(glassine.InputError, match="a compiled library has only"):
        library.run(["t0"], g.feeds)
    with pytest.raises(glassine.Error, match="compiled library"):
        library.check_nan(g.feeds)


def test_statistics_and_saved_tensors(tmp_path):
    g = Graph()
    values = np.float32([0, 1e-40, -2, 5, np.nan, np.inf])
    onnx.save(g.model(g.op("Abs", g.op("Neg", g.feed(values)))), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", values)
    command = "glassine run m.onnx -i x.npy --probe op:Neg --probe-save p.npz --json"
    done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, check=True)
    given, made = json.loads(done.stdout)["probes"]
    finite = values[:4].astype(np.float64)
    counts = {"nan": 1, "inf": 1, "zero": 1, "denormal": 1}
    moments = {"min": -2, "max": 5, "mean": finite.mean(), "std": finite.std()}
    assert given["stats"] == pytest.approx(moments | counts)
    assert (made["node"], made["tensor"], made["recomputed"]) == ("n_t0", "t0", True)
    np.testing.assert_array_equal(np.load(tmp_path / "p.npz")["t0"], -values)


def test_a_signal_in_a_kernel_leaves_the_inputs_and_names_the_nodes(tmp_path):
    g = Graph()
    square = g.op("Expand", g.input((1,)), g.integers([8192, 8192]))
    onnx.save(g.model(g.op("MatMul", square, square)), tmp_path / "m.onnx")
    command = "glassine run m.onnx -O0 --threads 1 --probe op:MatMul --probe-show signature"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command.split(), cwd=tmp_path, **pipes) as process:
        assert process.stdout.readline() == "node 'n_t1' (MatMul)\n"
        assert "input t0: float32[8192, 8192]" in process.stdout.readline()
        # The kernel starts at once, and would take minutes.
        time.sleep(1)
        process.send_signal(signal.SIGSEGV)
        assert re.search(r"signal .* runs .*'n_t1' \(MatMul\)", process.stderr.read())
    assert process.returncode == -signal.SIGSEGV
