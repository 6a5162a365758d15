"""Products with weights of a few bits, on every target, with and without rounding their rows."""

import numpy as np
import pytest
from block_problems import dequantized_blocks, few_bits, rounded_few_bits
from graphs import Graph, assert_close
from peer import any_of, microsoft, run_peer, scales
from test_integer_products import SEEDS, TARGETS, emitted, run_loops_of
from test_kernels import assert_as_interpreted

import glassine


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("cpu", TARGETS)
def test_every_target_multiplies_codes_exactly(cpu, seed, tmp_path):
    g = Graph(100 * list(TARGETS).index(cpu) + seed, symbolic=seed % 2 == 1)
    outputs = rounded_few_bits(g)
    assert_as_interpreted(g, outputs, run_loops_of(cpu, g, outputs, tmp_path))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("problem", [few_bits, dequantized_blocks])
def test_the_weights_stay_in_their_blocks(problem, seed):
    g = Graph(seed)
    assert "#schedule.blockwise" in emitted(g, problem(g))


def layer(g, level, x):
    inputs = g.feed(x), g.constant(any_of(g, np.uint8, (40, 8, 16))), g.constant(scales(g, (40, 8)))
    return microsoft(g, "MatMulNBits", *inputs, K=256, N=40, block_size=32, accuracy_level=level)[0]


@pytest.mark.parametrize("level", range(5))
def test_rows_are_rounded_only_where_the_file_allows(level):
    g = Graph()
    y = layer(g, level, g.random([9, 256]))
    assert ("dot fma" in emitted(g, [y], cpu="haswell")) == (level != 4)
    assert_close(g.run(y, disable_rewrite="round-activations")[0], g.reference(y)[0], 2e-5)


@pytest.mark.parametrize("rows", [1, 50])
def test_rounded_rows_are_nearer_than_in_onnx_runtime_and_diff_accepts_them(rows):
    g = Graph()
    y = layer(g, 4, g.random([rows, 256]) * g.random([256]) ** 2)
    [exact], [ours], [theirs] = g.reference(y), g.run(y), run_peer(g, y)
    assert 0 < np.linalg.norm(ours - exact) < np.linalg.norm(theirs - exact)
    assert glassine.InferenceSession(g.model(y), cache=False).diff(g.feeds).first is None


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, 0, 1e-44])
def test_a_special_value_stays_in_its_row(level, special):
    g = Graph()
    x = g.random([7, 256])
    x[3, 32:64] = special
    y = layer(g, level, x)
    [actual], [expected] = g.run(y), g.reference(y)
    np.testing.assert_array_equal(np.isfinite(actual), np.isfinite(expected))
    is_finite = np.isfinite(expected)
    assert_close(actual[is_finite], expected[is_finite], 5e-2)


def test_threads_do_not_change_a_bit():
    g = Graph(symbolic=True)
    y = layer(g, 4, g.random([1100, 256]))
    assert g.run(y, threads=1)[0].tobytes() == g.run(y, threads=3)[0].tobytes()
