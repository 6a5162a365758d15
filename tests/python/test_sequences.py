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


EDITS = parsed("""(seq(int64[?]) start, int64[n] inserts, int64[n] erases, bool[n] shrinks,
                   int64[m] padding) => (seq(int64[?]) s, int64[?] joined, seq(int64[?]) same)
    <int64 zero = {0}> {
    shape = Shape(inserts)
    n = Gather(shape, zero)
    s = Loop(n, "", start) <body = l (int64 i, bool go, seq(int64[?]) before)
                                  => (bool on, seq(int64[?]) after) {
        on = Identity(go)
        at = Gather(inserts, i)
        item = Add(padding, i)
        longer = SequenceInsert(before, item, at)
        erases_one = Gather(shrinks, i)
        after = If(erases_one) <
            then_branch = t () => (seq(int64[?]) a) {
                gone = Gather(erases, i)
                a = SequenceErase(longer, gone)
            },
            else_branch = e () => (seq(int64[?]) b) { b = Identity(longer) }>
    }>
    joined = ConcatFromSequence<axis = 0>(s)
    same = Identity(start)
}""")
PLACES = {
    "front": lambda rng, length: 0,
    "back": lambda rng, length: length,
    "middle": lambda rng, length: length // 2,
    "anywhere": lambda rng, length: int(rng.integers(length + 1)),
}


def edits(insert, erase, steps, shrinking, width=1):
    """The feeds of `EDITS`, and the first element of each item that it ends with."""
    rng, items = np.random.default_rng(0), [-1, -2, -3]
    feeds = {"start": [np.full(width, item) for item in items], "padding": np.zeros(width, int)}
    feeds |= {"inserts": [], "erases": [], "shrinks": rng.random(steps) < shrinking}
    for step, shrinks in enumerate(feeds["shrinks"]):
        feeds["inserts"].append(PLACES[insert](rng, len(items)))
        items.insert(feeds["inserts"][-1], step)
        feeds["erases"].append(PLACES[erase](rng, len(items) - 1))
        if shrinks:
            del items[feeds["erases"][-1]]
    return feeds, items


@every_engine
@pytest.mark.parametrize("insert", PLACES)
def test_many_edits_take_memory_in_step_with_the_items(insert, options):
    """Copying the sequence for each edit, and keeping the copies, would take over 100 MB."""
    session = glassine.InferenceSession(EDITS, memory_limit="4MiB", **options)
    for erase in PLACES:
        feeds, items = edits(insert, erase, 4000, shrinking=0.4)
        s, joined, same = session.run(None, feeds)
        assert [item[0] for item in s] == joined.tolist() == items
        assert_same(same, feeds["start"])


def test_items_that_were_replaced_are_freed():
    feeds, items = edits("anywhere", "anywhere", 3000, shrinking=1, width=10_000)
    s, _, _ = glassine.InferenceSession(EDITS, memory_limit="4MiB").run(None, feeds)
    assert_same(s, [np.full(10_000, item) for item in items])


@every_engine
def test_a_probe_sees_an_edited_sequence(options):
    feeds, items = edits("anywhere", "anywhere", 40, shrinking=0.3)
    probed = glassine.InferenceSession(EDITS, **options).probe("tensor:after", feeds)
    assert [item[0] for item in probed["after@39"]] == items


@every_engine
def test_strings_that_a_loop_replaces_are_freed(options):
    model = parsed(
        """(int64 n, string[2] text) => (string[2] y, string[2] first) <int64 one = {1}> {
        first = StringConcat(text, text)
        y = Loop(n, "", first) <body = l (int64 i, bool go, string[2] before)
                                      => (bool on, string[2] after) {
            on = Identity(go)
            number = Cast<to = 8>(i)
            after = StringConcat(first, number)
        }>
    }""",
        opset=20,
    )
    session = glassine.InferenceSession(model, memory_limit="2MiB", **options)
    y, first = session.run(None, {"n": np.array(5000), "text": np.array(["a" * 999, "b"], object)})
    assert first.tolist() == ["a" * 1998, "bb"]
    assert y.tolist() == [text + "4999" for text in first]
