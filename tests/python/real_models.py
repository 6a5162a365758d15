"""Opens the real models in Glassine and in ONNX Runtime, and compares the two.

Plain downloads are always tested. The rest need PyTorch, so they are tested once `./dev models` has
made them. CI tests those of `models.IN_CI`, and fails if one is missing.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw
from tokenizers import Padding, Tokenizer

import glassine
from bench import models
from bench.agreement import FLOAT16_TOLERANCE, FLOAT32_TOLERANCE, at_full_accuracy, worst_error

SIGN_CENTRE, SIGN_RADIUS = (250, 110), 80


def needs(*names):
    return pytest.mark.models(*names)


def each(*names):
    """Runs a test with each of these as its `name`."""
    return pytest.mark.parametrize("name", [pytest.param(n, marks=needs(n)) for n in names])


def assert_agrees(actual, expected, tolerance):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert worst_error(actual, expected) <= tolerance


class Pair:
    """A model in both engines."""

    def __init__(self, path, tolerance=FLOAT32_TOLERANCE, **options):
        self.session = glassine.InferenceSession(path, **options)
        with tempfile.TemporaryDirectory() as folder:
            self.peer = onnxruntime.InferenceSession(at_full_accuracy(path, Path(folder)))
        self.tolerance = tolerance

    @classmethod
    def named(cls, name):
        tolerance = FLOAT16_TOLERANCE if name.endswith("fp16") else FLOAT32_TOLERANCE
        # ONNX Runtime is kept from rounding too: see `at_full_accuracy`.
        options = {"disable_rewrite": "round-activations"} if name.endswith("int4") else {}
        return cls(models.fetch(name), tolerance, **options)

    def run(self, feeds):
        """Glassine's outputs, once they are seen to match ONNX Runtime's."""
        outputs = self.session.run(None, feeds)
        for actual, expected in zip(outputs, self.peer.run(None, feeds), strict=True):
            assert_agrees(actual, expected, self.tolerance)
        return outputs


def count_compilations(folder, monkeypatch):
    """Starts an empty cache, and returns a function that counts the libraries in it."""
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(folder))
    return lambda: len(list(folder.rglob("*.so")))


def load_tokenizer(name):
    return Tokenizer.from_file(models.companion(name, "tokenizer.json")).compile()


def text_folder(name, folder):
    """Links a language model and its companions into a folder, as a Hugging Face cache does."""
    folder.mkdir(exist_ok=True)
    model = models.fetch(name)
    for file in model.parent.glob(f"{model.name}*"):
        (folder / file.name).symlink_to(file)
    for file in models.CATALOG[name].companions:
        (folder / file).symlink_to(models.companion(name, file))
    return folder


def encode(tokenizer, texts, side="right"):
    """The tokens and the mask of texts that are padded on one side to the longest."""
    encodings = tokenizer.encode_batch(texts, padding=Padding(side))
    return np.array([e.ids for e in encodings]), np.array([e.attention_mask for e in encodings])


def stop_sign():
    image = Image.new("RGB", (400, 300), "skyblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 240, 400, 300), "darkolivegreen")
    draw.rectangle((245, 150, 255, 290), "gray")
    draw.regular_polygon((*SIGN_CENTRE, SIGN_RADIUS), 8, fill="firebrick", outline="white", width=5)
    draw.text(SIGN_CENTRE, "STOP", fill="white", font_size=50, anchor="mm", stroke_width=1)
    return image
