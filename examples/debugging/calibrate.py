"""Quantises a model's weights and activations to 8 bits, with scales from one batch of inputs."""

import argparse
import logging

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, quantize_static


class OneBatch(CalibrationDataReader):
    def __init__(self, path: str) -> None:
        self.batches = iter([dict(np.load(path))])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("inputs", help="an .npz file")
parser.add_argument("output")
parser.add_argument("--only", nargs="+", metavar="OP", help="the op types to quantise")
args = parser.parse_args()
logging.disable(logging.WARNING)
quantize_static(args.model, args.output, OneBatch(args.inputs), op_types_to_quantize=args.only)
