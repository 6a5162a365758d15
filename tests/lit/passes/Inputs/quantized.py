"""Saves a model whose int8 weights, with a scale for each row, go to a Gemm or to a Gather."""

import sys

import numpy as np
import onnx

USES = {"Gemm": ("float[n,512]", "Gemm<transB=1>(x, w)"), "Gather": ("int64[n]", "Gather(w, x)")}

x, use = USES[sys.argv[1]]
model = onnx.parser.parse_model(f"""
    <ir_version: 10, opset_import: ["" : 21]>
    g ({x} x) => (y) {{ w = DequantizeLinear<axis=0>(q, s)  y = {use} }}
""")
for name, value in {"q": np.ones((1024, 512), np.int8), "s": np.full(1024, 0.5, "f")}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
onnx.save(model, sys.argv[2])
