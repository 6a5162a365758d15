"""Compares Glassine with ONNX Runtime on what ONNX Runtime's tools make of a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import glassine
from bench import Feeds
from bench.agreement import FLOAT16_TOLERANCE, FLOAT32_TOLERANCE, worst_error
from bench.conversions import tools

_PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}


@dataclass(frozen=True)
class Comparison:
    #: The `worst_error` of any output.
    error: float
    tolerance: float
    #: What is wrong between the roundings. None if the outputs agree, so that nobody looked.
    faults: list[str] | None = None

    @property
    def agrees(self) -> bool:
        return self.error <= self.tolerance or self.faults == []


def compare(path: Path, feeds: Feeds, expected: list[np.ndarray]) -> Comparison:
    """One rounding to 8 bits that tips the other way tips thousands after it, in any engine.

    So where the outputs differ, the model is cut wherever it rounds coarsely. Each piece then gets
    ONNX Runtime's values as its inputs, and must agree by itself.
    """
    actual = glassine.InferenceSession(path, cache=False, threads=1).run(None, feeds)
    error = max(map(worst_error, actual, expected))
    graph = onnx.load(path, load_external_data=False).graph
    is_half = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer)
    tolerance = FLOAT16_TOLERANCE if is_half else FLOAT32_TOLERANCE
    cuts = _cuts(graph, is_half)
    if error <= tolerance or not cuts:
        return Comparison(error, tolerance)
    return Comparison(error, tolerance, _faults_in_pieces(path, feeds, cuts, tolerance))


def _cuts(graph: onnx.GraphProto, is_half: bool) -> list[str]:
    cuts = []
    for node in graph.node:
        op = node.op_type
        if op.startswith(("QuantizeLinear", "DynamicQuantize")) or (is_half and op in _PRODUCTS):
            cuts.append(node.input[0])
        elif op.startswith(("QLinear", "QGemm")):
            cuts.append(node.output[0])
    computed = {name for node in graph.node for name in node.output}
    return [name for name in dict.fromkeys(cuts) if name in computed]


def _faults_in_pieces(path: Path, feeds: Feeds, cuts: list[str], tolerance: float) -> list[str]:
    model, pieces = onnx.load(path, load_external_data=False), path.with_name("pieces.onnx")
    graph = model.graph
    names = list(dict.fromkeys([*(output.name for output in graph.output), *cuts]))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[len(graph.output) :])
    onnx.save(model, pieces)
    expected = dict(zip(names, tools.session(pieces).run(names, feeds), strict=True))

    given = {name: f"{name}/given" for name in cuts}
    for node in graph.node:
        node.input[:] = [given.get(name, name) for name in node.input]
    for name in cuts:
        kind = onnx.helper.np_dtype_to_tensor_dtype(expected[name].dtype)
        graph.input.append(
            onnx.helper.make_tensor_value_info(given[name], kind, expected[name].shape)
        )
    onnx.save(model, pieces)
    session = glassine.InferenceSession(pieces, cache=False, threads=1)
    actual = session.run(names, feeds | {given[name]: expected[name] for name in cuts})
    return [
        f"{name}: {fault}"
        for name, value in zip(names, actual, strict=True)
        if (fault := _fault(value, expected[name], tolerance))
    ]


def _fault(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> str | None:
    if expected.dtype in (np.int8, np.uint8) and actual.shape == expected.shape:
        steps = np.abs(actual.astype(int) - expected).max(initial=0)
        return f"{steps} steps" if steps > 1 else None
    error = worst_error(actual, expected)
    return f"{error:.1e}" if error > tolerance else None
