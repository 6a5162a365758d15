"""Each quantiser, with the settings that its manual advises."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

import glassine
from bench import Feeds
from bench.models import sources

Quantize = Callable[[Path, Path, Sequence[Feeds], float, int], object]


def _glassine(
    model: Path, output: Path, samples: Sequence[Feeds], target: float, threads: int
) -> None:
    glassine.quantize(model, output, samples, min_sqnr=target, threads=threads)


def _prepared(model: Path, output: Path) -> onnx.ModelProto:
    """With opset 13 at least, for a scale in each channel, and with BatchNormalization folded."""
    proto = onnx.load(model)
    if proto.opset_import[0].version < 13:
        proto = onnx.version_converter.convert_version(proto, 13)
        proto.ir_version = max(proto.ir_version, 7)
    onnx.save(proto, output)
    quantization.quant_pre_process(output, output, skip_symbolic_shape=True)
    return onnx.load(output)


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Sequence[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def _static(model: Path, output: Path, samples: Sequence[Feeds], *_: float) -> None:
    proto = _prepared(model, output)
    is_convolutional = any(node.op_type == "Conv" for node in proto.graph.node)
    quantization.quantize_static(
        proto,
        output,
        _Reader(samples),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        # With all ops, a transformer's mask sets the range of its scores.
        op_types_to_quantize=None if is_convolutional else ["MatMul"],
    )


def _dynamic(model: Path, output: Path, *_: object) -> None:
    quantization.quantize_dynamic(_prepared(model, output), output, per_channel=True)


def _nncf(model: Path, output: Path, samples: Sequence[Feeds], target: float, threads: int) -> None:
    """Its measure is the signal's share of the output, which may fall by what the target allows."""
    sources.install(Path(__file__).with_name("requirements.txt"), "quantization-peers")
    # NNCF would otherwise report its use to its makers.
    os.environ["NNCF_CI"] = "1"
    import nncf

    nncf.set_log_level(logging.ERROR)
    proto = _prepared(model, output)
    original = onnxruntime.InferenceSession(model)
    expected = {id(feeds): original.run(None, feeds)[0] for feeds in samples}

    def validate(candidate: onnx.ModelProto, subset: Iterable[Feeds]) -> tuple[float, list[float]]:
        if validate.last is not candidate:
            validate.last = candidate
            validate.session = onnxruntime.InferenceSession(candidate.SerializeToString())
        pairs = [(validate.session.run(None, x)[0], expected[id(x)]) for x in subset]
        noise, signal = np.float64([[np.sum((a - b) ** 2), np.sum(b**2)] for a, b in pairs]).T
        return float(1 - noise.sum() / signal.sum()), list(1 - noise / signal)

    validate.last = None
    is_convolutional = any(node.op_type == "Conv" for node in proto.graph.node)
    dataset = nncf.Dataset(list(samples))
    result = nncf.quantize_with_accuracy_control(
        proto,
        dataset,
        dataset,
        validate,
        max_drop=10 ** (-target / 10),
        subset_size=len(samples),
        model_type=None if is_convolutional else nncf.ModelType.TRANSFORMER,
    )
    onnx.save(result, output)


QUANTIZERS: dict[str, Quantize] = {
    "glassine": _glassine,
    "quantize_static": _static,
    "quantize_dynamic": _dynamic,
    "nncf": _nncf,
}
