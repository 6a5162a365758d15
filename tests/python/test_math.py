"""Generated scalar functions: against the interpreter on edge values, and their error bounds."""

import math

import numpy as np
import pytest
from cpus import BASELINE
from graphs import BFLOAT16, Graph, is_float, onnx_type

FLOATS = (np.float32, np.float64, np.float16, BFLOAT16)
INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)
ENGINES = [{}, {"cpu": BASELINE}, {"opt_level": 0}]


def edge_values(dtype):
    if dtype is bool:
        return np.array([False, True])
    if not is_float(dtype):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = {low, low + 1, high - 1, high, high // 3, -7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 64}
        return np.array(sorted(v for v in values if v >= low), dtype)
    sizes = [0, 1e-45, 1e-7, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 127.9, 256, 65520, 2**31, 2**32, 2**63]
    sizes += [2**64, 1e38, math.inf, 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40]
    with np.errstate(over="ignore"):
        return np.array([*sizes, *(-s for s in sizes), math.nan], np.float64).astype(dtype)


def assert_identical(g, outputs, options):
    for name, actual, wanted in zip(
        outputs, g.run(*outputs, **options), g.reference(*outputs), strict=True
    ):
        assert actual.dtype == wanted.dtype
        if is_float(wanted.dtype):
            actual, wanted = actual.astype(np.float64), wanted.astype(np.float64)
        np.testing.assert_array_equal(actual, wanted, err_msg=str(g.nodes[int(name[1:])]))


@pytest.mark.parametrize("options", ENGINES, ids=str)
@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
def test_arithmetic_is_exact(dtype, options):
    g = Graph()
    values = edge_values(dtype)
    a, b = g.feed(values[:, None]), g.feed(values)
    divisor = b if is_float(dtype) else g.feed(values[values != 0])
    outputs = [g.op(op, b) for op in ("Abs", "Sign")]
    if np.dtype(dtype).kind == "u":
        outputs += [g.op("BitShift", a, b, direction=way) for way in ("LEFT", "RIGHT")]
    else:
        outputs.append(g.op("Neg", b))
    if dtype in (np.int32, np.int64):
        outputs.append(g.op("Pow", a, b))
    binary = ["Add", "Sub", "Mul", "Min", "Max", "Equal", "Less", "GreaterOrEqual"]
    outputs += [g.op(op, a, b) for op in binary]
    outputs += [g.op("Div", a, divisor), g.op("Mod", a, divisor, fmod=1)]
    if is_float(dtype):
        unary = ("Floor", "Ceil", "Round", "Sqrt", "Relu", "IsNaN", "IsInf", "Reciprocal")
        outputs += [g.op(op, b) for op in unary]
    else:
        outputs += [g.op(op, a, b) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")]
        outputs += [g.op("BitwiseNot", b), g.op("Mod", a, divisor)]
    assert_identical(g, outputs, options)


@pytest.mark.parametrize("options", ENGINES, ids=str)
@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, bool])
def test_casts_are_exact(dtype, options):
    g = Graph()
    x = g.feed(edge_values(dtype))
    outputs = [g.op("Cast", x, to=onnx_type(to)) for to in (*FLOATS, *INTEGERS, bool)]
    assert_identical(g, outputs, options)


@pytest.mark.parametrize("dtype", FLOATS)
def test_other_functions_match_the_c_library_on_edge_values(dtype):
    g = Graph()
    x = g.feed(edge_values(dtype))
    ops = ("Log", "Tan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")
    outputs = [g.op(op, x) for op in ops]
    outputs.append(g.op("Pow", g.feed(edge_values(dtype)[:, None]), x))
    for options in ENGINES:
        assert_identical(g, outputs, options)
    inline = [g.op(op, x) for op in ("Sin", "Cos", "Atan")]
    for options in ENGINES if dtype != np.float32 else [{"opt_level": 0}]:
        assert_identical(g, inline, options)


# The bounds of docs/numerics.md, in units in the last place.
APPROXIMATIONS = {
    "Exp": (np.exp, 3),
    "Erf": (np.vectorize(math.erf), 8),
    "Tanh": (np.tanh, 8),
    "Log": (np.log, 0.501),
    "Sin": (np.sin, 3),
    "Cos": (np.cos, 3),
    "Atan": (np.arctan, 3),
    # These show expm1 and log1p.
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 3),
    "Softplus": (lambda x: np.logaddexp(0, x), 4),
}


@pytest.mark.parametrize("cpu", ["host", BASELINE])
@pytest.mark.parametrize("op", APPROXIMATIONS)
def test_vector_approximations_keep_their_bounds(op, cpu):
    exact, bound = APPROXIMATIONS[op]
    every_scale = np.arange(0, 2**32, 8191, dtype=np.uint64).astype(np.uint32).view(np.float32)
    evenly = np.linspace(-110, 110, 400_001, dtype=np.float32)
    near_roots = np.float32(np.arange(200_000) * np.pi / 2)
    x = np.concatenate([every_scale, evenly, near_roots, edge_values(np.float32)])
    g = Graph()
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(np.float64))
        rounded = wanted.astype(np.float32)
    [actual] = g.run(g.op(op, g.feed(x)), cpu=cpu)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    error = np.abs(actual[finite] - wanted[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= bound
    if op in ("Sin", "Cos"):
        peaks = np.abs(wanted) > 1 - 2**-26
        np.testing.assert_array_equal(actual[peaks], rounded[peaks])
    if op in ("Erf", "Tanh", "Sin", "Cos"):
        assert np.nanmax(np.abs(actual)) == 1


@pytest.mark.parametrize("cpu", ["host", BASELINE])
def test_powers_are_all_but_always_rounded_right(cpu):
    g = Graph()
    bases = np.arange(1, 2**31 - 2**23, 999_983).astype(np.uint32).view(np.float32)[:, None]
    bases = np.r_[bases, 1 + g.random((100, 1)) / 1000, np.arange(-9, 100, dtype="f")[:, None]]
    exponents = np.float32(np.r_[np.arange(-12, 13), g.random(100), 3000 * g.random(20)])
    [actual] = g.run(g.op("Pow", g.feed(bases), g.feed(exponents)), cpu=cpu)
    with np.errstate(all="ignore"):
        wanted = np.float64(bases) ** exponents
        rounded = wanted.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    error = np.abs(actual[finite] - wanted[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= 0.51


@pytest.mark.parametrize("options", ENGINES, ids=str)
@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf])
def test_nan_and_infinity_pass_as_in_the_interpreter(special, options):
    g = Graph()
    value = g.random((1, 11, 6, 19))
    value[0, 3, 2, 17] = value[0, 9, 5, :] = special
    x = g.feed(value)
    outputs = [g.op(op, x) for op in ("Relu", "Sigmoid", "Gelu", "Tanh", "Erf", "Exp")]
    outputs += [g.op(op, x, axis=axis) for op in ("Softmax", "LogSoftmax") for axis in (1, 3)]
    outputs += [g.op(op, x, g.integers([3])) for op in ("ReduceMax", "ReduceMin", "ReduceSum")]
    outputs += [g.op(op, x, kernel_shape=[3, 3], pads=[1] * 4) for op in ("MaxPool", "AveragePool")]
    for actual, wanted in zip(g.run(*outputs, **options), g.reference(*outputs), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
