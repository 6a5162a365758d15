"""`diff` on small graphs: what it finds, and what it must not."""

import json
import shlex
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from onnx import numpy_helper, parser
from random_graphs import RandomGraph

import glassine

F32 = np.float32
INTERPRETED = {"backend": "interp", "opt_level": 0}


def session_of(g, *outputs, **options):
    return glassine.InferenceSession(g.model(*outputs), cache=False, **options)


def parsed(body):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]>\n{body}')


def network(seed=0, scale=3.0):
    """t0 MatMul, t1 Relu, t2 Div, t3 MatMul, t4 Softmax."""
    g = Graph(seed)
    x = g.op("Relu", g.op("MatMul", g.input([5, 64]), g.constant(g.random([64, 32]) / 8)))
    x = g.op("Div", x, g.constant(scale, F32))
    return g, g.op("Softmax", g.op("MatMul", x, g.constant(g.random([32, 10]))))


def tensors_of(g, *outputs, **options):
    return dict(session_of(g, *outputs, **options).probe("*", g.feeds))


def diff_command(*arguments, cwd=None):
    command = ["glassine", "diff", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("seed", range(30))
def test_healthy_graphs_match(seed):
    g = RandomGraph(seed, steps=14)
    session = session_of(g, *g.outputs)
    outputs = dict(zip(g.outputs, g.run(*g.outputs, opt_level=0), strict=True))
    for against in ("reference", outputs):
        result = session.diff(g.feeds, against)
        assert (result.match, result.first, result.rewrite) == (True, None, None), result


def test_only_the_node_that_makes_an_error_is_blamed():
    g, y = network()
    other, _ = network(scale=3.3)
    result = session_of(g, y).diff(g.feeds, other.model(y))
    assert (result.first.node, result.first.op, result.first.tensor) == ("n_t2", "Div", "t2")
    assert not result.first.glassine_at_fault
    assert [row.verdict for row in result.nodes] == ["ok", "ok", "fault", "ok", "ok"]
    assert result.ranking[0].node == "n_t2"
    made, inherited = result.nodes[2], result.nodes[3]
    assert made.own.sqnr_db == pytest.approx(20, abs=0.01)
    assert made.own.cosine == pytest.approx(1)
    assert inherited.own.sqnr_db > 100
    assert inherited.total.sqnr_db == pytest.approx(20, abs=0.01)

    ours, theirs = tensors_of(g, y)["t2"], tensors_of(other, y)["t2"]
    index = tuple(result.first.index)
    assert index == np.unravel_index(np.abs(ours - theirs).argmax(), ours.shape)
    assert (result.first.actual, result.first.expected) == (ours[index], theirs[index])


def test_sparse_reference_names_what_lies_between():
    g, y = network()
    saved = tensors_of(network(scale=7.0)[0], y)
    first = session_of(g, y).diff(g.feeds, {name: saved[name] for name in ("t0", "t3", y)}).first
    assert (first.tensor, first.last_good) == ("t3", "t0")
    assert first.between == ["n_t1", "n_t2", "n_t3"]
    assert first.constants == {"c1": 3.0}


def test_a_small_fault_shows_through_many_layers():
    def deep(scale):
        g = Graph()
        x = g.op("Mul", g.input([4, 128]), g.constant(scale, F32))
        for _ in range(20):
            x = g.op("Relu", g.op("MatMul", x, g.constant(g.random([128, 128]) / 8)))
        return g, x

    (g, y), (other, _) = deep(1.0), deep(1.002)
    assert not session_of(g, y).diff(g.feeds, {y: other.run(y)[0]}).match


@pytest.mark.parametrize("level", [0, 2])
def test_tolerance_follows_the_length_of_sums(level):
    g = Graph()
    x = g.feed(np.full([2, 200_000], 0.1, F32))
    outputs = g.op("ReduceSum", x, g.integers([1])), g.op("MatMul", x, g.input([200_000, 3]))
    session = session_of(g, *outputs, opt_level=level)
    assert session.diff(g.feeds).match
    assert not session.diff(g.feeds, rtol=0, atol=0).match


def test_cancellation_is_no_fault():
    g = Graph()
    large = g.constant(1e6, F32)
    y = g.op("Sub", g.op("Add", g.op("Mul", g.input([100]), g.input([100])), large), large)
    assert session_of(g, y).diff(g.feeds).match


@pytest.mark.parametrize("mask", [-1e4, np.finfo(F32).min, -np.inf])
def test_masks_hide_no_fault(mask):
    g = Graph()
    scores = g.op("Add", g.input([4, 8]), g.feed(np.array([0] * 3 + [mask] * 5, F32)))
    y = g.op("Softmax", scores)
    saved = tensors_of(g, y)
    saved[scores][:, 3:] = -65504
    assert session_of(g, y).diff(g.feeds, saved).first is None
    saved[scores][2, 1] += 1e-3
    assert session_of(g, y).diff(g.feeds, saved).first.index == [2, 1]


def test_given_tolerances_replace_the_defaults():
    g, y = network()
    session, other = session_of(g, y), network(scale=3.03)[0].model(y)
    assert not session.diff(g.feeds, other).match
    assert session.diff(g.feeds, other, rtol=0.02).match
    assert session.diff(g.feeds, other, atol=0.1).match
    assert not session.diff(g.feeds, other, rtol=0.001, atol=1e-4).match
    with pytest.raises(glassine.Error, match="0 or more"):
        session.diff(g.feeds, rtol=-1)


NEAR = np.array([1, 3, 3 * (1 + 2**-23), 0.4], F32)
STEPS = {
    "Floor": (lambda g, x: g.op("Floor", x), [[1, 2, 3, 0]], [[1, 3, 3, 1]]),
    "Less": (lambda g, x: g.op("Less", x, g.constant(3, F32)), [[1, 1, 0, 1]], [[0, 0, 0, 1]]),
    "ArgMax": (
        lambda g, x: g.op("ArgMax", g.op("Concat", x, g.op("Neg", x), axis=0), axis=1),
        [[1], [3]],
        [[2], [0]],
    ),
}


@pytest.mark.parametrize("op", STEPS)
def test_near_tie_is_no_fault(op):
    step, tied, wrong = STEPS[op]
    g = Graph()
    # A product of whole numbers would be exact, and leave no room for a tie.
    y = step(g, g.op("Mul", g.feed(NEAR[None] / 2), g.feed(np.full(4, 2, F32))))
    session, dtype = session_of(g, y), g.run(y)[0].dtype
    result = session.diff(g.feeds, {y: np.array(tied, dtype)})
    assert (result.match, result.nodes[0].verdict) == (True, "tie")
    assert session.diff(g.feeds, {y: np.array(wrong, dtype)}).first.op == op


def test_near_tie_in_top_k():
    model = parsed("""g (float[4] x, float[4] one) => (float[3] v, int64[3] i) <int64[1] k = {3}> {
        p = Mul(x, one)
        v, i = TopK(p, k)
    }""")
    session, feeds = glassine.InferenceSession(model), {"x": NEAR, "one": np.ones(4, F32)}
    assert session.diff(feeds, {"i": np.array([1, 2, 0])}).nodes[0].verdict == "tie"
    assert session.diff(feeds, {"i": np.array([2, 1, 3])}).first.index == [2]


@pytest.mark.parametrize(("threshold", "verdict"), [(1 / 3, "tie"), (0.4, "shape")])
def test_near_tie_in_nms(threshold, verdict):
    g = Graph()
    boxes = g.feed(np.array([[[0, 0, 1, 2], [0, 1, 1, 3]]], F32))
    scores = g.feed(np.array([[[0.9, 0.8]]], F32))
    y = g.op("NonMaxSuppression", boxes, scores, g.integers([5]), g.constant([threshold], F32))
    other = np.array([[0, 0, 0], [0, 0, 1]])[: 3 - len(g.run(y)[0])]
    assert session_of(g, y).diff(g.feeds, {y: other}).nodes[0].verdict == verdict


def test_random_ops_reuse_the_real_draws():
    g = Graph()
    x = g.input([50])
    noisy = g.op("Add", x, g.op("RandomNormalLike", x))
    y = g.op("Exp", noisy)
    session = session_of(g, y)
    result = session.diff(g.feeds)
    assert result.match
    assert result.nodes[-1].total.sqnr_db > 100

    theirs = g.random([50])
    assert session.diff(g.feeds, {noisy: theirs, y: np.exp(theirs)}).match
    assert session.diff(g.feeds, {noisy: theirs, y: np.exp2(theirs)}).first.op == "Exp"


def test_different_shape_is_its_own_finding():
    g, y = network()
    saved = tensors_of(g, y)
    saved["t1"] = saved["t1"].T
    result = session_of(g, y).diff(g.feeds, saved)
    first = result.first
    assert (first.node, first.kind, first.index) == ("n_t1", "shape", None)
    assert (first.expected, first.actual) == ([32, 5], [5, 32])
    assert [row.verdict for row in result.nodes] == ["ok", "shape", "ok", "ok", "ok"]


def test_nan_on_one_side_only_is_a_fault():
    g = Graph()
    y = g.op("Log", g.feed(np.array([-1, 0, 2], F32)))
    session, expected = session_of(g, y), np.array([np.nan, -np.inf, np.log(2)], F32)
    assert session.diff(g.feeds, {y: expected}).match
    expected[2] = np.nan
    first = session.diff(g.feeds, {y: expected}).first
    assert first.index == [2]
    assert np.isnan(first.expected)


def test_large_integers_are_compared_exactly():
    g = Graph()
    y = g.op("Neg", g.feed(np.array([2**60])))
    assert not session_of(g, y).diff(g.feeds, {y: np.array([1 - 2**60])}).match


def loop_model(limit):
    return parsed(f"""g (float[3] x) => (float[3] y) <int64 n = {{5}}> {{
        y = Loop(n, , x) <body = b (int64 i, bool go, float[3] a) => (bool more, float[3] c) {{
            two = Constant <value_float = 2.0> ()
            most = Constant <value_float = {limit}> ()
            more = Identity(go)
            twice = Mul(a, two)
            c = Min(twice, most)
        }}>
    }}""")


def test_fault_in_a_loop_has_its_iteration(tmp_path):
    session, feeds = glassine.InferenceSession(loop_model(99.0)), {"x": np.array([0, 1, 0], F32)}
    assert session.diff(feeds).match
    first = session.diff(feeds, loop_model(9.0), save_repro=tmp_path).first
    assert (first.op, first.iterations, first.expected, first.actual) == ("Min", [3], 9, 16)
    again = glassine.InferenceSession(tmp_path / "model.onnx")
    assert again.diff(against=tmp_path / "test_data_set_0").first.expected == 9


def test_float16_copy_matches_until_it_overflows():
    def model(dtype):
        g = Graph()
        x = g.feed(g.random([4, 64]).astype(dtype))
        x = g.op("MatMul", x, g.constant(g.random([64, 16]), dtype))
        return g.model(g.op("Mul", g.op("Tanh", x), g.op("Mul", x, x)))

    session, x = glassine.InferenceSession(model(F32)), Graph(1).random([4, 64])
    assert session.diff({"x0": x}, model(np.float16)).match
    first = session.diff({"x0": x * 30}, model(np.float16)).first
    assert (first.tensor, first.expected) == ("t2", np.inf)


@pytest.mark.parametrize("level", ["disable", "basic", "extended", "all"])
def test_onnxruntime_at_each_level(level):
    g = Graph()
    conv = g.op("Conv", g.input([1, 3, 8, 8]), g.constant(g.random([5, 3, 3, 3])))
    y = g.op("Flatten", g.op("Relu", conv))
    result = session_of(g, y).diff(g.feeds, "onnxruntime", ort_level=level)
    assert result.match
    is_fused = level in ("extended", "all")
    assert (conv in [pair.tensor for pair in result.pairs]) != is_fused


def test_onnxruntime_differs_on_an_empty_mean():
    g = Graph()
    y = g.op("ReduceMean", g.input([2, 0]), g.integers([1]))
    first = session_of(g, y).diff(g.feeds, "onnxruntime").first
    assert (first.op, first.expected, first.glassine_at_fault) == ("ReduceMean", 0, False)


def test_no_pair_is_an_error():
    g, y = network()
    with pytest.raises(glassine.InputError, match=r"could be paired[^']*'stranger'"):
        session_of(g, y).diff(g.feeds, {"stranger": np.ones(7, F32)})


def test_other_inputs_are_refused():
    g, y = network()
    with pytest.raises(glassine.InputError, match="input 'x0' is not the one"):
        session_of(g, y).diff({"x0": g.feeds["x0"] + 1}, tensors_of(g, y))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("names", [{"hidden": "t1"}, {"t1": "hidden"}])
def test_map_file(tmp_path, encoding, names):
    g, y = network()
    (tmp_path / "map.json").write_text(json.dumps(names), encoding)
    saved = {"hidden": -tensors_of(g, y)["t1"]}
    result = session_of(g, y).diff(g.feeds, saved, map=tmp_path / "map.json")
    assert [(p.reference, p.tensor, p.by) for p in result.pairs] == [("hidden", "t1", "map")]
    assert result.first.tensor == "t1"


@pytest.mark.parametrize(
    ("names", "message"),
    [({"hiden": "t1"}, "'hiden', which the reference"), ({"hidden": "t11"}, "did you mean 't1'")],
)
def test_map_with_an_unknown_name(names, message):
    g, y = network()
    with pytest.raises(glassine.InputError, match=message):
        session_of(g, y).diff(g.feeds, {"hidden": np.ones(3)}, map=names)


def test_command_line(tmp_path):
    g, y = network()
    model = g.model(y)
    model.graph.node[2].name = "it's $(a) *name*"
    onnx.save(model, tmp_path / "my model.onnx")
    np.savez(tmp_path / "saved.npz", **tensors_of(network(scale=4.0)[0], y))
    assert diff_command("my model.onnx", cwd=tmp_path).returncode == 0

    arguments = ["my model.onnx", "--against", "saved.npz", "--threads", 1]
    done = diff_command(*arguments, "--json", cwd=tmp_path)
    document = json.loads(done.stdout)
    assert (done.returncode, document["match"], document["rewrite"]) == (1, False, None)
    first = document["first"]
    assert (first["node"], first["op"], first["tensor"]) == ("it's $(a) *name*", "Div", "t2")
    assert first["actual"] == pytest.approx(first["expected"] * 4 / 3)

    assert first["trace"] in diff_command(*arguments, cwd=tmp_path).stdout
    trace = subprocess.check_output([*shlex.split(first["trace"]), "--json"], cwd=tmp_path)
    store = [line for line in json.loads(trace)["lines"] if line["kind"] == "store"][-1]
    assert store["index"] == first["index"]
    assert store["after"] == pytest.approx(first["actual"])


def test_reproducer_of_a_difference_loads_in_onnxruntime(tmp_path):
    g, y = network()
    other = network(scale=4.0)[0]
    assert session_of(g, y).diff(g.feeds, other.model(y), save_repro=tmp_path).repro
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    given, expected = (
        numpy_helper.to_array(onnx.load_tensor(tmp_path / f"test_data_set_0/{side}_0.pb"))
        for side in ("input", "output")
    )
    [actual] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"t1": given})
    np.testing.assert_array_equal(expected, tensors_of(other, y)["t2"])
    np.testing.assert_allclose(actual, given / 3, rtol=1e-6)
    np.testing.assert_array_equal(given, tensors_of(other, y)["t1"])


