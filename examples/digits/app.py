"""An ordinary program for ONNX Runtime, to try `glassine exec` on. It reads noisy sevens."""

from pathlib import Path

import numpy as np
import onnxruntime

folder = Path(__file__).parent
session = onnxruntime.InferenceSession(folder / "digits.onnx")
seven, rng = np.load(folder / "seven.npy"), np.random.default_rng(0)
right = 0
for _ in range(100):
    images = seven + 0.1 * rng.standard_normal((64, 1, 8, 8), np.float32)
    digits, _ = session.run(None, {"image": images})
    right += np.sum(digits == 7)
print(f"read {right / 6400:.0%} of the sevens")
