"""What `diff` tells of how two models differ, and how it shows its findings."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from control_flow import parsed
from graphs import Graph
from onnx import helper, numpy_helper
from random_graphs import RandomGraph

import glassine

F32 = np.float32
EXPORTS = Path(__file__).parents[1] / "exports"


def network(alpha=0.1, gain=1, extra=None, last="Tanh"):
    g = Graph()
    x = g.input([3, 8])
    for layer in range(3):
        weight = g.random([8, 8]) * F32(gain if layer == 1 else 1)
        x = g.op("LeakyRelu", g.op("MatMul", x, g.constant(weight)), alpha=alpha if layer else 0.1)
        if layer == 0 and extra:
            x = g.op(extra, x)
    return g.model(g.op(last, x)), g.feeds


def renamed(model):
    """Every node, weight and inner tensor gets another name."""
    graph, copy = model.graph, onnx.ModelProto()
    copy.CopyFrom(model)
    inputs = {one.name for one in graph.input} | {""}

    def rename(inner):
        for node in inner.node:
            node.name = f"other_{node.name}"
            for names in (node.input, node.output):
                names[:] = [name if name in inputs else f"other_{name}" for name in names]
            for attribute in node.attribute:
                rename(attribute.g)
        for named in (*inner.input, *inner.initializer, *inner.output):
            named.name = named.name if named.name in inputs else f"other_{named.name}"

    rename(copy.graph)
    return copy


def diff(rename=False, **changes):
    (model, feeds), (other, _) = network(**changes), network()
    return glassine.InferenceSession(model).diff(feeds, renamed(other) if rename else other)


either_way = pytest.mark.parametrize("rename", [False, True], ids=["same names", "renamed"])


@either_way
def test_equal_models_have_no_change(rename):
    result = diff(rename)
    assert (result.match, result.changes, len(result.nodes)) == (True, [], 7)
    assert {pair.by for pair in result.pairs} == {"structure" if rename else "name"}
    assert "the same nodes and weights" in str(result)


@either_way
def test_a_changed_weight(rename):
    result = diff(rename, gain=1.1)
    [change] = result.changes
    assert (change.kind, change.node, change.weights[0].name) == ("changed", "n_t2", "c1")
    assert change.weights[0].error.sqnr_db == pytest.approx(20, abs=0.01)
    assert result.first.node == "n_t2"


@either_way
def test_a_changed_attribute(rename):
    changes = diff(rename, alpha=0.2).changes
    assert [(one.node, one.details) for one in changes] == [
        (node, ["alpha is 0.2, was 0.1"]) for node in ("n_t3", "n_t5")
    ]


@either_way
@pytest.mark.parametrize("extra", ["Abs", "LeakyRelu"])
def test_an_inserted_node_is_the_only_change_though_later_names_shift(rename, extra):
    assert [(one.kind, one.node) for one in diff(rename, extra=extra).changes] == [
        ("added", "n_t2")
    ]


def test_a_removed_node_and_another_op():
    (model, feeds), (other, _) = network(), network(extra="Abs")
    changes = glassine.InferenceSession(model).diff(feeds, other).changes
    assert [(one.kind, one.node, one.other) for one in changes] == [("removed", None, "n_t2")]
    assert diff(last="Sigmoid").changes[0].details == ["its op was Tanh"]


def test_a_quantised_weight_is_compared_by_its_values():
    model, feeds = network()
    weight = numpy_helper.to_array(model.graph.initializer[0])
    codes = numpy_helper.from_array(np.round(weight * 32).astype(np.int8), "codes")
    model.graph.initializer[0].CopyFrom(codes)
    model.graph.initializer.append(numpy_helper.from_array(np.array(1 / 32, F32), "scale"))
    model.graph.node.insert(
        0, helper.make_node("DequantizeLinear", ["codes", "scale"], ["c0"], "dq")
    )
    added, changed = glassine.InferenceSession(model).diff(feeds, network()[0]).changes
    assert (added.kind, added.node, changed.node) == ("added", "dq", "n_t0")
    assert 0 < changed.weights[0].error.max_error <= 1 / 64


def test_codes_are_not_compared_with_floats():
    def lookup(table):
        g = Graph()
        row = g.op("Gather", g.constant(table), g.feed(np.array([1])))
        return g.model(g.op("Cast", row, to=onnx.TensorProto.FLOAT)), g.feeds

    (model, feeds), (other, _) = lookup(np.ones(8, np.uint8)), lookup(np.zeros(8, F32))
    [change] = glassine.InferenceSession(model).diff(feeds, other).changes
    assert (change.details[0], change.weights[0].error) == (
        "'c0' is uint8[8], was float32[8]",
        None,
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_renamed_random_graph_matches_itself(seed):
    g = RandomGraph(seed, steps=14)
    model = g.model(*g.outputs)
    result = glassine.InferenceSession(model, cache=False).diff(g.feeds, renamed(model))
    assert (result.match, result.changes) == (True, []), result


def test_an_input_that_only_the_other_model_has_goes_to_it(tmp_path):
    ours, theirs = Graph(), Graph()
    onnx.save(ours.model(ours.op("Neg", ours.input([2]))), tmp_path / "ours.onnx")
    onnx.save(
        theirs.model(theirs.op("Mul", theirs.input([2]), theirs.input([]))), tmp_path / "b.onnx"
    )
    feeds = {"x0": np.array([1, 2], F32), "x1": np.array(-1, F32)}
    assert glassine.InferenceSession(tmp_path / "ours.onnx").diff(feeds, tmp_path / "b.onnx").match
    (tmp_path / "runs").mkdir()
    np.savez(tmp_path / "runs/0.npz", **feeds)
    for inputs in (["-i", "runs/0.npz"], ["--samples", "runs"]):
        for command in (["diff"], ["report", "-o", "r.html"]):
            arguments = [*command, "ours.onnx", "--against", "b.onnx", *inputs]
            assert "matches" in subprocess.check_output(
                ["glassine", *arguments], cwd=tmp_path, text=True
            )


def test_the_verdict_comes_first_and_the_pairs_on_request():
    command = ["glassine", "diff", EXPORTS / "bert-dynamo.onnx", "--against", EXPORTS / "bert.npz"]
    plain, full = (subprocess.check_output(command + more, text=True) for more in ([], ["--pairs"]))
    assert plain.startswith("matches ")
    assert full.startswith("matches ")
    assert ("paired by" in plain, "paired by" in full) == (False, True)


def test_suspects_leave_out_shape_arithmetic_unless_a_shape_is_wrong():
    g = Graph(symbolic=True)
    x = g.input([2, 6])
    rows = g.op("Gather", g.op("Shape", x), g.integers([0]))
    y = g.op("Neg", g.op("Reshape", x, g.op("Concat", rows, g.integers([-1, 3]), axis=0)))
    session, right = glassine.InferenceSession(g.model(y)), g.run(y)[0]
    assert session.diff(g.feeds, {y: -right}).first.between == ["n_t3", "n_t4"]
    assert len(session.diff(g.feeds, {y: right.reshape(2, 3, 2)}).first.between) == 5


def chain(*ops, prefix="t"):
    """Its nodes and tensors are numbered, as an exporter's are."""
    names = ["x", *(f"{prefix}{number}" for number in range(len(ops)))]
    nodes = "\n".join(f"{names[n + 1]} = {op}({names[n]})" for n, op in enumerate(ops))
    return parsed(f"(float[4] x) => (float[4] {names[-1]}) {{ {nodes} }}")