def test_a_dead_node_that_would_fail_is_left_out():
    model = parsed(
        "g (float[4] x, int64 i) => (float[4] y) { d = Gather(x, i) e = Exp(d) y = Relu(x) }"
    )
    session = glassine.InferenceSession(model, cache=False)
    feeds = {"x": np.ones(4, F32), "i": np.array(100)}
    for against in ("reference", model):
        result = session.diff(feeds, against)
        assert result.match
        assert [row.tensor for row in result.nodes] == ["y"]
    assert session.diff(feeds, {"y": np.zeros(4, F32)}).first.op == "Relu"
    with pytest.raises(glassine.RunError, match="ONNX Runtime could not run the model"):
        session.diff(feeds, "onnxruntime")


def test_the_other_side_gets_bound_inputs():
    text = "g (float[4] x, float[4] w) => (float[4] y) { y = Add(x, w) }"
    feeds = {"x": np.ones(4, F32)}
    session = glassine.InferenceSession(parsed(text), bind={"w": np.full(4, 3, F32)}, cache=False)
    assert session.diff(feeds, "onnxruntime").match
    first = session.diff(feeds, parsed(text.replace("Add", "Sub"))).first
    assert (first.expected, first.actual) == (-2, 4)


def test_judging_nothing_is_not_a_match():
    g = Graph()
    x = g.input([50])
    y = g.op("Add", x, g.op("RandomNormalLike", x))
    with pytest.raises(glassine.InputError, match="could be judged"):
        session_of(g, y).diff(g.feeds, {y: g.random([50])})


