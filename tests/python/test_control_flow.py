"""Branches, loops and sequences, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

import glassine

ENGINES = [{}, {"opt_level": 0}, {"backend": "interp"}]
every_engine = pytest.mark.parametrize("options", ENGINES, ids=str)
onnxruntime.set_default_logger_severity(4)


def parsed(graph, opset=21):
    text = f'<ir_version: 10, opset_import: ["": {opset}]> g {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def assert_same(actual, expected):
    if isinstance(expected, list):
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
    elif expected is None:
        assert actual is None
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Runs a model on each of the feeds, and returns how many libraries that took."""
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path))

    def run(model, all_feeds, options):
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        peer = onnxruntime.InferenceSession(model, settings)
        session = glassine.InferenceSession(model, **options)
        for feeds in all_feeds:
            assert_same(session.run(None, feeds), peer.run(None, feeds))
        return max(len(list(tmp_path.rglob("*.so"))), 1)

    return run


# The cache grows by a row in each iteration, until the total passes a limit.
GROWING = parsed("""(float[n, 3] x, int64 trips, float limit) => (float[?, 3] all, float[?, 3] sums)
    <bool yes = {1}, int64[1] rows = {0}> {
    all, sums = Loop(trips, yes, x) <body = b (int64 i, bool c, float[?, 3] cache)
                                            => (bool go, float[?, 3] longer, float[3] total) {
        total = ReduceSum<keepdims = 0>(cache, rows)
        [squash] soft = Softplus(total)
        row = Unsqueeze(soft, rows)
        longer = Concat<axis = 0>(cache, row)
        peak = ReduceMax<keepdims = 0>(total)
        go = Less(peak, limit)
    }>
}""")


def growing_feeds(rows, trips, limit=1e9):
    return {"x": floats(rows, 3), "trips": np.array(trips), "limit": np.array(limit, np.float32)}


@every_engine
def test_one_compilation_serves_a_carried_shape_that_grows(compare, options):
    feeds = [growing_feeds(2, 5), growing_feeds(0, 1), growing_feeds(7, 50, limit=40)]
    assert compare(GROWING, feeds, options) == 1


@every_engine
@pytest.mark.parametrize("trips", [0, -3])
def test_a_loop_that_never_runs(options, trips):
    feeds = growing_feeds(2, trips)
    assert_same(
        glassine.InferenceSession(GROWING, **options).run(None, feeds),
        [feeds["x"], np.zeros((0, 3), np.float32)],
    )


@every_engine
def test_carried_values_that_swap_and_alias(compare, options):
    model = parsed("""(float[n] x, int64 trips)
            => (float[n] a, float[n] b, float[n] c, float[n] d) {
        e = Exp(x)
        a, b, c = Loop(trips, "", x, e, e)
                <body = l (int64 i, bool go, float[n] p, float[n] q, float[n] r)
                                                => (bool on, float[n] q2, float[n] s, float[n] s2) {
            on = Identity(go)
            q2 = Identity(q)
            t = Add(p, e)
            s = Mul(t, r)
            s2 = Tanh(s)
        }>
        d = Neg(e)
    }""")
    assert compare(model, [{"x": floats(9), "trips": np.array(n)} for n in range(4)], options) == 1


@every_engine
def test_nested_loops_and_branches_read_outer_values(compare, options):
    model = parsed("""(float[n, 4] x, float[4, 4] w) => (float[4] y, float[n, 4] each)
        <int64 zero = {0}, int64 two = {2}, float[4] start = {0, 0, 0, 0}> {
        shape = Shape(x)
        n = Gather(shape, zero)
        y, each = Loop(n, "", start) <body = outer (int64 i, bool go, float[4] h)
                                               => (bool on, float[4] next, float[4] shown) {
            on = Identity(go)
            row = Gather(x, i)
            parity = Mod(i, two)
            even = Equal(parity, zero)
            next = If(even) <
                then_branch = t () => (float[4] r) { r = Add(h, row) },
                else_branch = e () => (float[4] r) {
                    r = Loop(i, "", h) <body = inner (int64 j, bool g2, float[4] v)
                            => (bool o2, float[4] u) {
                        o2 = Identity(g2)
                        m = MatMul(v, w)
                        u = Tanh(m)
                    }>
                }>
            shown = Neg(next)
        }>
    }""")
    feeds = [{"x": floats(n, 4), "w": floats(4, 4, seed=1)} for n in (1, 6)]
    assert compare(model, feeds, options) == 1


