"""Writes two models that differ only above 10, and 200 samples of which one gets there."""

from pathlib import Path

import numpy as np
import onnx

MODEL = """<ir_version: 10, opset_import: ["": 21]>
spikes (float[8] x) => (float[8] y) <float most = {%s}> {
    [limit] limited = Min(x, most)
    [squash] y = Tanh(limited)
}"""

for name, most in [("clipped.onnx", 10), ("original.onnx", 100)]:
    onnx.save(onnx.parser.parse_model(MODEL % most), name)

samples = np.random.default_rng(0).standard_normal([200, 8], np.float32)
samples[137, 5] = 20
Path("runs").mkdir(exist_ok=True)
for number, x in enumerate(samples):
    np.savez(f"runs/run_{number}.npz", x=x)
