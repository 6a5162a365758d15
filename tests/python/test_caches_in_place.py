"""One buffer as both the past and the present, in Python and through the C API."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from c_programs import build
from onnx import parser

import glassine

HEADS, SIZE, ROOM = 2, 16, 400
HEADER = '<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]>'
TYPES = {"float": np.float32, "float16": np.float16, "int8": np.int8}


def concat(kind="float"):
    return parser.parse_model(f"""{HEADER}
    g ({kind}[b,2,p,16] past, {kind}[b,2,n,16] new) => ({kind}[b,2,t,16] present, float[b,2,1,16] y)
    <int64[1] axes = {{2}}> {{
      present = Concat<axis = 2>(past, new)
      wide = Cast<to = 1>(present)
      y = ReduceSum(wide, axes)
    }}""")


def onnx_attention(kind):
    return parser.parse_model(f"""{HEADER}
    g ({kind}[b,4,n,16] q, {kind}[b,2,n,16] k, {kind}[b,2,n,16] v, {kind}[b,2,p,16] pk,
       {kind}[b,2,p,16] pv) => ({kind}[b,4,n,16] y, {kind}[b,2,t,16] nk, {kind}[b,2,t,16] nv) {{
      y, nk, nv = Attention<is_causal = 1>(q, k, v, "", pk, pv)
    }}""")


def tensor_scatter(kind):
    return parser.parse_model(f"""{HEADER}
    g ({kind}[b,4,n,16] q, {kind}[b,2,n,16] k, {kind}[b,2,n,16] v, {kind}[b,2,p,16] pk,
       {kind}[b,2,p,16] pv, int64[b] start, int64[b] end)
      => ({kind}[b,4,n,16] y, {kind}[b,2,p,16] nk, {kind}[b,2,p,16] nv) {{
      nk = TensorScatter(pk, k, start)
      nv = TensorScatter(pv, v, start)
      y = Attention<is_causal = 1>(q, nk, nv, "", "", "", end)
    }}""")


def group_query(kind):
    own = "float" if kind == "int8" else kind
    bits = ', kv_cache_bit_width = 8, k_quant_type = "PER_TENSOR", v_quant_type = "PER_TENSOR"'
    extra, scales = (bits, ', "", "", "", "", "", s, s') if kind == "int8" else ("", "")
    return parser.parse_model(f"""{HEADER}
    g ({own}[b,n,64] q, {own}[b,n,32] k, {own}[b,n,32] v, {kind}[b,2,p,16] pk, {kind}[b,2,p,16] pv,
       int32[b] last, int32 total) => ({own}[b,n,64] y, {kind}[b,2,t,16] nk, {kind}[b,2,t,16] nv)
    <float[1] s = {{0.03}}> {{
      y, nk, nv = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{extra}>(
          q, k, v, pk, pv, last, total{scales})
    }}""")


def step_feeds(session, rng, starts, count):
    """All inputs but the caches, for `count` tokens after each sequence's `starts`."""
    starts = np.array(starts)
    given = {
        "start": starts,
        "end": starts + count,
        "last": (starts + count - 1).astype(np.int32),
        "total": np.array(starts.max() + count, np.int32),
    }
    feeds = {}
    for port in session.get_inputs():
        if port.name in given:
            feeds[port.name] = given[port.name]
        elif port.name in "qkv":
            shape = [{"b": len(starts), "n": count}.get(dim, dim) for dim in port.shape]
            feeds[port.name] = rng.standard_normal(shape).astype(TYPES[port.type[7:-1]])
    return feeds


def copies_in(session, feeds, out):
    """The bytes that a run's copies move."""
    kernels = session.profile(feeds, runs=1, warmup=0, out=out).kernels
    return sum(row.gbps * row.ms * 1e6 for row in kernels if "copy" in row.name)


