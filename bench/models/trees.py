"""Gradient-boosted trees that read scikit-learn's handwritten digits."""

from pathlib import Path

import numpy as np

from bench import Feeds
from bench.models.inputs import Sizes

#: The rest of the data set is for testing.
TRAINING = slice(1200)


class Trees:
    def write(self, target: Path) -> None:
        # Imported late, so that a benchmark's processes do not count them in their memory.
        from skl2onnx import to_onnx
        from sklearn.datasets import load_digits
        from sklearn.ensemble import GradientBoostingClassifier

        pixels, digits = load_digits(return_X_y=True)
        pixels = pixels[TRAINING].astype(np.float32)
        classifier = GradientBoostingClassifier(max_features=8, random_state=0)
        classifier.fit(pixels, digits[TRAINING])
        model = to_onnx(classifier, pixels[:1], options={"zipmap": False})
        target.write_bytes(model.SerializeToString())

    def feeds(self, rng: np.random.Generator, sizes: Sizes) -> Feeds:
        return {"X": rng.integers(0, 17, (sizes.batch, 64)).astype(np.float32)}