@every_engine
def test_branches_of_different_sizes_share_a_compilation(compare, options):
    model = parsed("""(float[n] x, float[m] z) => (float[?] y) <float zero = {0}> {
        total = ReduceSum<keepdims = 0>(x)
        c = Greater(total, zero)
        r = If(c) <then_branch = t () => (float[?] a) { a = Concat<axis = 0>(x, z) },
                   else_branch = e () => (float[?] b) { b = Add(x, z) }>
        y = Relu(r)
    }""")
    # The sizes differ only where the branch that adds is not taken.
    feeds = [
        {"x": np.ones(3, np.float32), "z": floats(5)},
        {"x": -np.ones(4, np.float32), "z": floats(4)},
    ]
    assert compare(model, feeds, options) == 1


@every_engine
def test_a_rank_that_depends_on_data_takes_one_variant_for_each_rank(compare, options):
    model = parsed("""(float[n] x, int64[1] end) => (float[] y) <int64[1] zero = {0}> {
        part = Slice(x, zero, end)
        squeezed = Squeeze(part)
        y = Neg(squeezed)
    }""")
    feeds = [{"x": floats(9, seed=i), "end": np.array([end])} for i, end in enumerate([3, 1, 5, 1])]
    assert compare(model, feeds, options) <= 2


@every_engine
def test_a_carried_rank_that_changes_once(compare, options):
    model = parsed("""(float[n] x, int64 trips) => (float[] y) <float zero = {0}> {
        y = Loop(trips, "", zero) <body = l (int64 i, bool go, float[] sum)
                => (bool on, float[] more) {
            on = Identity(go)
            more = Add(sum, x)
        }>
    }""")
    assert (
        compare(model, [{"x": floats(3), "trips": np.array(n)} for n in (4, 1, 0, 9)], options) <= 2
    )


@every_engine
def test_an_axis_that_follows_the_iteration(options):
    model = parsed("""(float[2, 3, 4] x) => (float[] y) <int64 two = {2}, int64[1] zero = {0}> {
        y = Loop(two, "", x) <body = l (int64 i, bool go, float[] v) => (bool on, float[] u) {
            on = Identity(go)
            axes = Unsqueeze(i, zero)
            u = ReduceSum(v, axes)
        }>
    }""")
    x = floats(2, 3, 4)
    assert_same(
        glassine.InferenceSession(model, **options).run(None, {"x": x}),
        [x.sum(axis=(0, 1), keepdims=True)],
    )


@every_engine
def test_axes_that_a_loop_passes_on_unchanged(compare, options):
    model = parsed("""(float[3, 4] x, int64 trips) => (float[3, 4] y) <int64[1] zero = {0}> {
        y, last = Loop(trips, "", x, zero)
                <body = l (int64 i, bool go, float[3, 4] v, int64[1] axes)
                                                 => (bool on, float[3, 4] u, int64[1] same) {
            on = Identity(go)
            mean = ReduceMean(v, axes)
            u = Sub(x, mean)
            same = Identity(axes)
        }>
    }""")
    feeds = [{"x": floats(3, 4), "trips": np.array(n)} for n in (0, 3, 50)]
    assert compare(model, feeds, options) == 1


@every_engine
def test_a_squeezed_slice_at_the_iteration(compare, options):
    model = parsed("""(float[n, 3] x, float[3] h, int64 trips) => (float[3] y)
        <int64[1] zero = {0}, int64[1] one = {1}> {
        y = Loop(trips, "", h) <body = l (int64 i, bool go, float[3] v) => (bool on, float[3] u) {
            on = Identity(go)
            start = Unsqueeze(i, zero)
            end = Add(start, one)
            part = Slice(x, start, end, zero)
            row = Squeeze(part)
            u = Add(v, row)
        }>
    }""")
    feeds = [{"x": floats(5, 3), "h": floats(3), "trips": np.array(n)} for n in (1, 4, 5)]
    assert compare(model, feeds, options) == 1


@every_engine
def test_a_rank_that_differs_between_iterations(compare, options):
    model = parsed("""(float[n, 3] x, int64 trips) => (float y) <float zero = {0}> {
        y = Loop(trips, "", zero) <body = l (int64 i, bool go, float v) => (bool on, float u) {
            on = Identity(go)
            row = Gather(x, i)
            positive = Greater(row, zero)
            kept = Compress(row, positive)
            squeezed = Squeeze(kept)
            shape = Shape(squeezed)
            rank = Size(shape)
            weight = Cast<to = 1>(rank)
            twice = Add(v, v)
            u = Add(twice, weight)
        }>
    }""")
    rows = np.float32([[1, 0, 0], [1, 1, 0]])
    orders = [[0] + [1] * 50, [1, 0, 1, 0], [0, 0], [1, 1, 0]]
    compare(model, [{"x": rows[order], "trips": np.array(len(order))} for order in orders], options)


