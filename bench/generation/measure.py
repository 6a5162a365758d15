"""Prefill and decode, with the engines taking turns."""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from bench.engines import Settings
from bench.generation.engines import STEPS, open_decoder
from bench.measure import ROUND_SECONDS, MismatchError, bytes_of, quantile_ms
from bench.models import sources
from bench.models.sources import Export
from bench.worker import Worker

#: Each makes a folder with the model builder's int4 export and the same weights as Q4_0.
MODELS = {
    name: Export("generation.py", name.replace("-", "_")) for name in ("smollm2", "random-500m")
}
#: The two formats round the weights differently, so their logits are only alike.
LEAST_CORRELATION = 0.8


@dataclass(frozen=True)
class Rates:
    model: str
    threads: int
    prompt: int
    phase: str
    #: By engine and its version.
    tokens_per_second: dict[str, float]
    #: What a token of the first engine must read: the weights, and the cache's keys and values.
    bytes_per_token: int | None


def folder_of(name: str) -> Path:
    return sources.obtain(MODELS[name], sources.folder() / f"{name}-generation")


def install_peers() -> None:
    """Makes the peers importable, here and in the workers."""
    recipe = Path(__file__).with_name("requirements.txt")
    sources.install(recipe, "generation-peers", CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def rates(engines: Sequence[str], name: str, threads: int, length: int, rounds: int) -> list[Rates]:
    folder = folder_of(name)
    prompt = np.random.default_rng(0).integers(100, 20_000, length)
    phases = {"prefill": length, "decode": STEPS}
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                Worker(
                    engine,
                    Settings(folder, threads),
                    {"prefill": prompt},
                    partial(open_decoder, engine),
                )
            )
            for engine in engines
        ]
        for peer in workers[1:]:
            alike = np.corrcoef(workers[0].startup.outputs[0], peer.startup.outputs[0])[0, 1]
            if not alike >= LEAST_CORRELATION:
                raise MismatchError(
                    f"{engines[0]} and {peer.engine} disagree on {name}: their logits correlate"
                    f" by {alike:.2f}"
                )
        times = {(phase, worker): [] for phase in phases for worker in workers}
        for _ in range(rounds):
            for phase, worker in times:
                times[phase, worker].append(worker.time_runs(ROUND_SECONDS, {phase: prompt}))
    return [
        Rates(
            name,
            threads,
            length,
            phase,
            {
                f"{worker.engine} {worker.startup.version}": 1e3
                * count
                / quantile_ms(times[phase, worker])
                for worker in workers
            },
            _bytes_per_token(folder, length) if phase == "decode" else None,
        )
        for phase, count in phases.items()
    ]


def _bytes_per_token(folder: Path, length: int) -> int:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    weights = {name for node in graph.node if node.op_type == "MatMulNBits" for name in node.input}
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    floats = (
        2 * decoder["num_hidden_layers"] * decoder["num_key_value_heads"] * decoder["head_size"]
    )
    return bytes_of(t for t in graph.initializer if t.name in weights) + 4 * floats * length
