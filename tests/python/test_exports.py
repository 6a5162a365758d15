"""The tiny models in tests/exports, from both of PyTorch's exporters, against ONNX Runtime.

bench/export/tiny.py writes them.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from real_models import Pair, count_compilations

import glassine
from bench.models import inputs

EXPORTS = sorted((Path(__file__).parents[1] / "exports").glob("*.onnx"))
TOLERANCE = 1e-4

each_export = pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)


def tokens(make, *shapes):
    rng = np.random.default_rng(0)
    return [make(rng, inputs.Sizes(*shape, image=(0, 0), padded=True)) for shape in shapes]


def normal(name, *shapes):
    rng = np.random.default_rng(0)
    return [{name: rng.standard_normal(shape, dtype=np.float32)} for shape in shapes]


def tiny_bert(rng, sizes):
    return inputs.bert(rng, sizes, vocabulary=40)


TINY_LLAMA = inputs.Decoder(vocabulary=40, layers=1, heads=2, width=4)
ROWS = normal("rows", (4, 6), (1, 6), (2, 6), (9, 6), (40, 6))
BLANK = {"image": np.zeros((1, 3, 12, 12), dtype=np.float32)}

RUNS = {
    # Batch, length and past.
    "bert": tokens(tiny_bert, (2, 7, 0), (1, 1, 0), (3, 20, 0), (1, 48, 0)),
    "llama": tokens(TINY_LLAMA, (2, 5, 3), (1, 6, 0), (1, 1, 0), (1, 1, 6), (3, 1, 33), (3, 17, 2)),
    "cnn": normal("image", (2, 3, 20, 28), (1, 3, 5, 7), (3, 3, 33, 17), (1, 3, 64, 64)),
    "recurrent": normal("steps", (2, 9, 6), (1, 1, 6), (3, 2, 6), (1, 40, 6)),
    "scripted": ROWS,
    "cond": [*ROWS, *({"rows": -feeds["rows"]} for feeds in ROWS)],
    "detector": [*normal("image", (1, 3, 20, 28), (1, 3, 9, 13), (1, 3, 41, 30)), BLANK],
}

# A module of each, and the size of the last axis of what it returns.
MODULES = {
    "bert": ("model.encoder.layer.0.intermediate", 24),
    "llama": ("model.model.layers.0.mlp.up_proj", 24),
    "cnn": ("up", 14),
    "recurrent": ("head", 3),
    "scripted": ("head", 3),
    "cond": ("head", 3),
    "detector": ("propose", 14),
}


def network(path):
    return path.stem.split("-")[0]


def test_every_network_is_exported():
    assert {network(path) for path in EXPORTS} == set(RUNS)


@pytest.mark.parametrize("options", [{}, {"opt_level": 0}, {"backend": "interp"}], ids=str)
@each_export
def test_matches_onnx_runtime_at_every_shape(path, options):
    pair = Pair(path, TOLERANCE, **options)
    for feeds in RUNS[network(path)]:
        pair.run(feeds)


@each_export
def test_one_compilation_serves_every_shape(path, tmp_path, monkeypatch):
    compilations = count_compilations(tmp_path, monkeypatch)
    session = glassine.InferenceSession(path)
    for feeds in RUNS[network(path)]:
        session.run(None, feeds)
    assert compilations() == 1


@each_export
def test_modules_keep_their_paths(path):
    module, width = MODULES[network(path)]
    session, feeds = glassine.InferenceSession(path), RUNS[network(path)][0]
    within = session.probe([f"module:{module}"], feeds)
    assert (width,) in {tensor.shape[-1:] for tensor in within.values()}
    assert len(within) < len(session.probe(["op:*"], feeds))


@each_export
def test_source_paths_are_relative(path):
    text = str(onnx.load(path))
    assert "site-packages/" in text
    assert "/site-packages/" not in text
    assert "/bench/export/" not in text
