"""Models of one node, run compiled, interpreted and in a peer."""

import numpy as np
import onnxruntime
import pytest
from graphs import assert_close, onnx_type
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import glassine


class Fixed:
    """An operand that is an initializer."""

    def __init__(self, value, dtype=None):
        self.value = np.asarray(value, dtype)


def strings(values):
    return np.array(values, dtype=object)


def onnxruntime_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def sessions(model):
    return [
        glassine.InferenceSession(model, cache=False, backend=backend)
        for backend in ("native", "interp")
    ]


def assert_same(actual, expected, tolerance=1e-5):
    """For all of a run's outputs, of which a list is one of maps."""
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):
            assert [list(row) for row in got] == [list(row) for row in wanted]
            got, wanted = (np.array([list(row.values()) for row in rows]) for rows in (got, wanted))
        assert_close(got, np.asarray(wanted), tolerance)


class Op:
    """Every dim of an input is a symbol of its own, so other runs may have other shapes."""

    def __init__(self, name, *operands, outputs=1, opset=21, ml_opset=3, **attributes):
        domain, _, op_type = name.rpartition(".")
        self.names, self.operands = [], []
        labels, inputs, initializers = [], [], []
        for index, operand in enumerate(operands):
            label = "" if operand is None else f"x{index}"
            labels.append(label)
            if isinstance(operand, Fixed):
                initializers.append(numpy_helper.from_array(operand.value, label))
            elif operand is not None:
                self.names.append(label)
                self.operands.append(operand)
                inputs.append(helper.make_value_info(label, self.type_of(label, operand)))
        results = [f"y{index}" for index in range(outputs)]
        node = helper.make_node(op_type, labels, results, "it", domain=domain, **attributes)
        declared = [helper.make_empty_tensor_value_info(result) for result in results]
        graph = helper.make_graph([node], "test", inputs, declared, initializers)
        versions = {"": opset, "ai.onnx.ml": ml_opset, "com.microsoft": 1}
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        self.made = None

    @staticmethod
    def type_of(label, operand):
        if isinstance(operand, dict):
            codes = {str: onnx_type(object), int: onnx_type(np.int64), float: onnx_type(np.float32)}
            key, value = (codes[type(part)] for part in next(iter(operand.items())))
            return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))
        dims = [f"{label}_{axis}" for axis in range(operand.ndim)]
        return helper.make_tensor_type_proto(onnx_type(operand.dtype), dims)

    def feeds(self, operands):
        given = [
            np.asarray(x) if isinstance(x, np.generic) else x for x in operands or self.operands
        ]
        return dict(zip(self.names, given, strict=True))

    def sessions(self):
        self.made = self.made or sessions(self.model)
        return self.made

    def runs(self, *operands):
        return [session.run(None, self.feeds(operands)) for session in self.sessions()]

    def gives(self, *expected, on=(), tolerance=1e-5):
        for results in self.runs(*on):
            assert_same(results, expected, tolerance)
        return self

    def like_onnxruntime(self, *operands, tolerance=1e-5):
        expected = onnxruntime_session(self.model).run(None, self.feeds(operands))
        return self.gives(*expected, on=operands, tolerance=tolerance)

    def like_onnx(self, *operands, tolerance=1e-5):
        expected = ReferenceEvaluator(self.model).run(None, self.feeds(operands))
        return self.gives(*expected, on=operands, tolerance=tolerance)

    def fails(self, message, *operands):
        """A run does, in both backends, and names the node."""
        for session in self.sessions():
            with pytest.raises(glassine.Error, match=f"(?s)'it'.*{message}"):
                session.run(None, self.feeds(operands))
        return self

    def is_refused(self, message):
        with pytest.raises(glassine.ModelError, match=f"(?s)'it'.*{message}"):
            glassine.InferenceSession(self.model, cache=False).run(None, self.feeds(()))
