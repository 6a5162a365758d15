"""The module and the source line that an exporter has left in a node's metadata."""

import numpy as np
import pytest
from graphs import Graph

import glassine

F32 = np.float32
ORIGIN = "in head.pick at net.py:12)"


def exported(op, *operands):
    """The op of an input and constants, with the metadata that dynamo would give it."""
    g = Graph()
    x = g.op("Mul", g.feed(np.array([-1, 0, 7], F32)), g.constant(2, F32))
    y = g.op(op, *(operand(g, x) for operand in operands))
    node = g.nodes[-1]
    node.name = "node_view_18"
    node.metadata_props.add(
        key="pkg.torch.onnx.name_scopes", value="['', 'head', 'head.pick', 'v']"
    )
    trace = 'File "/home/someone/net.py", line 12, in forward\n    return x.view(-1)'
    node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return g.model(y), g.feeds


def same(g, x):
    return x


def test_an_error_on_import():
    model, _ = exported("Reshape", same, lambda g, x: g.integers([2, 2]))
    with pytest.raises(glassine.ModelError) as error:
        glassine.InferenceSession(model)
    assert f"node 'node_view_18' (Reshape, {ORIGIN}: " in str(error.value)


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_an_error_in_a_run(backend):
    model, feeds = exported("Gather", same, lambda g, x: g.op("Cast", x, to=7))
    with pytest.raises(glassine.RunError) as error:
        glassine.InferenceSession(model, backend=backend).run(None, feeds)
    assert f"node 'node_view_18' (Gather, {ORIGIN}: index 14" in str(error.value)


def test_a_check_and_a_diff():
    model, feeds = exported("Log", same)
    session = glassine.InferenceSession(model)
    assert f"(Log, {ORIGIN} makes nan" in str(session.check_nan(feeds))
    result = session.diff(feeds, exported("Exp", same)[0])
    assert f"first fault: node 'node_view_18' (Log, {ORIGIN}" in str(result)
    assert "  head.pick net.py:12" in str(result)
    assert result.first.source == result.ranking[0].source == "/home/someone/net.py:12"


def test_a_profile_and_a_library_that_keeps_no_folder(tmp_path):
    model, feeds = exported("Softmax", same)
    library = glassine.compile(model, tmp_path / "libm.so").library
    assert b"someone" not in (tmp_path / "libm.so").read_bytes()
    for source in (model, library):
        profile = glassine.InferenceSession(source).profile(feeds, runs=1)
        assert (profile.kernels[-1].module, profile.kernels[-1].source) == (
            "head.pick",
            "net.py:12",
        )
        assert "head.pick net.py:12" in str(profile)
