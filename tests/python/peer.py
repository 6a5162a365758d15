"""Compares a graph in Glassine's engines with ONNX Runtime."""

import numpy as np
import onnxruntime
from graphs import assert_close
from onnx import helper


def microsoft(g, op_type, *inputs, outputs=1, **attributes):
    """Adds a node of ONNX Runtime's own domain, and returns its outputs."""
    first = g.op(op_type, *(name or "" for name in inputs), domain="com.microsoft", **attributes)
    g.nodes[-1].output.extend(f"{first}_{index}" for index in range(1, outputs))
    return list(g.nodes[-1].output)


def run_peer(g, *outputs):
    model = g.model(*outputs)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, g.feeds)


def assert_matches_peer(g, *outputs, tolerance=1e-5, steps=0):
    """Integers may be `steps` apart, where the two round a float that they compute differently."""
    expected = run_peer(g, *outputs)
    for results in (g.reference(*outputs), g.run(*outputs)):
        for actual, wanted in zip(results, expected, strict=True):
            if steps and wanted.dtype.kind in "iu":
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
                np.testing.assert_allclose(actual.astype(int), wanted, rtol=0, atol=steps)
                assert np.mean(actual == wanted) > 0.9
            else:
                assert_close(actual, wanted, tolerance)


def any_of(g, dtype, shape=()):
    """Integers from the whole range of an 8-bit type."""
    info = np.iinfo(dtype)
    return np.asarray(g.rng.integers(info.min, info.max + 1, shape), dtype)


def scales(g, shape=(), around=0.02, dtype=np.float32):
    return np.asarray(g.rng.uniform(around / 2, around * 2, shape), dtype)
