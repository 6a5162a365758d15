"""A rewrite may change rounding, but never which outputs are finite."""

import numpy as np
import pytest
from cpus import MIDDLING
from graphs import Graph, assert_close, onnx_type

import glassine


def assert_as_interpreted(g, y, **options):
    [expected] = g.reference(y)
    assert_close(g.run(y, **options)[0], expected, 2e-5)
    return expected


def single(g, value):
    return g.constant(value, np.float32)


@pytest.mark.parametrize("cpu", [None, MIDDLING])
@pytest.mark.parametrize("side", [8, 30])
@pytest.mark.parametrize("pixel", [np.inf, -np.inf, np.nan, 1e30, 3e38])
def test_winograd_keeps_an_odd_pixel_to_the_windows_that_see_it(pixel, side, cpu):
    g = Graph()
    x = g.rng.random((2, 64, side, side), np.float32)
    x[1, 3, 4, 3] = x[1, 5, -1, -1] = pixel
    w = single(g, (g.rng.random((40, 64, 3, 3)) + 0.1) / 2)
    y = g.op("Conv", g.feed(x), w, pads=[1] * 4)
    assert "winograd" in glassine.compile(g.model(y), emit="kernels", cpu=cpu)
    expected = assert_as_interpreted(g, y, cpu=cpu)
    assert (~(np.abs(expected) < 1e6)).sum() == 40 * (9 + 4)


@pytest.mark.parametrize("taps", [3, 5, 7, 11])
@pytest.mark.parametrize("sample", [np.inf, np.nan, 1e30])
def test_winograd_keeps_an_odd_sample_to_the_windows_that_see_it(sample, taps):
    """The samples take every place in a patch, and under the zeros that fill up a window."""
    g = Graph()
    x = g.rng.random((1, 64, 1200), np.float32)
    x[0, 3, 100:1100:41] = sample
    y = g.op("Conv", g.feed(x), single(g, g.rng.random((64, 64, taps)) + 0.1), dilations=[2])
    assert "schedule.winograd" in glassine.compile(g.model(y), emit="kernels")
    assert (~(np.abs(assert_as_interpreted(g, y)) < 1e6)).sum() == 64 * 25 * taps


@pytest.mark.parametrize("weight", [np.inf, np.nan, 3e38])
def test_winograd_with_an_extreme_weight(weight):
    g = Graph()
    w = g.rng.random((32, 32, 3, 3), np.float32)
    w[5, 0] = weight
    x = g.feed((g.rng.random((1, 32, 16, 16), np.float32) + 1) / 100)
    assert_as_interpreted(g, g.op("Conv", x, g.constant(w)))


@pytest.mark.parametrize(
    ("x", "w", "scales"),
    [
        (1e-20, 1e30, [1e20]),
        (1e-10, 1e37, [100]),
        (1e30, 1e-30, [1e-20]),
        (1e30, 1e10, [1e-10]),
        (1e10, 1, [1e30, 1e-30]),
        (np.inf, 1, [0]),
    ],
)
def test_a_scale_after_a_convolution(x, w, scales):
    g = Graph()
    y = g.op(
        "Conv", g.feed(np.full((1, 2, 3, 3), x, np.float32)), single(g, np.full((2, 2, 1, 1), w))
    )
    for scale in scales:
        y = g.op("Mul", y, single(g, [[[scale]], [[1]]]))
    assert_as_interpreted(g, y)


@pytest.mark.parametrize(
    ("op", "first", "second"),
    [
        ("Mul", 1e30, 1e-30),
        ("Mul", 1e-30, 1e30),
        ("Add", 12582912, -12582912),
        ("Add", 3e38, -3e38),
    ],
)
def test_a_chain_of_constants_that_doubles_back(op, first, second):
    g = Graph()
    x = g.feed(np.float32([1e-20, 1.25, 1e20, 1e38]))
    y = g.op(op, g.op(op, x, single(g, first)), single(g, second))
    np.testing.assert_array_equal(g.run(y)[0], g.reference(y)[0])


@pytest.mark.parametrize(("a", "b", "scale"), [(1e19, 1e20, 1 / 256), (1e37, 1e-10, 100)])
def test_scales_before_a_product(a, b, scale):
    g = Graph()
    operands = [g.feed(np.full((4, 4), value, np.float32)) for value in (a, b)]
    assert_as_interpreted(g, g.op("MatMul", *(g.op("Mul", x, single(g, scale)) for x in operands)))


def test_adding_zero_loses_the_sign_of_a_divisor():
    g = Graph()
    divisor = g.op("Add", g.feed(np.float32([-0.0, 1])), single(g, 0))
    y = g.op("Exp", g.op("Div", single(g, -1), divisor))
    assert assert_as_interpreted(g, y)[0] == 0


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_product_whose_parts_overflow(axis, level):
    g = Graph()
    row = np.tile(np.float32([1e30, 1e30, 1e-30, 1e-30]), 100)
    x = g.feed(np.stack([row] * 3, axis=1 - axis))
    y = g.op("ReduceProd", x, g.integers([axis]))
    assert np.isfinite(assert_as_interpreted(g, y, opt_level=level)).all()


def test_constants_that_differ_only_in_their_nans_stay_apart():
    g = Graph(opset=26)
    patterns = np.uint32([[0x7FC00000], [0xFFC00000], [0x7FC00123]])
    chosen = g.feed(np.array([True]))
    outputs = [
        g.op("Where", chosen, g.constant(bits.view(np.float32)), single(g, 0)) for bits in patterns
    ]
    outputs = [g.op("BitCast", y, to=onnx_type(np.uint32)) for y in outputs]
    np.testing.assert_array_equal(g.run(*outputs), patterns)
