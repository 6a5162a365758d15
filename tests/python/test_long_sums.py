"""Sums of very many terms keep their accuracy, in every kernel that adds."""

import numpy as np
import pytest
from graphs import Graph, assert_close

LONG = 300_007
every_level = pytest.mark.parametrize("level", [0, 2])
both_shapes = pytest.mark.parametrize("symbolic", [False, True])


def positive(g, *shape):
    """Terms of one sign and about one size, whose rounding errors cancel least."""
    return (1 + g.rng.random(shape) / 8).astype(np.float32) / 10


def assert_accurate(g, y, level):
    assert_close(g.run(y, opt_level=level)[0], g.reference(y)[0], 1e-6, terms=0)


@every_level
@both_shapes
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 5), (7, 3)])
@pytest.mark.parametrize("depth", [8193, LONG])
def test_product(rows, depth, columns, symbolic, level):
    g = Graph(symbolic=symbolic)
    a, b = positive(g, rows, depth), positive(g, depth, columns)
    assert_accurate(g, g.op("MatMul", g.feed(a), (g.feed if symbolic else g.constant)(b)), level)


def test_one_row_by_many_panels():
    g = Graph()
    y = g.op("MatMul", g.feed(positive(g, 1, 20_000)), g.constant(positive(g, 20_000, 256)))
    assert_accurate(g, y, 2)


@every_level
@pytest.mark.parametrize(
    ("channels", "groups", "window"), [(2, 1, [300, 301]), (30_000, 1, [3, 3]), (3, 3, [300, 301])]
)
def test_convolution(channels, groups, window, level):
    g = Graph()
    x = g.feed(positive(g, 1, channels, window[0], window[1] + 2))
    w = g.constant(positive(g, 3, channels // groups, *window))
    assert_accurate(g, g.op("Conv", x, w, group=groups), level)


@every_level
def test_average_pool(level):
    g = Graph()
    x = g.feed(positive(g, 1, 2, 501, 502))
    assert_accurate(g, g.op("AveragePool", x, kernel_shape=[500, 500]), level)


@every_level
@both_shapes
@pytest.mark.parametrize(
    ("shape", "axes"), [([2, LONG], [1]), ([LONG, 3], [0]), ([600, 2, 700], [0, 2])]
)
def test_reduction(shape, axes, symbolic, level):
    g = Graph(symbolic=symbolic)
    assert_accurate(g, g.op("ReduceMean", g.feed(positive(g, *shape)), g.integers(axes)), level)


@every_level
def test_instance_norm_of_a_large_image(level):
    g = Graph()
    x = g.feed(100 + g.random([1, 1, 2048, 2048]))
    y = g.op("InstanceNormalization", x, g.constant([1], np.float32), g.constant([0], np.float32))
    # The mean's last bit is 8e-6, and the spread is 1.
    assert_close(g.run(y, opt_level=level)[0], g.reference(y)[0], 2e-5, terms=1)


@both_shapes
@pytest.mark.parametrize("queries", [1, 40])
def test_attention(queries, symbolic):
    g = Graph(symbolic=symbolic)
    keys = 100_003
    scores = g.op("MatMul", g.feed(positive(g, queries, 2)), g.feed(positive(g, 2, keys)))
    assert_accurate(g, g.op("MatMul", g.op("Softmax", scores), g.feed(positive(g, keys, 3))), 2)


@every_level
def test_an_infinite_term_makes_the_sum_infinite(level):
    g = Graph()
    a = positive(g, 2, 20_000)
    a[0, 700] = np.inf
    y = g.op("MatMul", g.feed(a), g.constant(positive(g, 20_000, 2)))
    assert np.isposinf(g.run(y, opt_level=level)[0]).tolist() == [[True, True], [False, False]]
