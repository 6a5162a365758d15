"""The element types of 8 bits and fewer, against ml_dtypes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from cpus import BASELINE
from graphs import Graph, onnx_type

import glassine

FLOAT8 = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
FINITE = [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn]
FLOAT4, SCALE = FINITE[-1], ml_dtypes.float8_e8m0fnu
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
SMALL = [*FLOAT8, *FINITE, SCALE, *INTEGERS]

ENGINES = {"interp": {"backend": "interp"}, "O0": {"opt_level": 0}, "O2": {}}
ENGINES[BASELINE] = {"cpu": BASELINE}
on_every_engine = pytest.mark.parametrize("options", ENGINES.values(), ids=ENGINES)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def patterns(dtype):
    info = ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo
    return np.arange(1 << info(dtype).bits, dtype=np.uint8).view(dtype)


def awkward_floats(dtype):
    """Each value of the type, each tie between two, their neighbours, and any bits at all."""
    values = np.unique(patterns(dtype).astype(np.float64))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    edges = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(np.float32)
    near = [np.nextafter(edges, np.float32(side)) for side in (-np.inf, np.inf)]
    noise = np.random.default_rng(0).integers(0, 1 << 32, 3000, np.uint32).view(np.float32)
    return np.concatenate([edges, *near, noise, np.float32([-0.0, np.inf, -np.inf, np.nan])])


def check(g, expected, options):
    """Each of the named values has the expected type and numbers, and zeros their signs."""
    for name, actual in zip(expected, g.run(*expected, **options), strict=True):
        wanted = expected[name]
        assert actual.dtype == wanted.dtype
        actual, wanted = actual.astype(np.float64), wanted.astype(np.float64)
        np.testing.assert_array_equal(actual, wanted, err_msg=name)
        np.testing.assert_array_equal(
            np.signbit(actual[wanted == 0]), np.signbit(wanted[wanted == 0])
        )


def cast(g, name, dtype, **attributes):
    return g.op("Cast", name, to=onnx_type(dtype), **attributes)


@on_every_engine
def test_every_bit_pattern_widens(options):
    g, expected = Graph(symbolic=True, opset=25), {}
    for dtype in SMALL:
        x = g.feed(patterns(dtype))
        for wide in (np.float32, np.int64 if dtype in INTEGERS else np.float16):
            expected[cast(g, x, wide)] = patterns(dtype).astype(np.float32).astype(wide)
    check(g, expected, options)


@on_every_engine
def test_floats_round_and_saturate(options):
    g, expected = Graph(opset=25), {}
    for dtype in [*FLOAT8, *FINITE]:
        values, largest = awkward_floats(dtype), float(ml_dtypes.finfo(dtype).max)
        if dtype in FINITE:
            values = values[~np.isnan(values)]
        x = g.feed(values)
        expected[cast(g, x, dtype, saturate=0)] = values.astype(dtype)
        # CastLike has no 6-bit types.
        y = (
            cast(g, x, dtype)
            if dtype in FINITE
            else g.op("CastLike", x, g.constant(patterns(dtype)))
        )
        expected[y] = np.clip(values, -largest, largest).astype(dtype)
    check(g, expected, options)


@on_every_engine
def test_float64_is_rounded_once(options):
    g = Graph(opset=25)
    x = g.feed(np.array([1.0625, 1.0625 + 1e-12, 1.1875 - 1e-12, 1e300]))
    check(g, {cast(g, x, FLOAT8[0]): np.array([1, 1.125, 1.125, 448]).astype(FLOAT8[0])}, options)


@on_every_engine
def test_integers_wrap(options):
    g, values = Graph(opset=25), np.arange(-130, 130, dtype=np.int32)
    x = g.feed(values)
    expected = {cast(g, x, dtype): values.astype(dtype) for dtype in INTEGERS}
    expected[cast(g, cast(g, x, INTEGERS[0]), np.int32)] = (values + 8) % 16 - 8
    expected[cast(g, x, FLOAT8[2])] = values.astype(np.float32).astype(FLOAT8[2])
    check(g, expected, options)


@on_every_engine
def test_rounding_modes_of_scales(options):
    g, expected, values = Graph(opset=25), {}, np.abs(awkward_floats(SCALE))
    x, exact = g.feed(values), values.astype(np.float64)
    inside = np.clip(exact, 2.0**-127, 2.0**127)
    fraction, exponent = np.frexp(inside)
    for mode, goes_up in {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}.items():
        power = np.where(np.isnan(exact), np.nan, 2.0 ** (exponent - 1 + goes_up))
        codes = np.where(np.isnan(power), 255, np.log2(power) + 127).astype(np.uint8)
        expected[cast(g, x, SCALE, round_mode=mode)] = codes.view(SCALE)
        strict = np.where(inside == exact, codes, np.uint8(255))
        expected[cast(g, x, SCALE, round_mode=mode, saturate=0)] = strict.view(SCALE)
    check(g, expected, options)


@pytest.mark.parametrize(("opset", "infinity"), [(19, np.nan), (23, np.nan), (24, 240)])
def test_infinity_saturates_to_unsigned_zero_types_from_opset_24(opset, infinity):
    g = Graph(opset=opset)
    y = cast(g, g.feed(np.float32([np.inf, 1e9])), FLOAT8[1])
    check(g, {y: np.float32([infinity, 240]).astype(FLOAT8[1])}, {})


@on_every_engine
def test_bit_casts_and_moves_keep_every_bit(options):
    g, expected = Graph(opset=26), {}
    for dtype in [*FLOAT8, SCALE, np.float16, ml_dtypes.bfloat16]:
        width = np.dtype(dtype).itemsize
        bits = np.arange(256**width).astype(f"u{width}").reshape(16, -1)
        y = g.op("BitCast", g.feed(bits), to=onnx_type(dtype))
        expected[y] = bits
        expected[g.op("BitCast", g.op("Transpose", y), to=onnx_type(bits.dtype))] = bits.T
    nibbles = patterns(ml_dtypes.uint4)
    for dtype in (ml_dtypes.int4, FLOAT4):
        expected[g.op("BitCast", g.feed(nibbles), to=onnx_type(dtype))] = nibbles.view(np.uint8)
    for name, actual in zip(expected, g.run(*expected, **options), strict=True):
        np.testing.assert_array_equal(actual.view(expected[name].dtype), expected[name])


def test_a_bit_cast_needs_as_many_bits():
    g = Graph(opset=26)
    y = g.op("BitCast", g.feed(patterns(ml_dtypes.int4)), to=onnx_type(np.uint8))
    with pytest.raises(glassine.ModelError, match="uint8 does not have as many bits as int4"):
        g.run(y)


@on_every_engine
def test_movement(options):
    g, expected = Graph(opset=25), {}
    for dtype in (FLOAT8[1], FLOAT4, INTEGERS[0], INTEGERS[3]):
        values = g.rng.choice(patterns(dtype), (3, 37))
        x = g.feed(values)
        flat = g.op("Reshape", g.op("Transpose", x), g.integers([-1]))
        expected[flat] = values.T.reshape(-1)
        padded = np.pad(values.view(np.uint8), [(1, 0), (2, 3)]).view(dtype)
        expected[g.op("Pad", x, g.integers([1, 2, 0, 3]))] = padded
    check(g, expected, options)


def constants_model(form):
    g, expected = Graph(opset=25), {}
    for dtype in SMALL:
        for count in (3, 301):
            values = g.rng.choice(patterns(dtype), count)
            values[np.isinf(values.astype(np.float32))] = 1
            name = g.constant(values)
            if form == "typed":
                is_six_bits = len(patterns(dtype)) == 64
                packed = list(values.tobytes() if is_six_bits else g.initializers[-1].raw_data)
                g.initializers[-1].ClearField("raw_data")
                g.initializers[-1].int32_data.extend(packed)
            expected[name] = values
    return g.model(*expected), list(expected.values())


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize("form", ["raw", "typed", "external"])
def test_constants(form, backend, tmp_path):
    model, expected = constants_model(form)
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=form == "external", size_threshold=0
    )
    session = glassine.InferenceSession(tmp_path / "m.onnx", backend=backend, cache=False)
    for actual, wanted in zip(session.run(None, {}), expected, strict=True):
        assert (actual.dtype, actual.tobytes()) == (wanted.dtype, wanted.tobytes())


def test_constants_survive_a_dump(tmp_path):
    model, expected = constants_model("raw")
    glassine.compile(model, tmp_path / "m.mlir", emit="optimized")
    glassine.compile(tmp_path / "m.mlir", tmp_path / "m.so")
    session = glassine.InferenceSession(tmp_path / "m.so")
    for actual, wanted in zip(session.run(None, {}), expected, strict=True):
        assert actual.dtype == wanted.dtype
        np.testing.assert_array_equal(actual.astype(np.float32), wanted.astype(np.float32))
