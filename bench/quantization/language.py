"""SmolLM2 in 4 bits, from Glassine and from ONNX Runtime's model builder."""

import itertools
import time
from pathlib import Path

import numpy as np

import glassine
from bench import Feeds, models, tables
from bench.quantization.tasks import passages

_CALIBRATION, _UNSEEN = 32, 16


def _feeds(model: str, ids: np.ndarray) -> Feeds:
    return models.feeds(model, length=ids.size) | {"input_ids": ids}


def _log_probabilities(session: glassine.InferenceSession, feeds: Feeds) -> np.ndarray:
    logits = np.float64(session.run(["logits"], feeds)[0][0])
    logits -= logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def compare(folder: Path) -> str:
    texts = list(itertools.islice(passages(), _CALIBRATION + _UNSEEN))
    samples = (_feeds("smollm2", ids) for ids in texts[:_CALIBRATION])
    start, ours = time.perf_counter(), folder / "int4.onnx"
    # With no accuracy to keep, every layer gets 4 bits, as the builder's do.
    glassine.quantize(models.fetch("smollm2"), ours, samples, weights="int4", min_sqnr=0)
    seconds = time.perf_counter() - start

    original = glassine.InferenceSession(models.fetch("smollm2"))
    rows = [["quantiser", "MB", "KL divergence", "same token"]]
    for title, path, form in (
        ("glassine", ours, "smollm2"),
        ("model builder", models.fetch("smollm2-int4"), "smollm2-int4"),
    ):
        session, divergences, matches = glassine.InferenceSession(path, cache=False), [], []
        for ids in texts[_CALIBRATION:]:
            exact = _log_probabilities(original, _feeds("smollm2", ids))
            rounded = _log_probabilities(session, _feeds(form, ids))
            divergences.append((np.exp(exact) * (exact - rounded)).sum(1))
            matches.append(exact.argmax(1) == rounded.argmax(1))
        size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
        rows.append(
            [title, f"{size / 1e6:.1f}", f"{np.mean(divergences):.3f}", f"{np.mean(matches):.1%}"]
        )
    return tables.aligned(rows, [f"Glassine took {seconds:.0f} s. Both models run in Glassine."])