def test_arguments_that_the_exporter_dropped_are_passed_over():
    model = parsed("g (float[4] a, float b) => (float[4] y) { y = Mul(a, b) }")
    session = glassine.InferenceSession(model, cache=False)
    x = np.arange(4, dtype=F32)
    arguments = {"ids": np.arange(4), "unused": np.ones(3, F32), "x": x, "k": np.array(2.0)}
    capture = {f"#input:{name}": array for name, array in arguments.items()} | {"#0": 2 * x}
    assert session.diff(against=capture).match
    # Either of two could be meant.
    with pytest.raises(glassine.InputError, match=r"'a'.* missing"):
        session.diff(against=capture | {"#input:unused": x + 1})


def test_a_finding_outlives_a_reproducer_that_cannot_be_written(tmp_path):
    g, y = network()
    (tmp_path / "taken").touch()
    with pytest.warns(glassine.GlassineWarning, match="no reproducer was written"):
        result = session_of(g, y).diff(
            g.feeds, network(scale=3.3)[0].model(y), save_repro=tmp_path / "taken"
        )
    assert (result.first.op, result.repro) == ("Div", None)


def modules_of(*layers):
    """A chain of (module, op), in which each Mul is by 2."""
    g = Graph()
    x = g.input([64])
    for _, op in layers:
        x = g.op(op, x, *([g.constant(2, F32)] if op == "Mul" else []))
    model = g.model(x)
    for node, (module, op) in zip(model.graph.node, layers, strict=True):
        node.name = f"/{module}/{op}"
    return glassine.InferenceSession(model, cache=False), g.feeds, next(iter(g.feeds.values()))