def test_two_ranks_that_the_data_decides(compare):
    model = parsed("""(float[2] x, bool[2] p, bool[2] q) => (float[] a, float[] b) {
        one = Compress(x, p)
        other = Compress(x, q)
        a = Squeeze(one)
        b = Squeeze(other)
    }""")
    masks = np.array([[True, False], [True, True]])
    feeds = [
        {"x": floats(2), "p": masks[p], "q": masks[q]} for p, q in [(0, 1), (1, 0), (0, 0), (1, 1)]
    ]
    assert compare(model, feeds, {}) == 4


def test_squeezing_a_count_does_not_compile_for_each_value(compare):
    model = parsed("""(float[] x) => (int64[] y) <float zero = {0}> {
        positive = Greater(x, zero)
        places = NonZero(positive)
        y = Squeeze(places)
    }""")
    assert compare(model, [{"x": floats(20, seed=i)} for i in range(4)], {}) == 1


def test_a_fault_in_a_body_names_its_node():
    with pytest.raises(glassine.ModelError, match=r"node 'bad'.*inner dimensions differ"):
        glassine.InferenceSession(
            parsed("""(float[2, 3] x, int64 trips) => (float[] y) {
            y = Loop(trips, "", x) <body = l (int64 i, bool go, float[] v) => (bool on, float[] u) {
                on = Identity(go)
                [bad] u = MatMul(v, x)
            }>
        }""")
        )


@every_engine
def test_a_sequence_that_a_loop_builds(compare, options):
    model = parsed("""(float[n, 2] x, int64 at)
            => (seq(float[?, 2]) s, float[?, 2] y, float[?, 2] one)
        <int64 zero = {0}, int64[1] start = {0}, int64 step = {1}> {
        shape = Shape(x)
        n = Gather(shape, zero)
        none = SequenceEmpty()
        built = Loop(n, "", none) <body = l (int64 i, bool go, seq(float[?, 2]) before)
                                         => (bool on, seq(float[?, 2]) after) {
            on = Identity(go)
            count = Add(i, step)
            end = Unsqueeze(count, start)
            part = Slice(x, start, end)
            after = SequenceInsert(before, part)
        }>
        s = SequenceErase(built, zero)
        other = SequenceInsert(built, x, at)
        y = ConcatFromSequence<axis = 0>(other)
        one = SequenceAt(built, at)
    }""")
    feeds = [{"x": floats(n, 2), "at": np.array(at)} for n, at in [(4, 2), (1, 0), (9, -3)]]
    assert compare(model, feeds, options) == 1
    with pytest.raises(glassine.RunError, match="position 7 is out of range"):
        glassine.InferenceSession(model, **options).run(
            None, {"x": floats(2, 2), "at": np.array(7)}
        )


def test_a_sequence_of_known_items_leaves_no_work():
    model = parsed("""(float[n, 3] x) => (float[n] y) <int64 last = {-1}> {
        s = SplitToSequence<axis = 1, keepdims = 0>(x)
        column = SequenceAt(s, last)
        y = Neg(column)
    }""")
    session = glassine.InferenceSession(model)
    assert len(session.inspect().kernels) == 1
    assert_same(session.run(None, {"x": floats(4, 3)}), [-floats(4, 3)[:, 2]])


@every_engine
def test_sequence_and_optional_inputs(options):
    model = parsed("""(seq(float[]) s, optional(float[2]) bias)
            => (float[] y, optional(float[2]) same)
        <int64 zero = {0}> {
        first = SequenceAt(s, zero)
        given = OptionalHasElement(bias)
        y = If(given) <then_branch = t ()
                => (float[] a) { b = OptionalGetElement(bias) a = Add(first, b) },
                       else_branch = e () => (float[] a) { a = Identity(first) }>
        same = Identity(bias)
    }""")
    session, bias = glassine.InferenceSession(model, **options), floats(2)
    assert [port.type for port in session.get_inputs()] == [
        "seq(tensor(float))",
        "optional(tensor(float))",
    ]
    for first in (floats(2), floats(3, 2)):
        assert_same(session.run(None, {"s": [first], "bias": bias}), [first + bias, bias])
        assert_same(session.run(None, {"s": [first, first], "bias": None}), [first, None])
        assert_same(session.run(None, {"s": [first.astype(float)]}), [first, None])
    with pytest.raises(glassine.InputError, match=r"wants seq\(tensor\(float\)\)"):
        session.run(None, {"s": floats(2)})


