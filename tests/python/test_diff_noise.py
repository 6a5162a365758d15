"""What `diff` excuses as a tie or as rounding, and what it does not."""

import numpy as np
import onnx
import pytest
from faults import call
from graphs import Graph
from onnx import helper

import glassine

F32 = np.float32
#: The scores at 1 and 2 are tied.
SCORES = np.array([1, 3, 3 * (1 + 2**-23), 0.4, 2], F32)
TABLE = np.random.default_rng(1).standard_normal([5, 6]).astype(F32)


def chooser(op, rows, mixes):
    """Looks up the best of each row's scores in a table, and scales that. Gives the model's session
    and feeds, and what the output is for any choices."""
    g = Graph()
    scores = g.op("Mul", g.feed(np.tile(SCORES / 2, [rows, 1])), g.feed(np.full(5, 2, F32)))
    if op == "ArgMax":
        best = g.op("ArgMax", scores, axis=1)
    else:
        g.nodes.append(helper.make_node("TopK", [scores, g.integers([1])], ["top", best := "best"]))
    y = g.op("Mul", g.op("Gather", g.constant(TABLE), best), g.constant(0.5, F32))
    y = g.op("ReduceSum", y, g.integers([0])) if mixes else y

    def output(choices):
        looked_up = TABLE[np.reshape(choices, [rows, 1])] / 2
        return {y: looked_up.sum(0, keepdims=True) if mixes else looked_up}

    return glassine.InferenceSession(g.model(y)), g.feeds, output


@pytest.mark.parametrize(("rows", "mixes"), [(1, False), (3, True), (100, False)])
@pytest.mark.parametrize("op", ["ArgMax", "TopK"])
def test_a_tie_excuses_its_rivals_and_nothing_else(op, rows, mixes):
    session, feeds, output = chooser(op, rows, mixes)
    choices = [1 + row % 2 for row in range(rows)]
    result = session.diff(feeds, output(choices))
    assert (result.match, result.nodes[-1].verdict) == (True, "tie")
    assert not session.diff(feeds, output([4, *choices[1:]])).match
    for tied in (choices, [2] * rows):
        slightly_off = {name: value * F32(1.01) for name, value in output(tied).items()}
        assert not session.diff(feeds, slightly_off).match


@pytest.mark.parametrize("op", ["ArgMax", "TopK"])
def test_more_ties_than_can_be_tried_together_are_no_fault(op):
    session, feeds, output = chooser(op, 40, mixes=True)
    assert session.diff(feeds, output([1, 2] * 20)).match


def test_a_tied_arg_max_does_not_take_any_index():
    g = Graph()
    y = g.op("ArgMax", g.op("Mul", g.feed(SCORES / 2), g.feed(np.full(5, 2, F32))))
    session = glassine.InferenceSession(g.model(y))
    verdicts = [session.diff(g.feeds, {y: np.array([i])}).nodes[0].verdict for i in range(5)]
    assert verdicts == ["fault", "tie", "ok", "fault", "fault"]


def cancelling(seed):
    """A long sum, and then the removal of nearly all of it."""
    g = Graph(seed)
    x, w = g.random([16, 2048]) + 1, g.random([2048, 32]) + 1
    product = g.op("MatMul", g.feed(x), g.constant(w))
    return g, product, g.op("Relu", g.op("Sub", product, g.constant(1900, F32)))


@pytest.mark.parametrize("seed", range(3))
def test_a_reference_that_fuses_differently_shows_no_fault(seed):
    g, product, y = cancelling(seed)
    fused, apart = (glassine.InferenceSession(g.model(*ends)) for ends in ([y], [y, product]))
    saved = dict(fused.probe("*", g.feeds))
    for session, against in [(apart, saved), (apart, fused), (fused, apart)]:
        result = session.diff(g.feeds, against)
        assert result.match, result
    assert not apart.diff(g.feeds, saved | {y: saved[y] * F32(1.01)}).match


def test_winograd_is_allowed_its_rounding():
    g = Graph()
    weights = g.constant(g.random([64, 64, 3, 3]))
    model = g.model(g.op("Conv", g.input([1, 64, 28, 28]), weights, pads=[1] * 4))
    assert 'gl.approximation = "winograd"' in glassine.compile(model, emit="loops")
    assert glassine.InferenceSession(model).diff(g.feeds).match


def test_a_plain_convolution_is_not_allowed_as_much(tmp_path):
    g = Graph()
    y = g.op("Conv", g.input([1, 1, 16, 16]), g.constant(g.random([1, 1, 3, 3])))
    onnx.save(g.model(g.op("Mul", y, g.constant(1.00002, F32))), tmp_path / "m.onnx")
    arguments = ["diff", tmp_path / "m.onnx", "--no-cache", "--disable-rewrite", "fold-batch-norm"]
    done = call(tmp_path, "wrong-identity", "glassine", *arguments)
    assert "this is Glassine's fault, in the rewrite 'identity'" in done.stdout


@pytest.mark.parametrize("rows", [4, 12])
def test_ties_that_only_count_together_are_no_fault(rows):
    g = Graph()
    scores = g.op("Mul", g.feed(np.tile(SCORES / 2, [rows, 1])), g.feed(np.full(5, 2, F32)))
    y = g.op("ReduceMax", g.op("ArgMax", scores, axis=1), keepdims=0)
    assert glassine.InferenceSession(g.model(y)).diff(g.feeds, {y: np.array(1)}).match