def test_a_tensor_that_hardly_varies_does_not_clear_those_before_it():
    squash = [(f"s{i}", "Sigmoid") for i in range(5)]
    session, feeds, x = modules_of(("scale", "Mul"), *squash)
    capture = {"scale#0": (y := 3 * x)}
    for module, _ in squash:
        capture[f"{module}#0"] = y = 1 / (1 + np.exp(-y))
    result = session.diff(feeds, capture)
    assert result.pairs[-1].by == "value"
    assert result.first.between == ["/scale/Mul"]


def test_a_module_folded_into_the_next_does_not_take_an_activation():
    session, feeds, x = modules_of(("scale", "Mul"), ("relu", "Relu"), ("norm", "Mul"))
    y = np.maximum(-2 * x, 0)
    capture = {"scale#0": -2 * x, "relu#0": y, "folded#0": 4 * y, "norm#0": 2 * y}
    result = session.diff(feeds, capture)
    assert result.unpaired == ["folded#0"]
    assert [row.verdict for row in result.nodes] == ["fault", "ok", "ok"]


def test_no_trace_is_offered_for_a_node_that_reads_a_sequence():
    model = parsed("""g (float[2, 3] x) => (float[2, 3] y) {
        s = SplitToSequence(x)
        y = ConcatFromSequence<axis = 0>(s)
    }""")
    x = np.ones((2, 3), F32)
    first = glassine.InferenceSession(model, cache=False).diff({"x": x}, {"y": -x}).first
    assert (first.op, first.trace) == ("ConcatFromSequence", None)
