"""Whole graphs against the interpreter and ONNX Runtime, for what goes wrong only between ops."""

import os

import numpy as np
import onnxruntime
import pytest
from cpus import BASELINE, MIDDLING
from extreme_graphs import KINDS, ExtremeGraph, kinds_of_kernels
from graphs import Graph, assert_close
from random_graphs import RandomGraph

SEEDS = range(int(os.environ.get("GLASSINE_TEST_SEEDS", "60")))


def run_peer(g):
    """None if ONNX Runtime lacks a kernel, as it does for some ops in float64."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(g.model(*g.outputs).SerializeToString(), settings)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return session.run(None, g.feeds)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    g = RandomGraph(seed, steps=14)
    expected = g.reference(*g.outputs)
    results = {"-O2": g.run(*g.outputs), "ONNX Runtime": run_peer(g)}
    if seed % 4 < 2:
        results["-O0"] = g.run(*g.outputs, opt_level=0)
    for engine, actual in results.items():
        for value, wanted in zip(actual, expected, strict=True) if actual else ():
            # The error of a difference is relative to its terms, which may be as large as 200.
            np.testing.assert_allclose(value, wanted, 1e-4, 1e-3, err_msg=engine, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_extreme_graph(seed):
    """Infinities and NaNs must be just where the interpreter has them."""
    g = ExtremeGraph(seed)
    [y] = g.outputs
    options = ({}, {}, {"cpu": MIDDLING}, {"cpu": BASELINE}, {"opt_level": 0})[seed // 20 % 5]
    assert_close(g.run(y, **options)[0], g.reference(y)[0], 2e-5, terms=g.terms[y])


def test_extreme_graphs_reach_every_kind_of_kernel():
    graphs = [ExtremeGraph(seed) for seed in range(20)]
    assert set().union(*(kinds_of_kernels(g.model(*g.outputs)) for g in graphs)) == set(KINDS)


def test_a_large_element_excuses_no_error_in_a_small_one():
    with pytest.raises(AssertionError):
        assert_close(np.float32([1e6, 1e-3]), np.float32([1e6, 2e-3]), 1e-5)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint8])
@pytest.mark.parametrize("length", [0, 5, 129, 144, 151])
def test_transpose_in_squares(length, dtype, symbolic):
    g = Graph(symbolic=symbolic)
    y = g.op("Transpose", g.input([2, length, 19], dtype), perm=[0, 2, 1])
    np.testing.assert_array_equal(g.run(y)[0], g.feeds["x0"].transpose(0, 2, 1), strict=True)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("rows", [7, 31, 32, 33, 75])
def test_sweep_across_many_rows(rows, symbolic):
    g = Graph(symbolic=symbolic)
    x = g.input([3, 11, rows])
    outputs = g.op("ReduceSum", x, g.integers([1])), g.op("Softmax", x, axis=1)
    for value, expected in zip(g.run(*outputs), g.reference(*outputs), strict=True):
        assert_close(value, expected, 1e-5)
