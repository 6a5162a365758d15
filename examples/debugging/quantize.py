"""Quantises a model's weights and activations to 8 bits with ONNX Runtime's tools."""

import argparse
import logging

from onnxruntime.quantization import QuantType, quantize_dynamic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("output")
parser.add_argument("--keep", nargs="*", help="the nodes to leave in float32")
args = parser.parse_args()
logging.disable(logging.WARNING)
quantize_dynamic(args.model, args.output, weight_type=QuantType.QUInt8, nodes_to_exclude=args.keep)