@pytest.mark.parametrize(
    ("make", "kind", "is_whole"),
    [
        *((onnx_attention, kind, False) for kind in ("float", "float16")),
        *((tensor_scatter, kind, True) for kind in ("float", "float16")),
        *((group_query, kind, is_whole) for kind in TYPES for is_whole in (False, True)),
    ],
)
def test_steps_in_place_equal_steps_with_copies(make, kind, is_whole):
    """A whole buffer is fed as ONNX Runtime's clients do, and else the part that is in use."""
    session = glassine.InferenceSession(make(kind), cache=False, threads=2)
    assert [cache[:3] for cache in session.get_caches()] == [("pk", "nk", 2), ("pv", "nv", 2)]
    out = {name: np.zeros((1, HEADS, ROOM, SIZE), TYPES[kind]) for name in ("nk", "nv")}
    shared = [buffer if is_whole else buffer[:, :, :0] for buffer in out.values()]
    apart, rng, length = [x.copy() for x in shared], np.random.default_rng(0), 0
    for count in (40, 1, 1, 250, 1, 3):
        feeds = step_feeds(session, rng, [length], count)
        expected, *apart = session.run(None, feeds | {"pk": apart[0], "pv": apart[1]})
        feeds |= {"pk": shared[0], "pv": shared[1]}
        y, *shared = session.run(None, feeds, out=out)
        length += count
        np.testing.assert_array_equal(y, expected)
        for view, buffer, copy in zip(shared, out.values(), apart, strict=True):
            assert view.base is buffer
            np.testing.assert_array_equal(view, copy)
    cache_bytes = out["nk"][:, :, :length].nbytes
    assert copies_in(session, feeds, out) < cache_bytes / 10 < copies_in(session, feeds, None) / 10


@pytest.mark.parametrize("options", [{}, {"opt_level": 0}, {"backend": "interp"}])
def test_what_follows_a_shorter_sequence_is_ignored(options):
    session = glassine.InferenceSession(group_query("float"), cache=False, **options)
    rng = np.random.default_rng(0)
    out = {name: rng.standard_normal((2, HEADS, ROOM, SIZE), np.float32) for name in ("nk", "nv")}
    feeds = step_feeds(session, rng, [300, 7], 1) | {"pk": out["nk"], "pv": out["nv"]}
    [expected] = session.run(["y"], feeds)
    for buffer in out.values():
        buffer[0, :, 300:] = buffer[1, :, 7:] = np.nan
    np.testing.assert_array_equal(session.run(["y"], feeds, out=out)[0], expected)
    np.testing.assert_array_equal(out["nv"][1, :, 7].ravel(), feeds["v"][1, 0])


@pytest.mark.parametrize("options", [{}, {"opt_level": 0}, {"backend": "interp"}])
def test_a_full_cache_is_an_error_that_loses_nothing(options):
    session = glassine.InferenceSession(concat(), cache=False, **options)
    buffer = np.arange(2 * HEADS * 5 * SIZE, dtype=np.float32).reshape(2, HEADS, 5, SIZE)
    before = buffer.copy()
    feeds = {"past": buffer[:, :, :4], "new": -before[:, :, :2]}
    with pytest.raises(glassine.InputError, match="'present' is"):
        session.run(None, feeds, out={"present": buffer})
    np.testing.assert_array_equal(buffer, before)
    present, y = session.run(None, feeds | {"new": -before[:, :, :1]}, out={"present": buffer})
    np.testing.assert_array_equal(present, np.concatenate([before[:, :, :4], -before[:, :, :1]], 2))
    np.testing.assert_array_equal(y, present.sum(2, keepdims=True))


def test_any_output_can_be_written_into_a_larger_array():
    session = glassine.InferenceSession(concat(), cache=False)
    past, new = (
        np.ones((1, HEADS, 3, SIZE), np.float32),
        np.full((1, HEADS, 1, SIZE), 2, np.float32),
    )
    out = {
        "y": np.zeros((2, 3, 1, 20), np.float32),
        "present": np.zeros((1, HEADS, 9, SIZE), np.float32),
    }
    [y] = session.run(["y"], {"past": past, "new": new}, out=out)
    assert (y.shape, y.base is out["y"]) == ((1, HEADS, 1, SIZE), True)
    assert out["y"].sum() == y.sum() == out["present"].sum() == 5 * HEADS * SIZE


