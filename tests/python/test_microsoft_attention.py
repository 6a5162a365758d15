"""ONNX Runtime's attention ops, against ONNX Runtime."""

import numpy as np
import pytest
from graphs import Graph, assert_close
from peer import any_of, assert_matches_peer, microsoft, run_peer, scales

import glassine

BATCH, HEADS, LENGTH, SIZE = 2, 4, 5, 16
HIDDEN = HEADS * SIZE


def mask_of(g, kind, keys):
    masks = {
        "ends": [keys, 3],
        "ends and starts": [keys, 4, 1, 0],
        "ends and offsets": [keys, 3, 0, LENGTH, 2 * LENGTH, 0, keys, keys + 3],
        "keys": np.arange(keys) >= [[0], [2]],
        "pairs": g.rng.integers(0, 2, (BATCH, LENGTH, keys)) | (np.arange(keys) == 0),
    }
    return kind and g.feed(np.array(masks[kind], np.int32))


@pytest.mark.parametrize(
    ("mask", "past", "has_bias", "attributes"),
    [
        (None, 0, False, {"qkv_hidden_sizes": [80, 80, 32], "scale": 0.1}),
        ("ends", 0, True, {}),
        ("ends and starts", 3, False, {"mask_filter_value": -2.0}),
        ("keys", 3, True, {"unidirectional": 1}),
        ("pairs", 0, False, {"unidirectional": 1}),
    ],
)
def test_attention(mask, past, has_bias, attributes):
    g = Graph(symbolic=True)
    inputs = [
        g.input([BATCH, LENGTH, 12]),
        g.constant(g.random([12, 3 * HIDDEN]) / 4),
        g.constant(g.random([3 * HIDDEN])),
        mask_of(g, mask, past + LENGTH),
        past and g.input([2, BATCH, HEADS, past, SIZE]),
        has_bias and not past and g.input([1, HEADS, LENGTH, LENGTH]),
    ]
    y = microsoft(g, "Attention", *inputs, outputs=1 + bool(past), num_heads=HEADS, **attributes)
    assert_matches_peer(g, *y)


def test_quantized_attention():
    g = Graph(symbolic=True)
    inputs = [
        g.feed(any_of(g, np.uint8, (BATCH, LENGTH, 12))),
        *map(g.constant, (any_of(g, np.uint8, (12, 3 * HIDDEN)), g.random([3 * HIDDEN]))),
        *map(g.constant, (scales(g, around=0.004), scales(g, 3 * HIDDEN, around=0.004))),
        mask_of(g, "ends", 3 + LENGTH),
        *map(g.constant, (np.uint8(120), any_of(g, np.uint8, 3 * HIDDEN))),
        g.input([2, BATCH, HEADS, 3, SIZE]),
    ]
    y = microsoft(g, "QAttention", *inputs, outputs=2, num_heads=HEADS, unidirectional=1)
    assert_matches_peer(g, *y)


@pytest.mark.parametrize(
    ("keys", "mask", "past", "attributes"),
    [
        ([BATCH, 7, HIDDEN], "keys", 0, {"scale": 0.5}),
        ([BATCH, LENGTH, HIDDEN], "ends", 3, {"unidirectional": 1}),
        ([BATCH, LENGTH, HIDDEN], "pairs", 0, {}),
        ([BATCH, HEADS, 7, SIZE], None, 0, {}),
        ([BATCH, 7, HIDDEN], "ends and offsets", 0, {"unidirectional": 1}),
    ],
)
def test_multi_head_attention(keys, mask, past, attributes):
    g, total = Graph(symbolic=True), past + keys[-2]
    inputs = [
        *(g.input([BATCH, LENGTH, HIDDEN]), g.input(keys), g.input(keys)),
        g.constant(g.random([3 * HIDDEN])),
        mask_of(g, mask, total),
        g.input([BATCH, 1, LENGTH, total]),
        *(g.input([BATCH, HEADS, past, SIZE]) for _ in range(2 if past else 0)),
    ]
    count = 3 if past else 1
    y = microsoft(g, "MultiHeadAttention", *inputs, outputs=count, num_heads=HEADS, **attributes)
    assert_matches_peer(g, *y)


def test_multi_head_attention_follows_beams_through_a_buffer():
    g = Graph(symbolic=True)
    inputs = [g.input([4, 1, HIDDEN]) for _ in "qkv"] + [None] * 3
    inputs += [g.input([4, HEADS, 7, SIZE]) for _ in "kv"]
    inputs += [g.feed(np.int32([5])), g.feed(g.rng.integers(0, 2, (2, 2, 7), np.int32))]
    assert_matches_peer(g, *microsoft(g, "MultiHeadAttention", *inputs, outputs=3, num_heads=HEADS))


def test_the_scores_of_multi_head_attention():
    g = Graph(symbolic=True)
    q, k = g.random([BATCH, LENGTH, HEADS, SIZE]), g.random([BATCH, HEADS, 7, SIZE])
    inputs = g.feed(q.reshape(BATCH, LENGTH, HIDDEN)), g.feed(k), g.feed(k)
    *_, scores = microsoft(g, "MultiHeadAttention", *inputs, outputs=4, num_heads=HEADS, scale=0.5)
    assert_close(g.run(scores)[0], np.einsum("bqhs,bhks->bhqk", q, k) / 2, 1e-5)


