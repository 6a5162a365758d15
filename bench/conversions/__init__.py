"""Compares Glassine with ONNX Runtime on what ONNX Runtime's tools make of a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import glassine
from bench import Feeds
from bench.agreement import FLOAT16_TOLERANCE, FLOAT32_TOLERANCE, worst_error
from bench.conversions import tools

#: Where these cancel, what is left is the rounding of their operands to 16 bits.
_SUMS = {"Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulNBits", "Sub"}
#: What follows these can turn on their last bits: a nearly constant channel less its mean, the sine
#: of a large interpolated phase, or the phase of an empty bin.
_SENSITIVE = {"ReduceMean", "Resize", "STFT"}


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
        if op.startswith(("QuantizeLinear", "DynamicQuantize")):
            cuts.append(node.input[0])
        elif op.startswith(("QLinear", "QGemm")):
            cuts.append(node.output[0])
        elif is_half and op in _SUMS:
            cuts += [*node.input, node.output[0]]
    if cuts:
        cuts += [node.output[0] for node in graph.node if node.op_type in _SENSITIVE]
    computed = {name for node in graph.node if node.op_type != "Constant" for name in node.output}
    return [name for name in dict.fromkeys(cuts) if name and name in computed]


def _faults_in_pieces(path: Path, feeds: Feeds, cuts: list[str], tolerance: float) -> list[str]:
    model, pieces = onnx.load(path, load_external_data=False), path.with_name("pieces.onnx")
    graph = model.graph
    results = [output.name for output in graph.output]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts if name not in results)
    onnx.save(model, pieces)
    values = dict(zip(cuts, tools.session(pieces).run(cuts, feeds), strict=True))

    # Wider integers are sizes and indices, which nothing rounds.
    given = {name: f"{name}/given" for name in cuts if values[name].dtype.char in "efbB"}
    for node in graph.node:
        node.input[:] = [given.get(name, name) for name in node.input]
    for name, alias in given.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(values[name].dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(alias, kind, values[name].shape))
    onnx.save(model, pieces)
    feeds = feeds | {alias: values[name] for name, alias in given.items()}
    drawn = {node.output[0] for node in graph.node if node.op_type.startswith("Random")}
    names = [output.name for output in graph.output if output.name not in drawn]
    expected = tools.session(pieces).run(names, feeds)
    actual = glassine.InferenceSession(pieces, cache=False, threads=1).run(names, feeds)
    return [
        f"{name}: {fault}"
        for name, ours, theirs in zip(names, actual, expected, strict=True)
        if (fault := _fault(ours, theirs, tolerance))
    ]


def _fault(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> str | None:
    if expected.dtype in (np.int8, np.uint8) and actual.shape == expected.shape:
        steps = np.abs(actual.astype(int) - expected).max(initial=0)
        return f"{steps} steps" if steps > 1 else None
    error = worst_error(actual, expected)
    return f"{error:.1e}" if error > tolerance else None
