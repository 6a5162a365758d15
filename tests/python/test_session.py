"""`InferenceSession` and `compile`, as a user of ONNX Runtime would call them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph

import glassine

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
SEVEN = np.load(DIGITS.with_name("seven.npy"))


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)


NEGATE = parse("g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")


@pytest.mark.parametrize("form", [str, Path, Path.read_bytes, onnx.load])
def test_each_form_of_model(form):
    digit, _ = glassine.InferenceSession(form(DIGITS)).run(None, {"image": SEVEN})
    assert digit.tolist() == [7]


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_descriptions_match_onnxruntime(backend):
    model = parse("""g (float[n, ?, 3] x, int32 k, float[3] w = {1, 2, 3})
        => (float[n, rows, 3] y, int32 j) { y = Mul(x, w)  j = Neg(k) }""")
    model.producer_name, model.doc_string, model.model_version = "me", "é", 4
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    ours = glassine.InferenceSession(model, backend=backend)
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        found, expected = (
            [(arg.name, arg.type, arg.shape) for arg in getattr(session, getter)()]
            for session in (ours, theirs)
        )
        assert found == expected
    for field, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), field)


def test_the_common_script():
    ort = glassine
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("batch", 1)
    session = ort.InferenceSession(DIGITS, options, providers=ort.get_available_providers())
    [image] = session.get_inputs()
    assert image.shape == [1, 1, 8, 8]
    assert session.run([], {image.name: SEVEN}, ort.RunOptions())[0] == 7


def test_another_provider_is_a_warning():
    with pytest.warns(glassine.GlassineWarning, match="CUDAExecutionProvider") as caught:
        glassine.InferenceSession(DIGITS, providers=[("CUDAExecutionProvider", {})])
    assert caught[0].filename == __file__


def test_outputs_by_name():
    session = glassine.InferenceSession(DIGITS)
    probabilities, digit = session.run(["probabilities", "digit"], {"image": SEVEN})
    assert probabilities.argmax() == digit == 7
    assert len(session.run(["digit"], {"image": SEVEN})) == 1
    with pytest.raises(glassine.InputError, match="did you mean 'digit'"):
        session.run(["digits"], {"image": SEVEN})


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        memoryview,
        lambda x: x.astype(int).tolist(),
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.float64),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape),
    ],
)
def test_each_form_of_array(form):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    [y] = glassine.InferenceSession(NEGATE).run(None, {"x": form(x)})
    np.testing.assert_array_equal(y, -x, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16), ("int64", np.longlong)],
)
def test_element_types(name, dtype):
    session = glassine.InferenceSession(parse(f"g ({name}[n] x) => ({name}[n] y) {{ y = Neg(x) }}"))
    x = np.array([1, -3], dtype)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x, strict=True)


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_outputs_are_the_callers_own(backend):
    model = parse("g (float[n] x) => (float[n] y) { y = Identity(x) }")
    session = glassine.InferenceSession(model, backend=backend)
    x = np.ones(3, np.float32)
    [y] = session.run(None, {"x": x})
    session.run(None, {"x": 2 * x})
    del session
    y += 1
    assert (x.tolist(), y.tolist()) == ([1, 1, 1], [2, 2, 2])


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "input 'x' is missing"),
        ({"X": [[1.0]]}, "did you mean 'x'"),
        ({0: [[1.0]]}, "must be a string"),
        ({"x": [1.0]}, "no batch axis"),
        ({"x": [[1.0], []]}, "is not an array"),
        ({"x": [["a"]]}, "is string"),
        ({"x": [[1j]]}, "element type"),
        ({"x": [[1e300]]}, "does not fit"),
        ({"x": np.ones((1, 1), np.int32)}, "the model wants float32"),
    ],
)
def test_bad_inputs(feeds, message):
    with pytest.raises(glassine.InputError, match=message):
        glassine.InferenceSession(NEGATE).run(None, feeds)


def test_each_error_has_its_class(tmp_path):
    with pytest.raises(glassine.ModelError, match=r"none\.onnx"):
        glassine.InferenceSession(tmp_path / "none.onnx")
    with pytest.raises(glassine.ModelError, match="truncated"):
        glassine.InferenceSession(DIGITS.read_bytes()[:9000])
    with pytest.raises(glassine.Error, match="no backend 'gpu'"):
        glassine.InferenceSession(DIGITS, backend="gpu")
    with pytest.raises(TypeError, match="no option 'thread'"):
        glassine.InferenceSession(DIGITS, thread=1)
    session = glassine.InferenceSession(parse("g (int32 x) => (int32 y) { y = Div(x, x) }"))
    with pytest.raises(glassine.RunError, match="division by zero"):
        session.run(None, {"x": 0})
    assert session.run(None, {"x": 5}) == [1]


def test_shape_options():
    session = glassine.InferenceSession(NEGATE, shapes={"x": (2, 3)})
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, 3]
    with pytest.raises(glassine.InputError, match=r"wants float32\[2, 3\]"):
        session.run(None, {"x": np.ones((3, 3), np.float32)})
    bound = glassine.InferenceSession(NEGATE, bind={"x": [[2.0]]})
    assert (bound.get_inputs(), bound.run(None, {})) == ([], [-2])


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_many_threads_get_the_results_of_one(backend):
    session = glassine.InferenceSession(DIGITS, backend=backend)
    rng = np.random.default_rng(0)
    batches = [rng.random((1 + i % 5, 1, 8, 8), np.float32) for i in range(60)]

    def run(images):
        return session.run(["probabilities"], {"image": images})[0].tobytes()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, batches)) == list(map(run, batches))


def test_a_library_replaced_while_loaded(tmp_path):
    files = glassine.compile(NEGATE, tmp_path / "libm.so")
    assert sorted(tmp_path.iterdir()) == [files.header, files.library, files.weights]
    old = glassine.InferenceSession(files)
    glassine.compile(DIGITS, files.library)
    new = glassine.InferenceSession(files)
    assert new.get_modelmeta() == glassine.InferenceSession(DIGITS).get_modelmeta()
    assert new.run(["digit"], {"image": SEVEN}) == [7]
    assert old.run(None, {"x": [[1]]}) == [-1]


def test_compile_to_text(tmp_path):
    text = glassine.compile(NEGATE, tmp_path / "m.mlir", emit="graph", dims={"n": 5})
    assert "5 x m x f32" in text
    assert (tmp_path / "m.mlir").read_text() == text


def run_script(script):
    subprocess.run([sys.executable, "-c", script, DIGITS], check=True)


# Imported first, onnxruntime brings the system's C++ library, which may be older than the one that
# Glassine was built with. Conda's onnx cannot follow it then, with or without Glassine.
@pytest.mark.parametrize(
    "order", ["glassine, onnx, onnxruntime", "onnx, onnxruntime, glassine", "onnxruntime, glassine"]
)
def test_beside_onnx_and_onnxruntime(order):
    run_script(f"""
