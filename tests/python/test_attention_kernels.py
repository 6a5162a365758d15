"""Attention's two kinds of loops, the keys that they leave out, and the masks that they compute."""

import numpy as np
import pytest
from graphs import Graph, assert_close
from peer import assert_matches_peer, microsoft

import glassine

LOWEST = np.finfo(np.float32).min


def heads(g, queries, keys, count=6, groups=2, size=24, batch=2, dtype=np.float32):
    shapes = [count, queries], [groups, keys], [groups, keys]
    return [g.input([batch, *shape, size], dtype, fixed=(1, 3)) for shape in shapes]


def spelled_out(g, q, k, v, mask):
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]))
    return g.op("MatMul", g.op("Softmax", mask(scores)), v)


def check(g, y, tolerance=2e-5):
    """The results are right, and the same on any number of threads."""
    [one], [three] = g.run(y, threads=1), g.run(y, threads=3)
    assert_close(one, g.reference(y)[0], tolerance)
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("seed", range(40))
def test_random_masks_and_sizes(seed):
    g = Graph(seed, symbolic=seed % 4 != 0, opset=25)
    queries, groups = g.pick(1, 1, 2, 5, 31, 32, 45, 100), g.pick(1, 2, 3)
    keys = queries + g.pick(0, 3, 130, 257, 700)
    inputs = heads(g, queries, keys, groups * g.pick(1, 3, 5, 7), groups, g.pick(3, 16, 40, 64))
    mask = g.pick(
        None, None, g.rng.random((2, 1, 1, keys)) < 0.7, g.rng.random((queries, keys)) < 0.1
    )
    lengths = g.pick(None, g.rng.integers(queries, keys + 1, 2))
    extra = [g.feed(x) if x is not None else "" for x in (mask, None, None, lengths)]
    attributes = {"is_causal": g.pick(0, 1, 1), "left_window_size": g.pick(-1, -1, 0, 9, 300)}
    check(g, g.op("Attention", *inputs, *extra, **attributes))


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("hidden", [LOWEST, -np.inf, -10000])
def test_a_row_that_sees_no_key_is_as_written(queries, hidden):
    """The lowest number gives all keys the same weight, and an infinity gives NaN."""
    g = Graph(symbolic=True)
    inputs = heads(g, queries, 600, count=2, batch=3)
    visible = (np.arange(600) >= [[0], [600], [550]]) & (np.arange(600) < 590)
    bias = g.feed(np.where(visible, 0, hidden).astype(np.float32)[:, None, None])
    check(
        g,
        spelled_out(g, *inputs, lambda scores: g.op("Add", scores, bias)),
        1e-3 if hidden == -10000 else 2e-5,
    )


@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("form", ["bias", "where", "unless"])
def test_hidden_keys_are_not_read(queries, form):
    g = Graph(symbolic=True)
    q, k, v = heads(g, queries, 700, count=2)
    visible = (np.arange(700) >= 300) & (np.arange(700) < 420)
    lowest = g.constant(LOWEST)
    masks = {
        "bias": lambda x: g.op("Add", x, g.feed(np.where(visible, 0, LOWEST).astype(np.float32))),
        "where": lambda x: g.op("Where", g.feed(visible), x, lowest),
        "unless": lambda x: g.op("Where", g.feed(~visible), lowest, x),
    }
    y = spelled_out(g, q, k, v, masks[form])
    [expected] = g.reference(y)
    g.feeds[v][:, :, ~visible] = np.nan
    assert_close(g.run(y)[0], expected, 2e-5)
    assert np.isnan(g.run(y, disable_rewrite=["skip-keys"])[0]).all()


@pytest.mark.parametrize("length", [6, 64])
@pytest.mark.parametrize("hidden", [LOWEST, -np.inf])
@pytest.mark.parametrize("between", ["Div", "Sub", "Tanh", "queries"])
def test_an_earlier_mask_may_hide_the_keys_that_a_later_one_shows(length, hidden, between):
    """With padding on the left, a causal mask leaves the first queries only padded keys."""
    g = Graph(symbolic=True)
    padding = np.where(np.arange(length) < 3, LOWEST, 0).astype(np.float32)

    def masks(scores):
        if between == "queries":
            scores = g.op("Add", scores, g.feed(padding[::-1, None].copy()))
            return g.op("Where", g.feed(padding == 0), scores, g.constant(LOWEST))
        causal = g.feed(np.tri(length, dtype=bool))
        scores = g.op("Where", causal, scores, g.constant(np.float32(hidden)))
        scores = g.op(between, scores, *[g.constant(np.float32(4))] * (between != "Tanh"))
        return g.op("Add", scores, g.feed(padding))

    check(g, spelled_out(g, *heads(g, length, length, count=2), masks))


def test_weights_that_are_added_to_keep_every_key():
    g = Graph(symbolic=True)
    q, k, v = heads(g, 40, 50, count=2)
    bias = g.feed(np.where(np.arange(50) < 20, 0, LOWEST).astype(np.float32))
    scores = g.op("Add", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2])), bias)
    weights = g.op("Add", g.op("Softmax", scores), g.constant(np.float32(0.1)))
    check(g, g.op("MatMul", weights, v))


@pytest.mark.parametrize("attributes", [{"is_causal": 1}, {"is_causal": 1, "left_window_size": 64}])
@pytest.mark.parametrize("has_lengths", [False, True])
def test_no_mask_is_stored(attributes, has_lengths):
    """A mask of these 4,096 tokens would take 16 MB as bools."""
    g = Graph(symbolic=True, opset=25)
    extra = ["", "", "", g.feed(np.int64([4096]))] if has_lengths else []
    y = g.op("Attention", *heads(g, 4096, 4096, 2, 1, 8, batch=1), *extra, **attributes)
    assert np.isfinite(g.run(y, memory_limit="4M", threads=1)[0]).all()


@pytest.mark.parametrize(("queries", "past"), [(1, 900), (3, 300), (70, 0)])
@pytest.mark.parametrize("window", [-1, 40])
def test_group_query_attention_over_a_long_cache(queries, past, window):
    g = Graph(symbolic=True)
    batch = 1 if queries > 1 and past else 2
    lengths = np.int32([past + queries, past // 3 + queries][:batch])
    inputs = [g.input([batch, queries, count * 16], fixed=(2,)) for count in (6, 2, 2)]
    inputs += [g.input([batch, 2, 1000, 16], fixed=(1, 3)) for _ in "kv"]
    inputs += [g.feed(lengths - 1), g.feed(np.array(past + queries, np.int32))]
    attributes = {"num_heads": 6, "kv_num_heads": 2, "local_window_size": window}
    outputs = microsoft(g, "GroupQueryAttention", *inputs, outputs=3, **attributes)
    assert_matches_peer(g, *outputs, tolerance=2e-5)


def test_a_trace_follows_a_result_through_all_spans():
    g = Graph(opset=25)
    y = g.op("Attention", *heads(g, 1, 300, 2, 1, 2, batch=1))
    session = glassine.InferenceSession(g.model(y), cache=False)
    text = str(session.trace(f"n_{y}", g.feeds, at=[0, 1, 0, 1], optimized=True, limit=10**6))
    assert "x2[0,0,0,1]" in text
    assert "x2[0,0,299,1]" in text