@pytest.mark.parametrize("start", [0, 1, 3])
def test_the_new_slices_may_come_from_the_same_buffer(start):
    model = parser.parse_model(f"""{HEADER}
    g (float[p,4] past, float[n,4] new) => (float[t,4] present) {{
      present = Concat<axis = 0>(past, new)
    }}""")
    buffer = np.arange(40, dtype=np.float32).reshape(10, 4)
    feeds = {"past": buffer[:2], "new": buffer[start : start + 5]}
    expected = np.concatenate(list(feeds.values()))
    [present] = glassine.InferenceSession(model).run(None, feeds, out={"present": buffer})
    np.testing.assert_array_equal(present, expected)


def test_a_first_run_that_compiles_extends_its_cache():
    model = parser.parse_model(f"""{HEADER}
    g (float[2,p] past, float[2,n] new, int64[a] axes) => (float[2,t] present, float[] y) {{
      present = Concat<axis = 1>(past, new)
      y = ReduceSum<keepdims = 0>(present, axes)
    }}""")
    session, buffer = glassine.InferenceSession(model, cache=False), np.ones((2, 9), np.float32)
    assert session.get_caches() == []
    for length in (2, 3):
        feeds = {"past": buffer[:, :length], "new": [[2.0], [3.0]], "axes": [1]}
        [y] = session.run(["y"], feeds, out={"present": buffer})
        np.testing.assert_array_equal(y, buffer[:, : length + 1].sum(1))
    assert (y.tolist(), len(session.get_caches())) == ([6, 8], 1)


def test_an_inner_tensor_beside_a_cache():
    session = glassine.InferenceSession(concat("int8"), cache=False)
    buffer = np.ones((1, HEADS, 4, SIZE), np.int8)
    feeds = {"past": buffer[:, :, :1], "new": 2 * buffer[:, :, :1]}
    wide, present = session.run(["wide", "present"], feeds, out={"present": buffer})
    assert (wide.dtype, wide[0, 1, :, 0].tolist(), present.base is buffer) == (
        np.float32,
        [1, 2],
        True,
    )
    np.testing.assert_array_equal(present, wide)


def test_out_is_a_dict_of_separate_arrays():
    session = glassine.InferenceSession(concat(), cache=False)
    feeds = dict.fromkeys(("past", "new"), np.ones((1, HEADS, 2, SIZE), np.float32))
    buffer = np.zeros((2, HEADS, 9, SIZE), np.float32)
    with pytest.raises(glassine.InputError, match=r"output 'y' .* overlaps another's"):
        session.run(None, feeds, out={"present": buffer, "y": buffer[1:]})
    with pytest.raises(TypeError, match="out is a dict"):
        session.run(None, feeds, out=buffer)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((1, HEADS, 9, SIZE), np.float64), "does not fit the float64"),
        (np.zeros((HEADS, 9, SIZE), np.float32), "does not fit the float32"),
        (np.zeros((1, HEADS, SIZE, 9), np.float32).swapaxes(2, 3), "C-contiguous"),
        (np.broadcast_to(np.float32(0), (1, HEADS, 9, SIZE)), "writable"),
        ([0.0], "NumPy array"),
        (np.zeros(3, "datetime64[s]"), "element type datetime64"),
    ],
)
def test_an_unusable_array_is_refused(array, message):
    session = glassine.InferenceSession(concat(), cache=False)
    feeds = dict.fromkeys(("past", "new"), np.ones((1, HEADS, 2, SIZE), np.float32))
    with pytest.raises(glassine.InputError, match=f"output 'present' .*{message}"):
        session.run(None, feeds, out={"present": array})


def test_the_c_api_extends_a_cache(tmp_path):
    glassine.compile(concat(), tmp_path / "libgrow.so")
    flags = [f"-I{tmp_path}", f"-L{tmp_path}", "-lgrow", f"-Wl,-rpath,{tmp_path}"]
    program = build(Path(__file__).with_name("extend_cache.c"), tmp_path / "extend", *flags)
    assert subprocess.check_output([program], text=True).splitlines() == [
        "input 0, output 0, axis 2, grows 1",
        "dense: 2 copies a step, sums 6 and 36, rows 1 2 3 11 12 13",
        "with room: 1 copies a step, sums 6 and 36, rows 1 2 3 11 12 13",
        "the cache 'present' is full: it needs 4 positions, and has room for 3",
        "the context has a cache capacity, so the buffer for output 'present' must be that of "
        "input 'past'",
    ]