import {order}, numpy, sys
feeds = {{"image": numpy.ones((1, 1, 8, 8), "f")}}
ours = glassine.InferenceSession(sys.argv[1], cache=False).run(None, feeds)
theirs = onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)
numpy.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)
if "onnx" in globals():
    onnx.checker.check_model(sys.argv[1], full_check=True)
""")


def test_compiling_leaves_no_thread_and_works_after_a_fork():
    run_script("""
import glassine, os, sys, time
before = os.listdir("/proc/self/task")
sessions = [glassine.InferenceSession(sys.argv[1], cache=False, backend=backend)
            for backend in ("native", "interp")]
# A joined thread may be listed a moment longer.
for _ in range(500):
    if os.listdir("/proc/self/task") == before:
        break
    time.sleep(0.01)
else:
    sys.exit("a thread remains")
if os.fork() == 0:
    glassine.InferenceSession(sys.argv[1], cache=False)
    os._exit(0)
assert os.wait()[1] == 0
""")


def test_large_outputs_are_reused_only_once_they_are_dropped():
    g = Graph()
    session = glassine.InferenceSession(g.model(g.op("Neg", g.input([100_000]))))
    x = g.feeds["x0"]
    [kept], [dropped] = session.run(None, {"x0": x}), session.run(None, {"x0": x + 1})
    address = dropped.ctypes.data
    del dropped
    [later] = session.run(None, {"x0": x + 2})
    assert later.ctypes.data == address
    del session
    np.testing.assert_array_equal(kept, -x)
    np.testing.assert_array_equal(later, -(x + 2))