@every_engine
def test_items_whose_rank_only_the_run_knows(compare, options):
    model = parsed("""(seq(float[]) s, float[2] x, int64 at) => (float[] y) {
        longer = SequenceInsert(s, x)
        item = SequenceAt(longer, at)
        y = Neg(item)
    }""")
    mixed = [floats(3), floats(2, 2), floats()]
    cases = [([], 0), (mixed, 0), (mixed, 1), (mixed, 2), (mixed[1:2], 0), (mixed[1:2], 1)]
    compare(model, [{"s": s, "x": floats(2), "at": np.array(at)} for s, at in cases], options)


@every_engine
def test_scan_in_every_direction(compare, options):
    model = parsed("""(float[2] h, float[2, n] a, float[n, 2] b)
            => (float[2] last, float[2, n] up, float[n, 2] down) {
        last, up, down = Scan(h, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1, 0],
                    scan_output_directions = [0, 1],
            body = s (float[2] state, float[2] p, float[2] q)
                    => (float[2] next, float[2] u, float[2] d) {
                m = Mul(state, p)
                next = Add(m, q)
                u = Identity(next)
                d = Neg(m)
            }>
    }""")
    feeds = [{"h": floats(2), "a": floats(2, n), "b": floats(n, 2, seed=1)} for n in (1, 5)]
    assert compare(model, feeds, options) == 1


@every_engine
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, 'activations = ["LeakyRelu", "Softsign"], activation_alpha = [0.3]'),
        ("GRU", 3, "linear_before_reset = 1"),
        ("GRU", 3, "clip = 0.7"),
        ("LSTM", 4, "input_forget = 0"),
        ("LSTM", 4, "input_forget = 1"),
    ],
)
def test_recurrent_layers(compare, options, op, gates, attributes):
    extra = op == "LSTM"
    model = parsed(f"""(float[t, b, 5] x, float[2, {6 * gates}, 5] w, float[2, {6 * gates}, 6] r,
        float[2, {12 * gates}] bias, int32[b] lengths, float[2, b, 6] h
                {extra * ", float[2, 18] p"})
        => (float[t, 2, b, 6] y, float[2, b, 6] yh {extra * ", float[2, b, 6] yc"}) {{
        y, yh {extra * ", yc"} = {op}<hidden_size = 6, direction = "bidirectional", {attributes}>(
            x, w, r, bias, lengths, h {extra * ", h, p"})
    }}""")

    def feeds(*lengths):
        shapes = {
            "x": (max(lengths), len(lengths), 5),
            "w": (2, 6 * gates, 5),
            "r": (2, 6 * gates, 6),
            "bias": (2, 12 * gates),
            "h": (2, len(lengths), 6),
            **({"p": (2, 18)} if extra else {}),
        }
        given = {name: floats(*shape, seed=i) / 3 for i, (name, shape) in enumerate(shapes.items())}
        return {**given, "lengths": np.array(lengths, np.int32)}

    assert compare(model, [feeds(4, 1, 3), feeds(2), feeds(0, 2)], options) == 1
    for wrong in (-1, 3):
        with pytest.raises(glassine.InputError, match="'sequence_lens' must be from 0"):
            glassine.InferenceSession(model, **options).run(
                None, {**feeds(2), "lengths": np.int32([wrong])}
            )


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


def test_a_guess_is_revised_though_both_answers_of_a_later_one_failed():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float[3] x, bool a, bool b) => (float[n] y) <int64[1] zero = {0}> {
          first = If(a) <then_branch = t () => (r) { r = ReduceSum<keepdims = 0>(x) },
                         else_branch = e () => (s) { s = Neg(x) }>
          second = If(b) <then_branch = t () => (u) { u = ReduceSum<keepdims = 0>(first, zero) },
                          else_branch = e () => (v) { v = Concat<axis = 0>(first, x) }>
          y = Concat<axis = 0>(second, x)
        }""")
    feeds = {"x": np.float32([1, 2, 3]), "a": np.array(False), "b": np.array(False)}
    [y] = glassine.InferenceSession(model).run(None, feeds)
    assert y.tolist() == [-1, -2, -3, 1, 2, 3, 1, 2, 3]
