"""Converts models with ONNX Runtime's tools, as the publishers of ONNX files do."""

from pathlib import Path

import exporters
import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.float16 import convert_float_to_float16

CALIBRATION_IMAGES = 4


def dynamic(path: Path, source: Path) -> None:
    """Matrix products with weights of 8 bits, whose inputs are quantised in each run."""
    quantization.quantize_dynamic(source, path, op_types_to_quantize=["MatMul", "Gather"])


class _Images(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        shape = (CALIBRATION_IMAGES, 1, 3, 224, 224)
        self.images = iter(np.random.default_rng(1).standard_normal(shape, dtype=np.float32))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"image": image} for image in self.images), None)


def qdq(path: Path, source: Path) -> None:
    """An image classifier with the types that ONNX Runtime is fastest with on x86."""
    # Folds BatchNormalization, as ONNX Runtime's manual advises.
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        onnx.load(path),
        path,
        _Images(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def float16(path: Path, source: Path) -> None:
    """Inputs and outputs keep their types."""
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), path)


def four_bit(path: Path, source: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def fused(path: Path, source: Path) -> None:
    optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(path))


if __name__ == "__main__":
    exporters.main(dynamic, qdq, float16, four_bit, fused)