def test_packed_inputs_of_multi_head_attention():
    """ONNX Runtime's CPU kernel takes only separate ones."""
    g = Graph(symbolic=True)
    packed = g.random([BATCH, LENGTH, HEADS, 3, SIZE])
    q, k, v = (g.feed(packed[:, :, :, i].reshape(BATCH, LENGTH, HIDDEN)) for i in range(3))
    forms = [q, k, v], [g.feed(packed)], [q, g.feed(packed[:, :, :, 1:].copy())]
    [expected] = run_peer(g, *microsoft(g, "MultiHeadAttention", *forms[0], num_heads=HEADS))
    outputs = [microsoft(g, "MultiHeadAttention", *form, num_heads=HEADS)[0] for form in forms]
    for actual in g.run(*outputs):
        assert_close(actual, expected, 1e-5)


def angles(g, pairs, dtype=np.float32):
    table = g.random([20, pairs])
    return g.constant(np.cos(table), dtype), g.constant(np.sin(table), dtype)


def test_rotary_embedding():
    g, outputs = Graph(symbolic=True), []
    flat, in_heads = g.input([BATCH, LENGTH, HIDDEN]), g.input([BATCH, HEADS, LENGTH, SIZE])
    each, offset = g.feed(g.rng.integers(0, 20, (BATCH, LENGTH))), g.feed(np.array([3]))
    for x, positions, pairs, attributes in [
        (flat, each, 8, {}),
        (flat, offset, 3, {"rotary_embedding_dim": 6, "num_heads": HEADS, "interleaved": 1}),
        (in_heads, each, 8, {"interleaved": 1}),
        (in_heads, each, 8, {"interleaved": -1, "scale": 0.5, "is_packed_batching": 1}),
        (in_heads, offset, 2, {"rotary_embedding_dim": 4, "num_heads": HEADS}),
    ]:
        outputs += microsoft(g, "RotaryEmbedding", x, positions, *angles(g, pairs), **attributes)
    assert_matches_peer(g, *outputs)


@pytest.mark.parametrize(
    ("positions", "pairs", "message"),
    [
        ([[-1, 0]], 8, "a position is negative"),
        ([19], 8, "beyond the rows of 'cos_cache'"),
        ([[0]], 8, "'position_ids' must be"),
        ([[0, 1]], 4, "'cos_cache' needs a column for each pair"),
    ],
)
def test_bad_operands_of_a_rotary_embedding(positions, pairs, message):
    g = Graph()
    inputs = g.input([1, 2, HIDDEN]), g.feed(np.array(positions)), *angles(g, pairs)
    with pytest.raises(glassine.Error, match=message):
        g.run(*microsoft(g, "RotaryEmbedding", *inputs, num_heads=HEADS))


def group_query(g, lengths, queries, capacity, extras="", dtype=np.float32, **attributes):
    batch, total, groups = len(lengths), max(*lengths, queries), attributes.pop("groups", 2)
    widths = [HEADS + 2 * groups] if "packed" in extras else [HEADS, groups, groups]
    counts = [queries, 0, 0] if "shared" in extras else [queries] * 3
    inputs = [g.input([batch, n, w * SIZE], dtype) for n, w in zip(counts, widths, strict=False)]
    inputs += [None] * (3 - len(inputs))
    for _ in range(2):
        inputs.append(capacity is not None and g.input([batch, groups, capacity, SIZE], dtype))
    inputs += [g.feed(np.int32(lengths) - 1), g.feed(np.array(total, np.int32))]
    inputs += angles(g, 8, dtype) if attributes.get("do_rotary") else [None, None]
    inputs.append("positions" in extras and g.feed(g.rng.integers(0, 12, (batch, queries))))
    inputs.append("bias" in extras and g.input([batch, 1, queries, total], dtype))
    inputs.append("sink" in extras and g.input([HEADS], dtype))
    attributes.update(num_heads=HEADS, kv_num_heads=groups)
    count = 4 if attributes.get("qk_output") else 3
    return microsoft(g, "GroupQueryAttention", *inputs, outputs=count, **attributes)


