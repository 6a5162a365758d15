"""Branches, loops and recurrent layers, against ONNX Runtime."""

import numpy as np
import pytest
from control_flow import GROWING, assert_same, every_engine, floats, growing_feeds, parsed

import glassine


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
