"""`diff` on real models, and against PyTorch's captures."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from real_models import each, needs

import glassine
from bench import models
from bench.models import sources

EXPORTS = Path(__file__).parents[1] / "exports"
TINY = ["bert-torchscript", "bert-dynamo", "cnn-torchscript", "cnn-dynamo", "recurrent-torchscript"]


def capture_of(export):
    return EXPORTS / f"{export.split('-')[0]}.npz"


def layers_of(model):
    """The products and convolutions, with their weights."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    kinds = ("Conv", "MatMul", "Gemm")
    return [
        (node, weights[node.input[1]])
        for node in model.graph.node
        if node.op_type in kinds and node.input[1] in weights
    ]


def negate_channel(node, tensor, rng):
    values = numpy_helper.to_array(tensor).copy()
    is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
    channels = values if node.op_type == "Conv" or is_transposed else values.T
    channels[rng.integers(len(channels))] *= -1
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


@each(*models.CATALOG)
def test_healthy_model(name):
    result = glassine.InferenceSession(models.fetch(name)).diff(models.feeds(name, length=12))
    assert result.match, result


@each("minilm", "minilm-int8", "mobilenetv2", "ocr-cls")
def test_model_matches_its_own_unoptimised_run(name):
    feeds, optimised = models.feeds(name, length=12), glassine.InferenceSession(models.fetch(name))
    plain = glassine.InferenceSession(models.fetch(name), opt_level=0)
    for ours, theirs in [(optimised, plain), (plain, optimised)]:
        result = ours.diff(feeds, theirs)
        assert (result.match, result.changes) == (True, []), result


@pytest.mark.parametrize("seed", range(3))
def test_negated_channel(seed):
    model, rng = onnx.load(models.fetch("minilm")), np.random.default_rng(seed)
    layers = layers_of(model)
    node, weights = layers[rng.integers(len(layers))]
    negate_channel(node, weights, rng)
    session = glassine.InferenceSession(model, cache=False)
    result = session.diff(models.feeds("minilm", length=12), models.fetch("minilm"))
    assert result.first.node == node.name
    assert [row.node for row in result.nodes if row.verdict != "ok"] == [node.name]


def test_quantised_layers_rank_first():
    session = glassine.InferenceSession(models.fetch("minilm-int8"))
    result = session.diff(models.feeds("minilm", length=12), models.fetch("minilm"))
    faults = [row for row in result.nodes if row.verdict == "fault"]
    assert faults
    assert all(row.tensor.endswith(("MatMul_output_0", "Gather_output_0")) for row in faults)
    assert all(10 < row.own.sqnr_db < 70 for row in faults)
    assert result.ranking[0].own.sqnr_db == min(row.own.sqnr_db for row in faults)


@needs("minilm-fp16")
def test_float16_copy_with_padding():
    session = glassine.InferenceSession(models.fetch("minilm"))
    feeds = models.feeds("minilm", batch=2, length=12, padded=True)
    result = session.diff(feeds, models.fetch("minilm-fp16"))
    assert result.match, result


def test_onnxruntime():
    session = glassine.InferenceSession(models.fetch("minilm"))
    result = session.diff(models.feeds("minilm", batch=2, length=12, padded=True), "onnxruntime")
    assert result.match, result
    assert len(result.pairs) > 50


@pytest.mark.parametrize("export", TINY)
def test_capture_matches(export):
    result = glassine.InferenceSession(EXPORTS / f"{export}.onnx").diff(against=capture_of(export))
    assert result.match, result
    assert len(result.pairs) > len(result.unpaired)


@pytest.mark.parametrize("export", ["cnn-torchscript", "cnn-dynamo"])
def test_folded_convolution_is_paired_with_its_batch_norm(export):
    model = onnx.load(EXPORTS / f"{export}.onnx")
    conv, weights = layers_of(model)[0]
    for _ in ("healthy", "faulty"):
        result = glassine.InferenceSession(model).diff(against=capture_of(export))
        assert [p.reference for p in result.pairs if p.tensor == conv.output[0]] == ["stem.1#0"]
        negate_channel(conv, weights, np.random.default_rng(0))


@pytest.mark.parametrize("export", TINY[:4])
def test_capture_finds_each_wrong_layer(export):
    original = onnx.load(EXPORTS / f"{export}.onnx")
    for index in range(len(layers_of(original))):
        model = onnx.load(EXPORTS / f"{export}.onnx")
        node, weights = layers_of(model)[index]
        negate_channel(node, weights, np.random.default_rng(0))
        result = glassine.InferenceSession(model, cache=False).diff(against=capture_of(export))
        assert node.name in result.first.between, result
        products = {node.name for node, _ in layers_of(model)}
        assert products & set(result.first.between) == {node.name}, result


CAPTURING = """
import runpy, sys, torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.relu = nn.LayerNorm(2), nn.ReLU(inplace=True)

    def forward(self, x, *, shift, gain=2):
        return {"pair": (self.relu(self.relu(self.norm(x)) - shift).bfloat16(), None)}

capture = runpy.run_path(sys.argv[1])["capture"]
block = Block()
capture(block, torch.tensor([1.0, 3.0]), {"shift": torch.tensor(0.5)}, path=sys.argv[2])
assert not block._forward_hooks and not block.relu._forward_hooks
"""


@needs("resnet50")
def test_capturing(tmp_path):
    python = sources.export_python()
    path = tmp_path / "capture.npz"
    subprocess.run([python, "-c", CAPTURING, glassine.torch.__file__, path], check=True)
    found = {name: array.round(3).tolist() for name, array in np.load(path).items()}
    assert list(found.items()) == [
        ("#input:x", [1, 3]),
        ("#input:shift", 0.5),
        ("#input:gain", 2),
        ("norm#0", [-1, 1]),
        ("relu#0", [0, 1]),
        ("relu#1", [0, 0.5]),
        ("#0:pair.0", [0, 0.5]),
    ]
