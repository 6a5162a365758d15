"""Real models on seeded inputs: against ONNX Runtime, and under each tool."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from cpus import BASELINE, MIDDLING
from real_models import Pair, count_compilations, each, needs
from sklearn.datasets import load_digits

import glassine
from bench import models
from bench.agreement import INT8_MARGIN, int8_distances
from bench.models.trees import TRAINING

TOLERANCE = 1e-4
ENGINES = [{}, {"cpu": MIDDLING}, {"cpu": BASELINE}, {"backend": "interp"}]
ON_EVERY_ENGINE = ["resnet50", "mobilenetv2", "minilm"]
NETWORKS = [name for name in models.REAL if name != "trees"]
DIGITS = Path(__file__).parents[2] / "examples" / "digits"


@pytest.mark.parametrize("options", ENGINES, ids=str)
@each(*ON_EVERY_ENGINE)
def test_matches_onnx_runtime(name, options):
    Pair(models.fetch(name), TOLERANCE, **options).run(models.feeds(name, padded=True))


# Those left out make discrete choices, so each has a test that allows for it.
@each(
    *(
        n
        for n in models.REAL
        if n not in [*ON_EVERY_ENGINE, *models.INT8, "kokoro-int8", "maskrcnn"]
    )
)
def test_matches_onnx_runtime_at_two_sizes(name):
    pair = Pair.named(name)
    pair.run(models.feeds(name))
    pair.run(models.feeds(name, batch=2, length=9, past=5, image=(130, 171), padded=True))


@each("gpt2", "smollm2", "smollm2-int4", "whisper-decoder")
def test_one_step_on_a_long_past(name):
    Pair.named(name).run(models.feeds(name, length=1, past=256))


@each(*(name for name in models.APPLICATIONS if name not in models.CHAOTIC))
def test_an_application_compiles_once_and_matches_onnx_runtime(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path))
    pair, feeds = Pair.named(name), models.feeds(name)
    for ours, theirs in zip(pair.session.run(None, feeds), pair.peer.run(None, feeds), strict=True):
        # These are probabilities, and ONNX Runtime's sigmoid rounds the smallest to 0.
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)
    assert len(list(tmp_path.rglob("*.so"))) == 1


@needs("trees")
def test_trees_read_digits_that_they_have_not_seen():
    pixels, digits = (part[TRAINING.stop :] for part in load_digits(return_X_y=True))
    labels, _ = Pair.named("trees").run({"X": pixels.astype(np.float32)})
    assert np.mean(labels == digits) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_int8_is_as_near_to_float32_as_in_onnx_runtime(seed):
    """Activations are quantised 24 times, and a last bit that tips one rounding tips thousands.

    So ONNX Runtime differs from itself without optimisation by up to 14% (root mean square). What
    holds is the distance from the float32 model: about 20%, and in those two modes within a
    twentieth of each other.
    """
    pair, feeds = Pair.named("minilm-int8"), models.feeds("minilm", padded=True, seed=seed)
    [exact] = onnxruntime.InferenceSession(models.fetch("minilm")).run(None, feeds)
    [actual], [expected] = pair.session.run(None, feeds), pair.peer.run(None, feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.linalg.norm(actual - exact) < 1.2 * np.linalg.norm(expected - exact)


@each(*(name for name in models.INT8 if name != "minilm-int8"))
def test_other_int8_models_are_as_near_to_float32_as_their_files_are(name):
    path, feeds = models.fetch(name), models.feeds(name)
    actual = glassine.InferenceSession(path).run(None, feeds)[0]
    ours, usual = int8_distances(actual, path, models.fetch(models.INT8[name]), feeds)
    assert ours < INT8_MARGIN * usual


def test_int8_agrees_closely_before_roundings_compound():
    path, feeds = models.fetch("minilm-int8"), models.feeds("minilm", padded=True)
    model = onnx.load(path)
    sums = next(node.output[0] for node in model.graph.node if node.op_type == "MatMulInteger")
    model.graph.output.add(name=sums)
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run([sums], feeds)
    [actual] = glassine.InferenceSession(path).run([sums], feeds)
    # A tipped rounding moves the sums of its own token by a weight each, and those are within 64.
    np.testing.assert_allclose(actual, expected, rtol=0, atol=3 * 64)
    assert np.mean(actual == expected) > 0.9


def test_one_compilation_of_minilm_serves_every_shape(tmp_path, monkeypatch):
    compilations = count_compilations(tmp_path, monkeypatch)
    pair = Pair(models.fetch("minilm"), TOLERANCE)
    shapes = [
        (1, 1),
        (2, 2),
        (3, 7),
        (4, 16),
        (5, 33),
        (6, 64),
        (7, 17),
        (8, 129),
        (1, 511),
        (2, 512),
    ]
    for batch, length in shapes:
        pair.run(models.feeds("minilm", batch=batch, length=length, padded=True, seed=length))
    assert compilations() == 1
    with pytest.raises(glassine.InputError, match="513"):
        pair.session.run(None, models.feeds("minilm", length=513))


def command(verb, name, *options):
    arguments = ["glassine", verb, models.fetch(name), "--json", *options]
    return json.loads(subprocess.check_output(arguments))


@each(*NETWORKS)
def test_probes_work_on_made_up_inputs(name):
    """The first, middle and last nodes that apply weights, and the one that gives the result."""
    graph = onnx.load(models.fetch(name), load_external_data=False).graph
    products = {"Conv", "Gemm", "MatMul", "MatMulInteger", "MatMulNBits"}
    made = [node.output[0] for node in graph.node if node.op_type in products]
    tensors = {made[0], made[len(made) // 2], made[-1], graph.output[0].name}
    result = command("run", name, *(f"--probe=tensor:{tensor}" for tensor in tensors))
    probes = {probe["tensor"]: probe for probe in result["probes"]}
    assert tensors <= set(probes)
    assert all(probes[tensor]["stats"]["nan"] == 0 for tensor in tensors)
    assert probes[graph.output[0].name]["shape"] == result["outputs"][0]["shape"]


@each(*NETWORKS)
def test_inspect_works(name):
    summary = command("inspect", name)
    assert {port["name"] for port in summary["inputs"]} == set(models.feeds(name))
    assert summary["kernels"]
    memory = summary["memory"]
    # MobileNetV2 has 3.5 million weights, which take a byte each once quantised.
    assert memory["weights_bytes"] > (3.4e6 if name == "mobilenetv2-qdq" else 10e6)
    assert memory["arena_bytes"] >= memory["lower_bound_bytes"] > 0


@each(*NETWORKS)
def test_profile_by_module_works_on_made_up_inputs(name):
    profile = command("profile", name, "--by=module", "--runs=1", "--warmup=0")
    assert profile["kernels"]
    # Rows have dotted paths, such as encoder.layer.0.output.dense.
    assert sum("." in group["name"] for group in profile["groups"]) >= 5


@pytest.mark.parametrize("options", [*ENGINES, {"opt_level": 0}], ids=str)
def test_the_example_reads_a_seven(options):
    feeds = {"image": np.load(DIGITS / "seven.npy")}
    pair = Pair(DIGITS / "digits.onnx", TOLERANCE, **options)
    assert pair.session.run(["digit"], feeds)[0].tolist() == [7]
    pair.run(feeds)
