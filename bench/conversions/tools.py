"""ONNX Runtime's quantisers and optimisers behind one signature."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import GraphOptimizationLevel, quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from bench import Feeds

#: Takes the source, the target, and inputs to calibrate with.
Tool = Callable[[Path, Path, Feeds], None]


def session(
    model: Path | bytes,
    level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_DISABLE_ALL,
    saved: Path | None = None,
    **options: object,
) -> onnxruntime.InferenceSession:
    """By default it runs the file as it is written. Fusing would change how it rounds."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = level
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    if saved:
        settings.optimized_model_filepath = str(saved)
        # Otherwise the file would name external data that is in the source's folder.
        settings.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{saved.name}.data"
        )
    return onnxruntime.InferenceSession(model, settings, **options)


def optimise(source: Path, target: Path, _: Feeds, level: str, **options: object) -> None:
    session(source, getattr(GraphOptimizationLevel, f"ORT_ENABLE_{level}"), target, **options)


def fuse(source: Path, target: Path, _: Feeds) -> None:
    """The transformer optimiser, for the architecture that the file is named after."""
    kinds = {"gpt2": "gpt2", "smollm2": "gpt2", "vit": "vit", "whisper": "bart"}
    kind = kinds.get(source.stem.partition("-")[0], "bert")
    fused = optimizer.optimize_model(str(source), kind, opt_level=0)
    fused.save_model_to_file(str(target))


def float16(source: Path, target: Path, _: Feeds) -> None:
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    model.save_model_to_file(str(target))


def dynamic(source: Path, target: Path, _: Feeds, **options: object) -> None:
    # Shape inference cannot tell the types that ONNX Runtime's own ops give.
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    # Weights of 7 bits keep ONNX Runtime's sums from saturating on a CPU without VNNI.
    quantization.quantize_dynamic(source, target, reduce_range=True, extra_options=extra, **options)


class _OneSample(quantization.CalibrationDataReader):
    def __init__(self, feeds: Feeds) -> None:
        self.samples = iter([feeds])

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def static(
    source: Path, target: Path, feeds: Feeds, contrib: bool = False, **options: object
) -> None:
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT, "UseQDQContribOps": contrib}
    reduce_range = options.get("weight_type", QuantType.QInt8) == QuantType.QInt8
    quantization.quantize_static(
        source, target, _OneSample(feeds), reduce_range=reduce_range, extra_options=extra, **options
    )


def few_bits(source: Path, target: Path, _: Feeds, **options: object) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, **options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def bitsandbytes(source: Path, target: Path, _: Feeds, kind: int = MatMulBnb4Quantizer.NF4) -> None:
    quantizer = MatMulBnb4Quantizer(onnx.load(source), kind, block_size=64)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def chain(first: Tool, second: Tool) -> Tool:
    def both(source: Path, target: Path, feeds: Feeds) -> None:
        between = target.with_name(f"before-{target.name}")
        first(source, between, feeds)
        second(between, target, feeds)

    return both


def qdq(source: Path, target: Path, feeds: Feeds, **options: object) -> None:
    opsets = onnx.load(source, load_external_data=False).opset_import
    has_axes = any(opset.version >= 13 for opset in opsets if not opset.domain)
    static(source, target, feeds, per_channel=has_axes, **options)


portable = partial(optimise, level="ALL", disabled_optimizers=["NchwcTransformer"])
qoperator = partial(static, quant_format=QuantFormat.QOperator, activation_type=QuantType.QUInt8)

TOOLS: dict[str, Tool] = {
    "basic": partial(optimise, level="BASIC"),
    "extended": partial(optimise, level="EXTENDED"),
    "all": partial(optimise, level="ALL"),
    "all-portable": portable,
    "fused": fuse,
    "float16": float16,
    "dynamic": dynamic,
    "qdq": qdq,
    "qdq-16-4": partial(
        static,
        activation_type=QuantType.QUInt16,
        weight_type=QuantType.QInt4,
        contrib=True,
    ),
    "qoperator": qoperator,
    "qdq-all": chain(partial(static, activation_type=QuantType.QUInt8), portable),
    "nbits": few_bits,
    "bnb4": bitsandbytes,
}
