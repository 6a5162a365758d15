"""Copies that the planner must not need, and tensors that stay visible without them."""

import numpy as np
import pytest
from graphs import Graph, assert_close

import glassine


def conv(g, x, columns, depth, **attributes):
    return g.op("Conv", x, g.constant(g.random([columns, depth, 1, 1])), **attributes)


def copies(g, y):
    """Without those of the input and the output."""
    names = [kernel.name for kernel in glassine.inspect(g.model(y)).kernels]
    return [name for name in names[1:-1] if "copy" in name]


@pytest.mark.parametrize("symbolic", [False, True])
def test_dense_blocks_are_joined_in_place(symbolic):
    g = Graph(symbolic=symbolic)
    x, wholes = conv(g, g.input([1, 16, 9, 11], fixed=[1]), 16, 16), []
    for depth in 16, 32, 48:
        x = g.op("Concat", x, g.op("Relu", conv(g, x, 16, depth)), axis=1)
        wholes.append(x)
    y = conv(g, x, 16, 64)
    assert not copies(g, y)
    seen = glassine.InferenceSession(g.model(y)).probe(wholes, g.feeds)
    for name, expected in zip(wholes, g.reference(*wholes), strict=True):
        assert_close(seen[name], expected, 2e-5)


@pytest.mark.parametrize("op", ["Add", "Concat"])
def test_a_pyramid_of_unknown_size_keeps_its_channels_last(op):
    """The two sides' dims agree only by a guard."""
    g = Graph(symbolic=True)
    fine = conv(g, g.input([1, 16, 12, 20], fixed=[1]), 16, 16)
    coarse = conv(g, fine, 16, 16, strides=[2, 2])
    enlarged = g.op("Resize", coarse, "", g.constant([1, 1, 2, 2], np.float32))
    both = g.op(op, fine, enlarged, **{"axis": 1} if op == "Concat" else {})
    y = conv(g, both, 16, 32 if op == "Concat" else 16)
    assert not copies(g, y)
    assert_close(g.run(y)[0], g.reference(y)[0], 2e-5)


def test_a_part_does_not_wait_for_a_size_that_data_decides():
    g = Graph()
    early = g.op("Neg", g.input([40]))
    late = g.op("Compress", g.input([50]), g.input([50], bool))
    y = g.op("Abs", g.op("Concat", g.op("Relu", late), early, axis=0))
    np.testing.assert_array_equal(g.run(y)[0], g.reference(y)[0])


def test_nor_does_a_part_of_a_part():
    g = Graph()
    early = g.op("Neg", g.input([2, 4]))
    late = g.op("Compress", g.input([50, 8]), g.input([50], bool), axis=0)
    y = g.op("Concat", g.op("Concat", early, g.op("Abs", g.input([2, 4])), axis=1), late, axis=0)
    np.testing.assert_array_equal(g.run(y)[0], g.reference(y)[0])


def test_new_keys_do_not_keep_all_the_keys_alive():
    g = Graph()
    x, new = g.input([1, 64]), []
    for _ in range(8):
        new.append(g.op("MatMul", x, g.constant(g.random([64, 64]))))
        x = g.op("MatMul", g.input([1, 1001]), g.op("Concat", g.input([1000, 64]), new[-1], axis=0))
    assert glassine.inspect(g.model(x, *new)).memory.arena_bytes < 2 * 1001 * 64 * 4


@pytest.mark.parametrize(("batch", "is_summed"), [(1, True), (64, False)])
def test_only_a_single_row_is_multiplied_as_a_sum(batch, is_summed):
    g = Graph()
    y = g.op("MatMul", g.input([batch, 1, 64]), g.op("Transpose", g.input([100, 64])))
    assert ("gl.reduce" in glassine.compile(g.model(y), emit="kernels")) == is_summed


def test_wide_padding_takes_no_memory():
    g = Graph()
    w = g.constant(g.random([4, 64, 3, 3]))
    y = g.op("Conv", g.input([1, 64, 32, 32]), w, dilations=[256] * 2, pads=[256] * 4)
    assert glassine.inspect(g.model(y)).memory.arena_bytes < 2 * g.feeds["x0"].nbytes
