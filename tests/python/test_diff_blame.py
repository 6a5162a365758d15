"""The guilty rewrite, and small reproducers of wrong numbers, NaNs and failures."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from faults import call
from graphs import Graph
from onnx import numpy_helper, parser

from bench import models

F32 = np.float32


@pytest.fixture
def network(tmp_path):
    """Its nodes are named for the wrong rewrite that each attracts."""
    g = Graph(symbolic=True)

    def layer(x):
        x = g.op(
            "Add", g.op("MatMul", x, g.constant(g.random([16, 16]) / 4)), g.input([16], fixed=[0])
        )
        return g.op("Relu", x)

    def named(name, tensor):
        g.nodes[-1].name = name
        return tensor

    x = layer(g.input([5, 16], fixed=[1]))
    x = layer(g.op("Abs", named("identity", g.op("Mul", x, g.constant(1.001, F32)))))
    x = layer(g.op("Neg", named("gelu", g.op("Mul", x, g.op("Sigmoid", x)))))
    x = layer(g.op("Exp", named("kernel", g.op("Sub", g.op("Tanh", x), x))))
    x = layer(named("axis", g.op("Softmax", x)))
    onnx.save(g.model(x), tmp_path / "network.onnx")
    np.savez(tmp_path / "inputs.npz", **g.feeds)
    return [tmp_path / "network.onnx", "-i", tmp_path / "inputs.npz"]


def diff(folder, fault, *arguments):
    done = call(folder, fault, "glassine", "diff", "--no-cache", "--json", *arguments)
    assert done.returncode in (0, 1), done.stderr
    document = json.loads(done.stdout)
    assert done.returncode == (not document["match"])
    return document


def data_set(folder, side):
    files = sorted((folder / "test_data_set_0").glob(f"{side}_*.pb"))
    return {t.name: numpy_helper.to_array(t) for t in map(onnx.load_tensor, files)}


def ops_of(folder):
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]


@pytest.mark.parametrize(
    ("how", "rewrite", "ops"),
    [
        ("identity", "identity", ["Mul"]),
        ("gelu", "recognize-gelu", ["Sigmoid", "Mul"]),
        ("axis", "merge-transposes", ["Softmax"]),
        ("kernel", None, ["Sub"]),
    ],
)
def test_wrong_rewrite(tmp_path, network, how, rewrite, ops):
    fault, repro = f"wrong-{how}", tmp_path / "repro"
    document = diff(tmp_path, fault, *network, "--save-repro", repro)
    assert (document["first"]["node"], document["rewrite"]) == (how, rewrite)
    assert document["first"]["glassine_at_fault"]
    text = call(tmp_path, fault, "glassine", "diff", "--no-cache", *network).stdout
    if rewrite:
        assert how in document["rewrite_nodes"]
        assert f"avoid it with --disable-rewrite {rewrite}\n" in text
        assert diff(tmp_path, fault, *network, "--disable-rewrite", rewrite)["match"]
    else:
        assert "the kernel is wrong even with no rewrite" in text

    assert ops_of(repro) == ops
    again = [repro / "model.onnx", "--against", repro / "test_data_set_0"]
    assert diff(tmp_path, fault, *again)["first"]["node"] == how
    assert diff(tmp_path, "", *again)["match"]
    peer = onnxruntime.InferenceSession(repro / "model.onnx")
    for name, expected in data_set(repro, "output").items():
        np.testing.assert_allclose(peer.run([name], data_set(repro, "input"))[0], expected, 1e-5)


def test_wrong_rewrite_in_a_real_model(tmp_path):
    repro = tmp_path / "repro"
    document = diff(tmp_path, "wrong-axis", models.fetch("minilm"), "--save-repro", repro)
    assert document["first"]["node"] == "/encoder/layer.0/attention/self/Softmax"
    assert (document["rewrite"], ops_of(repro)) == ("merge-transposes", ["Softmax"])


def run(folder, body, *arguments):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]>\n{body}')
    onnx.save(model, folder / "whole.onnx")
    arguments = [folder / "whole.onnx", "--save-repro", folder / "repro", *arguments]
    return call(folder, "", "glassine", "run", *arguments)


def run_again(folder, *arguments):
    model, inputs = folder / "repro/model.onnx", folder / "repro/test_data_set_0"
    return call(folder, "", "glassine", "run", model, "-i", inputs, *arguments)


LOGARITHM = """g (float[3] x) => (float[3] y) <float one = {1}> {
    a = Abs(x)
    b = Sub(a, one)
    c = Log(b)
    y = Relu(c)
}"""
LOOKUP = """g (int64[2] i) => (float[2] y) <float[3] table = {1, 2, 3}> {
    twice = Add(i, i)
    found = Gather(table, twice)
    y = Exp(found)
}"""
COUNTDOWN = """g (float x) => (float y) <int64 n = {5}> {
    y = Loop(n, , x) <body = b (int64 i, bool go, float a) => (bool more, float c) {
        one = Constant <value_float = 1.0> ()
        more = Identity(go)
        less = Sub(a, one)
        c = Sqrt(less)
    }>
}"""


def test_reproducer_of_a_nan(tmp_path):
    done = run(tmp_path, LOGARITHM, "-i", "[2, 0.5, 3]", "--check-nan")
    assert (done.returncode, ops_of(tmp_path / "repro")) == (1, ["Log"])
    assert "wrote a reproducer of 1 node" in done.stderr
    assert data_set(tmp_path / "repro", "input")["b"].tolist() == [1, -0.5, 2]
    assert np.isnan(data_set(tmp_path / "repro", "output")["c"]).tolist() == [False, True, False]
    assert run_again(tmp_path, "--check-nan").returncode == 1


def test_reproducer_of_a_nan_in_a_loop(tmp_path):
    assert run(tmp_path, COUNTDOWN, "-i", "5", "--check-nan").returncode == 1
    assert ops_of(tmp_path / "repro") == ["Sqrt"]
    assert data_set(tmp_path / "repro", "input") == {"less": -1}


def test_reproducer_of_a_failure_replaces_an_older_one(tmp_path):
    run(tmp_path, LOGARITHM, "-i", "[2, 0.5, 3]", "--check-nan")
    done = run(tmp_path, LOOKUP, "-i", "[1, 2]")
    assert (done.returncode, ops_of(tmp_path / "repro")) == (2, ["Gather"])
    assert data_set(tmp_path / "repro", "input")["twice"].tolist() == [2, 4]
    assert data_set(tmp_path / "repro", "output") == {}
    assert run_again(tmp_path).stderr.splitlines()[0] in done.stderr


def test_diff_saves_a_failure_too(tmp_path):
    run(tmp_path, LOOKUP, "-i", "[0, 1]")
    assert not (tmp_path / "repro").exists()
    arguments = [tmp_path / "whole.onnx", "-i", "[1, 2]", "--save-repro", tmp_path / "repro"]
    assert call(tmp_path, "", "glassine", "diff", *arguments).returncode == 2
    assert ops_of(tmp_path / "repro") == ["Gather"]


def test_reproducer_never_replaces_its_model(tmp_path):
    run(tmp_path, LOOKUP, "-i", "[1, 2]")
    before = (tmp_path / "repro/model.onnx").stat()
    assert run_again(tmp_path, "--save-repro", tmp_path / "repro").returncode == 2
    assert (tmp_path / "repro/model.onnx").stat().st_ino == before.st_ino
