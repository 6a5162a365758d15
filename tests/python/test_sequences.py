"""Sequences and optionals, against ONNX Runtime."""

import numpy as np
import pytest
from control_flow import assert_same, every_engine, floats, parsed

import glassine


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
