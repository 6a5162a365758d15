"""Branches and loops whose ranks vary, and the variants that they take."""

import numpy as np
import onnx
from control_flow import assert_same, every_engine, floats, parsed

import glassine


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
