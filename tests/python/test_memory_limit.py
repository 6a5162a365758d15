"""`--memory-limit` refuses before it allocates, and says what is large."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from graphs import Graph

import glassine

MIB = 1 << 20


def outer_product(g, x):
    """A small result, by way of a tensor of the square of the input's size."""
    column = g.op("Unsqueeze", x, g.integers([1]))
    square = g.op("Softmax", g.op("Mul", column, x))
    return g.op("MatMul", square, x)


def test_a_run_is_refused_by_its_shapes_and_the_session_goes_on():
    g = Graph(symbolic=True)
    y = outer_product(g, g.input([9]))
    session = glassine.InferenceSession(g.model(y), memory_limit="2MiB")
    # 4 TB, which must not even be tried.
    with pytest.raises(glassine.RunError) as caught:
        session.run(None, {"x0": np.ones(1_000_000, np.float32)})
    assert "the memory limit is 2.0 MiB" in str(caught.value)
    assert re.search(r"largest buffers are\n    3\.6 TiB: '.*t[23]", str(caught.value))
    assert "d9 = 1000000" in str(caught.value)
    assert session.run(None, {"x0": np.ones(700, np.float32)})[0].shape == (700,)
    with pytest.raises(glassine.RunError, match="memory limit"):
        session.run(None, {"x0": np.ones(750, np.float32)})


def test_weights_are_refused_whether_or_not_they_are_cached(tmp_path):
    g = Graph()
    model = g.model(g.op("MatMul", g.input([1, 512]), g.constant(g.random([512, 1024]))))
    for _ in ("compiled", "cached"):
        with pytest.raises(glassine.RunError, match=r"2\.0 MiB: 'c0', a weight"):
            glassine.InferenceSession(model, memory_limit=MIB)
        glassine.InferenceSession(model, memory_limit=3 * MIB).run(None, g.feeds)
    with pytest.raises(glassine.RunError, match="memory limit"):
        glassine.compile(model, tmp_path / "libm.so", memory_limit=MIB)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_a_size_that_depends_on_data(backend):
    g = Graph()
    y = g.op("Expand", g.input([1]), g.feed(np.array([10])))
    session = glassine.InferenceSession(g.model(y), memory_limit=MIB, backend=backend)
    assert session.run(None, g.feeds)[0].shape == (10,)
    with pytest.raises(glassine.RunError, match=r"(?s)memory limit.*4\.0 TiB"):
        session.run(None, g.feeds | {"x1": [1 << 40]})


@pytest.mark.parametrize(
    ("carried", "step", "is_refused"),
    [
        ("float[n]", "Neg(a)", False),
        ("float[n]", "Concat <axis = 0> (a, x)", True),
        ("seq(float[n])", "SequenceInsert(a, x)", True),
    ],
)
def test_a_loop_counts_only_what_it_keeps(carried, step, is_refused):
    start = "SequenceEmpty()" if "seq" in carried else "Identity(x)"
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
    g (float[1000] x, int64 count) => ({carried} y) {{
        start = {start}
        y = Loop(count, , start) <body = b (int64 i, bool go, {carried} a)
                => (bool more, {carried} c) {{
            more = Identity(go)
            c = {step}
        }}>
    }}""")
    session = glassine.InferenceSession(model, memory_limit=MIB)
    feeds = {"x": np.ones(1000, np.float32), "count": 2000}
    if is_refused:
        with pytest.raises(glassine.RunError, match="memory limit"):
            session.run(None, feeds)
    assert len(session.run(None, feeds | ({"count": 3} if is_refused else {}))[0]) >= 3


def test_command_line(tmp_path):
    g = Graph(symbolic=True)
    onnx.save(g.model(outer_product(g, g.input([9]))), tmp_path / "model.onnx")

    def run(size):
        command = ["glassine", "run", tmp_path / "model.onnx", "--memory-limit", "1M"]
        return subprocess.run([*command, "--dim", f"d9={size}"], capture_output=True, text=True)

    assert run(100).returncode == 0
    assert (run(1000).returncode, "largest buffers" in run(1000).stderr) == (2, True)