def compared(model, other):
    return glassine.InferenceSession(model).diff({"x": np.arange(4, dtype=F32)}, other)


@pytest.mark.parametrize("turned", [False, True])
def test_shifted_names_are_no_fault(turned):
    models = chain("Sin", "Identity", "Exp", "Cos", "Tanh"), chain("Sin", "Exp", "Cos", "Tanh")
    result = compared(*(models[::-1] if turned else models))
    assert result.match, result
    assert result.outputs[0].total.max_error == 0
    assert [(one.kind, one.op) for one in result.changes] == [
        ("removed" if turned else "added", "Identity")
    ]


@pytest.mark.parametrize("other", [("Sin", "Exp", "Neg"), ("Sin", "Tanh")])
@pytest.mark.parametrize("prefix", ["t", "u"])
def test_outputs_of_other_names_are_compared_by_position(other, prefix):
    result = compared(chain("Sin", "Exp"), chain(*other, prefix=prefix))
    assert (result.first.op, result.outputs[0].far) == ("Exp", True)


def test_swapped_outputs_are_a_change():
    def model(a, b):
        return parsed(f"(float[4] x) => (float[4] a, float[4] b) {{ a = {a}(x) b = {b}(x) }}")

    result = compared(model("Sin", "Cos"), model("Cos", "Sin"))
    assert not result.match
    assert result.changes[0].details == ["makes the output 'a', made 'b'"]
