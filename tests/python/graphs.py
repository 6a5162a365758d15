"""Builds small ONNX models, and compares engines on them."""

import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper

import glassine

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def is_float(dtype):
    return np.dtype(dtype).kind == "f" or np.dtype(dtype) == BFLOAT16


class Graph:
    """A model under construction, with the values that it is to be fed."""

    def __init__(self, seed=0, symbolic=False, opset=21):
        self.rng = np.random.default_rng(seed)
        self.symbolic = symbolic
        self.opset = opset
        self.nodes, self.inputs, self.initializers, self.feeds = [], [], [], {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def random(self, shape, dtype=np.float32):
        if is_float(dtype):
            return np.asarray(self.rng.standard_normal(shape)).astype(dtype)
        low = 0 if np.dtype(dtype).kind in "ub" else -9
        return np.asarray(self.rng.integers(low, 2 if dtype is bool else 10, shape)).astype(dtype)

    def feed(self, value, fixed=()):
        """An input. In a symbolic graph, axes of equal length share a symbol, unless `fixed`."""
        name = f"x{len(self.inputs)}"
        dims = [
            f"d{n}" if self.symbolic and n != 1 and axis not in fixed else n
            for axis, n in enumerate(value.shape)
        ]
        self.inputs.append(helper.make_tensor_value_info(name, onnx_type(value.dtype), dims))
        self.feeds[name] = value
        return name

    def input(self, shape, dtype=np.float32, fixed=()):
        return self.feed(self.random(shape, dtype), fixed)

    def constant(self, value, dtype=None):
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, values):
        return self.constant(values, np.int64)

    def operand(self, shape, dtype=np.float32, fixed=()):
        """An input or a constant, by chance."""
        if self.pick(True, False):
            return self.input(shape, dtype, fixed)
        return self.constant(self.random(shape, dtype))

    def op(self, op_type, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], f"n_{name}", **attributes))
        return name

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, *outputs, **options):
        session = glassine.InferenceSession(self.model(*outputs), cache=False, **options)
        return session.run(None, self.feeds)

    def reference(self, *outputs):
        return self.run(*outputs, backend="interp", opt_level=0)


def root_mean_square(array):
    finite = array.astype(np.float64)[np.isfinite(array)]
    return np.sqrt(np.mean(finite**2)) if finite.size else 0


def assert_close(actual, expected, tolerance, terms=None):
    """Each float is within `tolerance` of itself plus `terms`; all else agrees exactly.

    `terms` is the size of what was added up, since a sum that cancels keeps its terms' rounding. It
    defaults to the median of the sizes that are not zero, which no large element can raise.
    """
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not is_float(expected.dtype):
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    if terms is None:
        sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        terms = np.quantile(sizes, 0.5, method="lower") if sizes.size else 0
    close = np.isclose(actual, expected, tolerance, tolerance * np.asarray(terms), equal_nan=True)
    np.testing.assert_array_equal(np.where(close, expected, actual), expected)
