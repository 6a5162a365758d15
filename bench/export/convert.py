"""Converts an encoder with ONNX Runtime's tools, as the publishers of ONNX files do."""

from pathlib import Path

import exporters
import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.float16 import convert_float_to_float16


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
    exporters.main(float16, four_bit, fused)
