"""Which element nearest Resize takes, against exact arithmetic and against PyTorch's."""

import math
from fractions import Fraction

import numpy as np
import pytest
from graphs import Graph

import glassine

HALF = Fraction(1, 2)
START, END = Fraction(1, 8), Fraction(7, 8)
MAPPINGS = {
    "half_pixel": lambda x, n, m, scale: (x + HALF) / scale - HALF,
    "half_pixel_symmetric": lambda x, n, m, scale: (
        n * HALF * (1 - m / (n * scale)) + (x + HALF) / scale - HALF
    ),
    "pytorch_half_pixel": lambda x, n, m, scale: (x + HALF) / scale - HALF if m > 1 else 0,
    "align_corners": lambda x, n, m, scale: Fraction(x * (n - 1), max(m - 1, 1)),
    "asymmetric": lambda x, n, m, scale: x / scale,
    "tf_half_pixel_for_nn": lambda x, n, m, scale: x if n == m else (x + HALF) / scale,
    "tf_crop_and_resize": lambda x, n, m, scale: (
        (n - 1) * (START + x * (END - START) / (m - 1) if m > 1 else HALF)
    ),
}
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
SIZES = [(n, m) for n in (1, 2, 7, 10, 14, 20, 26, 33) for m in range(1, 48)]


def resizer(mapping, roundings, scale=None, **attributes):
    """One compilation for all sizes. The elements are their own indices."""
    g = Graph(symbolic=True, opset=19)
    x = g.feed(np.zeros(2, np.float32))
    roi = g.constant([START, END], np.float32)
    size = [g.constant([scale], np.float32)] if scale else ["", g.feed(np.array([1]))]
    attributes["coordinate_transformation_mode"] = mapping
    outputs = [g.op("Resize", x, roi, *size, nearest_mode=r, **attributes) for r in roundings]
    session = glassine.InferenceSession(g.model(*outputs), cache=False)

    def run(n, *m):
        feeds = dict(zip(g.feeds, [np.arange(n, dtype=np.float32), np.array(m)], strict=False))
        return [y.tolist() for y in session.run(None, feeds)]

    return run


def exact(mapping, roundings, n, m, scale):
    places = [MAPPINGS[mapping](x, n, m, scale) for x in range(m)]
    return [[min(max(ROUNDINGS[r](x), 0), n - 1) for x in places] for r in roundings]


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_ties_are_exact(mapping):
    roundings = [r for r in ROUNDINGS if (mapping, r) != ("asymmetric", "floor")]
    run = resizer(mapping, roundings)
    for n, m in SIZES:
        assert run(n, m) == exact(mapping, roundings, n, m, Fraction(m, n)), (n, m)
    for scale in (0.75, 1.5, 3):
        run = resizer(mapping, roundings, scale)
        for n in range(2, 30):
            assert run(n) == exact(mapping, roundings, n, int(n * scale), Fraction(scale)), n


def test_ties_are_exact_in_folded_constants():
    g = Graph(opset=19)
    x, expected = g.feed(np.arange(14, dtype=np.float32)), {}
    for m in range(1, 30):
        y = g.op("Resize", x, "", "", g.integers([m]), nearest_mode="round_prefer_ceil")
        [expected[y]] = exact("half_pixel", ["round_prefer_ceil"], 14, m, Fraction(m, 14))
    assert [y.tolist() for y in g.run(*expected)] == list(expected.values())


def as_pytorch(n, m, step):
    return np.minimum(np.floor(np.arange(m, dtype=np.float32) * np.float32(step)), n - 1).tolist()


def test_asymmetric_floor_rounds_as_pytorch_does():
    run, inexact = resizer("asymmetric", ["floor"]), 0
    for n, m in SIZES:
        assert run(n, m) == [as_pytorch(n, m, n / m)], (n, m)
        inexact += run(n, m) != exact("asymmetric", ["floor"], n, m, Fraction(m, n))
    assert inexact


@pytest.mark.parametrize("factor", [0.3, 1.1, 4 / 3, 1.7, 2.2, 3])
def test_asymmetric_floor_inverts_the_factor_that_pytorch_was_given(factor):
    [y] = resizer("asymmetric", ["floor"], factor)(301)
    assert y == as_pytorch(301, int(301 * factor), 1 / factor)