@pytest.mark.parametrize(
    ("lengths", "queries", "capacity", "extras", "attributes"),
    [
        ([5, 5], 5, None, "", {"groups": 4, "scale": 0.3}),
        ([5, 5], 5, 0, "packed", {"do_rotary": 1, "local_window_size": 2}),
        ([5, 3], 5, 0, "positions", {"do_rotary": 1}),
        ([8, 4], 1, 7, "", {"do_rotary": 1, "rotary_interleaved": 1, "softcap": 1.5}),
        ([8, 4], 1, 11, "positions bias", {"do_rotary": 1, "groups": 1, "local_window_size": 3}),
        ([9], 3, 6, "packed sink", {"do_rotary": 1}),
        ([9], 3, 6, "bias", {"smooth_softmax": 1, "softcap": 1.5}),
        ([5, 5], 5, None, "", {"causal": 0}),
        ([9], 3, 6, "", {"smooth_softmax": -1, "do_rotary": -1}),
        ([9], 3, 11, "shared", {"do_rotary": 1}),
        ([8, 4], 1, 8, "shared", {}),
        ([3], 3, 3, "shared", {}),
        ([9], 3, 6, "", {"local_window_size": 0}),
        ([9], 3, 6, "bias", {"qk_output": 1, "softcap": 1.5, "local_window_size": 4}),
        ([8, 4], 1, 7, "sink", {"qk_output": 2}),
    ],
)
def test_group_query_attention(lengths, queries, capacity, extras, attributes):
    g = Graph(symbolic=True)
    outputs = group_query(g, lengths, queries, capacity, extras, **attributes)
    expected = run_peer(g, *outputs)
    for results in (g.reference(*outputs), g.run(*outputs)):
        for actual, wanted in zip(results, expected, strict=True):
            assert actual.shape == wanted.shape
            # What lies beyond a sequence's end is left open.
            for row, length in enumerate(lengths):
                assert_close(actual[row, ..., :length, :], wanted[row, ..., :length, :], 1e-5)


def test_group_query_attention_in_float16():
    g = Graph(symbolic=True)
    assert_matches_peer(
        g, *group_query(g, [8], 1, 7, dtype=np.float16, do_rotary=1), tolerance=3e-3
    )


def test_the_unused_end_of_a_cache_is_not_read_and_lengths_are_checked():
    g = Graph(symbolic=True)
    y, *_ = group_query(g, [8, 4], 1, 11)
    session = glassine.InferenceSession(g.model(y), cache=False)
    [before] = session.run(None, g.feeds)
    g.feeds["x3"][1, :, 3:] = g.feeds["x4"][1, :, 3:] = np.nan
    np.testing.assert_array_equal(session.run(None, g.feeds)[0], before)
    for length in (8, -5):
        g.feeds["x5"][1] = length
        with pytest.raises(glassine.Error, match=r"GroupQueryAttention.*'seqlens_k'"):
            session.run(None, g.feeds)


def test_group_query_attention_on_padded_chunks():
    g, lengths, counts = Graph(symbolic=True), [9, 2, 4], [3, 2, 0]
    outputs = group_query(g, lengths, 3, 11, do_rotary=1)
    g.nodes[-1].input.extend([""] * 4 + [g.feed(np.int32(counts))])
    expected = run_peer(g, *outputs)
    for results in (g.reference(*outputs), g.run(*outputs)):
        for actual, wanted, ends in zip(results, expected, [counts, lengths, lengths], strict=True):
            for row, end in enumerate(ends):
                assert_close(actual[row, ..., :end, :], wanted[row, ..., :end, :], 1e-5)


@pytest.mark.parametrize(("lengths", "queries"), [([3, 6, 7, 12], 1), ([8], 8), ([13], 4)])
def test_group_query_attention_on_a_sliding_cache(lengths, queries):
    g = Graph(symbolic=True)
    sliding = {"sliding_window_cache": 1, "local_window_size": 4, "do_rotary": 1}
    outputs = group_query(g, lengths, queries, 6, "bias", **sliding)
    # A full cache of 6 drops 3 positions at a time.
    held = [length if length <= 6 else 4 + (length - 7) % 3 for length in lengths]
    expected = run_peer(g, *outputs)
    for y, *present in (g.reference(*outputs), g.run(*outputs)):
        assert_close(y, expected[0], 1e-5)
        for actual, wanted in zip(present, expected[1:], strict=True):
            assert actual.shape == wanted.shape
            for row, count in enumerate(held):
                assert_close(actual[row, :, :count], wanted[row, :, :count], 1e-5)


@pytest.mark.parametrize("kind", ["PER_TENSOR", "PER_CHANNEL"])
@pytest.mark.parametrize(("bits", "dtype"), [(8, np.int8), (4, np.uint8)])
def test_group_query_attention_on_a_quantised_cache(kind, bits, dtype):
    g, shape = Graph(symbolic=True), [1, 2, 1, SIZE] if kind == "PER_CHANNEL" else [1]
    attributes = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    outputs = group_query(g, [9], 3, None, **attributes)
    past = (g.feed(any_of(g, dtype, (1, 2, 6, SIZE * bits // 8))) for _ in "kv")
    g.nodes[-1].input[3:5] = list(past)
    g.nodes[-1].input.extend(g.constant(scales(g, shape, around=4 / 2**bits)) for _ in "kv")
    assert_matches_peer(g, *outputs, tolerance=1e-4)


def test_what_only_a_gpu_kernel_takes_is_refused():
    g = Graph()
    y, *_ = group_query(g, [8], 1, 7)
    g.nodes[-1].input.extend(["", "", g.input([SIZE]), g.input([SIZE])])
    with pytest.raises(glassine.ModelError, match="its input 'q_norm_weight' is not supported"):
        g.run(y)
