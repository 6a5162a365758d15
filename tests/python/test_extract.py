"""`glassine extract`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from control_flow import parsed
from onnx import numpy_helper
from random_graphs import RandomGraph

import glassine

DIGITS = Path(__file__).parents[2] / "examples/digits"
EXPORTS = Path(__file__).parents[1] / "exports"
SEVEN = {"image": np.load(DIGITS / "seven.npy")}
POOLED, ACTIVATED = "/block1/pool/MaxPool_output_0", "/block2/relu/Relu_output_0"


def recorded(folder, side):
    files = sorted((folder / "test_data_set_0").glob(f"{side}_*.pb"))
    return {t.name: numpy_helper.to_array(t) for t in map(onnx.load_tensor, files)}


def command(*arguments):
    words = ["glassine", "extract", DIGITS / "digits.onnx", "-i", DIGITS / "seven.npy", *arguments]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_part_runs_by_itself_on_the_recorded_inputs(tmp_path):
    done = command("--from", POOLED, "--to", ACTIVATED, "-o", tmp_path, "--json")
    assert json.loads(done.stdout) == {
        "path": str(tmp_path / "model.onnx"),
        "nodes": 3,
        "inputs": [POOLED],
        "outputs": [ACTIVATED],
        "error": None,
    }
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    whole = glassine.InferenceSession(DIGITS / "digits.onnx")
    given, made = whole.run([POOLED, ACTIVATED], SEVEN)
    np.testing.assert_array_equal(recorded(tmp_path, "input")[POOLED], given)
    np.testing.assert_allclose(recorded(tmp_path, "output")[ACTIVATED], made, atol=1e-5)
    [batch] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {POOLED: given.repeat(3, 0)}
    )
    np.testing.assert_allclose(batch[2:], made, atol=1e-5)
    again = ["glassine", "diff", tmp_path / "model.onnx", "--against", tmp_path / "test_data_set_0"]
    assert subprocess.check_output(again, text=True).startswith("matches")


@pytest.mark.parametrize("seed", range(12))
def test_any_tensor_can_be_cut_at(tmp_path, seed):
    g = RandomGraph(seed, steps=12)
    session = glassine.InferenceSession(g.model(*g.outputs), cache=False)
    maker = g.nodes[-1]
    end = maker.output[0]
    part = session.extract(tmp_path, g.feeds, inputs=maker.input[0], outputs=end)
    assert part.inputs[0] == maker.input[0]
    result = glassine.InferenceSession(part.path).diff(
        recorded(tmp_path, "input"), {end: session.run([end], g.feeds)[0]}, rtol=1e-2
    )
    assert result.match, result


def test_a_layer_brings_what_else_it_needs_and_serves_any_length(tmp_path):
    model = onnx.load(EXPORTS / "bert-torchscript.onnx")
    session = glassine.InferenceSession(model)
    norms = [node.output[0] for node in model.graph.node if node.op_type == "LayerNormalization"]

    def feeds_of(length):
        return {one.name: np.ones([1, length], np.int64) for one in session.get_inputs()}

    part = session.extract(tmp_path, feeds_of(4), inputs=norms[0], outputs=norms[2])
    assert "attention_mask" in part.inputs
    feeds = dict(zip(part.inputs, session.run(part.inputs, feeds_of(7)), strict=True))
    [actual] = onnxruntime.InferenceSession(part.path).run(None, feeds)
    np.testing.assert_allclose(actual, session.run([norms[2]], feeds_of(7))[0], atol=1e-4)


FLOW = parsed("""(float[2] x, int64 trips, bool flip) => (float[2] y) <bool yes = {1}> {
    start = Neg(x)
    last = Loop(trips, yes, start)
    <body = b (int64 i, bool c, float[2] v) => (bool go, float[2] w) {
        go = Identity(c)
        twice = Add(v, v)
        w = Add(twice, x)
    }>
    y = If(flip) <then_branch = t () => (float[2] a) { a = Abs(last) },
                  else_branch = e () => (float[2] b) { b = Exp(last) }>
}""")
FLOW_FEEDS = {"x": np.array([1, 2], np.float32), "trips": np.array(3), "flip": np.array(True)}


@pytest.mark.parametrize("options", [{}, {"bind": {"flip": True}}], ids=["open", "settled"])
def test_loops_and_branches_come_along_whole(tmp_path, options):
    feeds = {name: value for name, value in FLOW_FEEDS.items() if not (options and name == "flip")}
    session = glassine.InferenceSession(FLOW, **options)
    part = session.extract(tmp_path, feeds, inputs="start", outputs="y")
    [y] = onnxruntime.InferenceSession(part.path).run(None, recorded(tmp_path, "input"))
    assert y.tolist() == recorded(tmp_path, "output")["y"].tolist() == [1, 2]


def test_a_part_of_a_loop_has_the_first_iteration(tmp_path):
    session = glassine.InferenceSession(FLOW)
    session.extract(tmp_path, FLOW_FEEDS, inputs="twice", outputs="w")
    assert recorded(tmp_path, "input")["twice"].tolist() == [-2, -4]
    with pytest.raises(glassine.InputError, match="'b' is in a branch or a loop that does not run"):
        session.extract(tmp_path, FLOW_FEEDS, outputs="b")
    with pytest.raises(glassine.InputError, match="not in the same branch or loop body"):
        session.extract(tmp_path, FLOW_FEEDS, outputs=["w", "y"])


def test_a_part_of_a_branch_has_the_files_names_and_what_comes_before(tmp_path):
    model = parsed("""(float[2, 2] x, int64[1] axes, bool flip) => (float[?, ?] y) {
        e = Exp(x)
        sum = ReduceSum(e, axes)
        y = If(flip) <then_branch = t () => (float[?, ?] a) { a = Abs(sum) },
                      else_branch = f () => (float[?, ?] a) { a = Neg(sum) }>
    }""")
    feeds = {"x": np.zeros([2, 2], np.float32), "axes": [1], "flip": False}
    part = glassine.InferenceSession(model).extract(tmp_path, feeds, inputs="e", outputs="a")
    assert (part.inputs, part.outputs) == (["e", "axes"], ["a"])
    assert recorded(tmp_path, "output")["a"].tolist() == [[-2], [-2]]


def test_one_result_of_a_node_can_be_cut_at(tmp_path):
    model = parsed("""(float[4] x) => (float[2] y) {
        a, b = Split<num_outputs = 2>(x)
        y = Add(a, b)
    }""")
    feeds = {"x": np.arange(4, dtype=np.float32)}
    part = glassine.InferenceSession(model).extract(tmp_path, feeds, inputs="a", outputs="y")
    [y] = onnxruntime.InferenceSession(part.path).run(None, feeds | {"a": np.zeros(2, np.float32)})
    assert y.tolist() == [2, 3]


def test_the_part_before_a_failure_can_be_had(tmp_path):
    model = parsed("""(float[3] x, int64[1] i) => (float[1] y) {
        soft = Softmax(x)
        [pick] picked = Gather(soft, i)
        y = Softmax(picked)
    }""")
    session, feeds = glassine.InferenceSession(model), {"x": [1.0, 2, 3], "i": [7]}
    part = session.extract(tmp_path, feeds, inputs="soft", outputs="picked")
    assert "no expected outputs, since it fails: node 'pick'" in str(part)
    with pytest.raises(glassine.RunError, match="node 'pick'"):
        session.extract(tmp_path, feeds, inputs="picked", outputs="y")


def test_a_refusal_names_its_cause_and_loses_nothing(tmp_path):
    own = tmp_path / "own"
    own.mkdir()
    (own / "model.onnx").write_bytes((DIGITS / "digits.onnx").read_bytes())
    for arguments, message in [
        (["--to", ACTIVATED], "name the folder with -o"),
        (["-o", tmp_path], "name the part's outputs with --to"),
        (["--to", ACTIVATED[:-1], "-o", tmp_path], ACTIVATED),
        (["--to", "image", "-o", tmp_path], "'image' is an input or a weight"),
        (["--from", ACTIVATED, "--to", POOLED, "-o", tmp_path], f"reads '{ACTIVATED}'"),
        (["--from", POOLED, "--to", POOLED, "-o", tmp_path], "both --from and --to"),
        (["--to", POOLED, "-o", own], "it is a model"),
    ]:
        done = command(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
    assert sorted(tmp_path.rglob("*")) == [own, own / "model.onnx"]
    assert (own / "model.onnx").read_bytes() == (DIGITS / "digits.onnx").read_bytes()
