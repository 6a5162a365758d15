"""Probes, checks, profiles and dumps within branches and loops."""

import numpy as np
import onnx.parser
import pytest
from control_flow import GROWING, assert_same, every_engine, floats, growing_feeds, parsed

import glassine


@every_engine
def test_probes_in_a_loop_have_their_iteration(options):
    session, feeds = glassine.InferenceSession(GROWING, **options), growing_feeds(2, 3)
    rows, sums = session.run(None, feeds)
    tensors = session.probe(["node:squash", "op:Loop", "cache"], feeds)
    for i in range(3):
        np.testing.assert_array_equal(tensors[f"total@{i}"], sums[i])
        np.testing.assert_allclose(tensors[f"soft@{i}"], rows[2 + i], 1e-6)
        np.testing.assert_array_equal(tensors[f"cache@{i}"], rows[: 2 + i])
    assert "total@3" not in tensors
    np.testing.assert_array_equal(tensors["sums"], sums)
    assert_same(session.run(["total"], feeds), [sums[-1]])
    with pytest.raises(glassine.RunError, match="did not run"):
        session.run(["total"], growing_feeds(2, 0))


@every_engine
def test_a_nan_is_found_inside_a_loop(options):
    model = parsed("""(float[2] x, int64 trips) => (float[2] y) {
        y = Loop(trips, "", x) <body = l (int64 i, bool go, float[2] v) => (bool on, float[2] u) {
            on = Identity(go)
            [log] w = Log(v)
            u = Add(w, w)
        }>
    }""")
    session, x = glassine.InferenceSession(model, **options), np.float32([100, 0.5])
    assert session.check_nan({"x": x, "trips": np.array(1)}).first is None
    first = session.check_nan({"x": x, "trips": np.array(3)}).first
    assert (first.node, list(first.index)) == ("log", [1])


def test_a_body_reads_a_tensor_that_the_run_stores_later():
    model = parsed("""(float[2] x, int64 trips) => (float[2] y) <float[2] w = {1, 2}> {
        k = Neg(w)
        last = Loop(trips, "", x) <body = l (int64 i, bool go, float[2] v)
                => (bool on, float[2] u) {
            on = Identity(go)
            [abs] m = Abs(k)
            u = Add(v, m)
        }>
        y = Mul(last, k)
    }""")
    session, feeds = glassine.InferenceSession(model), {"x": floats(2), "trips": np.array(2)}
    assert session.check_nan(feeds).first is None
    np.testing.assert_array_equal(session.probe(["node:abs"], feeds)["m@1"], [1, 2])


def test_a_name_in_a_branch_that_only_another_variant_has():
    model = parsed("""(float[2] x, bool c) => (float[] y) {
        y = If(c) <then_branch = t () => (float[2] a) { a = Neg(x) },
                   else_branch = e () => (float b) { inner = Abs(x)
                           b = ReduceSum<keepdims = 0>(inner) }>
    }""")
    session, feeds = glassine.InferenceSession(model), {"x": floats(2), "c": np.array(False)}
    assert_same(session.run(["inner"], feeds), [abs(feeds["x"])])
    assert_same(session.probe("inner", feeds)["inner"], abs(feeds["x"]))
    with pytest.raises(glassine.InputError, match="'nowhere'"):
        session.run(["nowhere"], feeds)


def test_a_profile_adds_up_the_iterations():
    session = glassine.InferenceSession(GROWING)

    def squashes(trips):
        profile = session.profile(growing_feeds(2, trips), runs=2, warmup=0)
        return [kernel for kernel in profile.kernels if "squash" in kernel.nodes]

    assert len(squashes(4)) == len(squashes(1)) > 0
    assert not squashes(0)


@pytest.mark.parametrize("stage", ["graph", "optimized", "kernels", "loops"])
def test_each_stage_of_a_loop_can_be_resumed(tmp_path, stage):
    glassine.compile(GROWING, tmp_path / "m.mlir", emit=stage)
    glassine.compile(tmp_path / "m.mlir", tmp_path / "libm.so")
    feeds = growing_feeds(2, 3)
    assert_same(
        glassine.InferenceSession(tmp_path / "libm.so").run(None, feeds),
        glassine.InferenceSession(GROWING).run(None, feeds),
    )


def test_diff_passes_over_a_tensor_that_only_a_dead_node_of_a_branch_uses():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[4] x, bool c) => (float[4] y) {
          a = Neg(x)
          y = If(c) <then_branch = t () => (float[4] p) { unused = Abs(a)  p = Relu(x) },
                     else_branch = e () => (float[4] q) { q = Exp(x) }>
        }""")
    assert glassine.InferenceSession(model).diff({"x": floats(4), "c": np.array(True)}).match
