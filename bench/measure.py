"""The two measurements: speed in the steady state, and the cost of starting."""

import math
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import onnx

from bench import BenchError, Feeds, models
from bench.agreement import (
    FLOAT16_TOLERANCE,
    INT8_MARGIN,
    first_faulty_node,
    int8_distances,
    without_ties,
)
from bench.engines import Settings
from bench.worker import Worker

# The largest difference allowed, as a fraction of the peer's largest output magnitude.
TOLERANCE = 1e-4
# Other work on the machine only ever adds time, so a low quantile is the steadiest figure.
QUANTILE = 0.1
# Short enough that a burst of noise hits every engine, long enough to repay the warm-up run.
ROUND_SECONDS = 0.1
# The rounds are cut into this many stretches, and the spread is the range of their ratios.
STRETCHES = 5


class MismatchError(BenchError):
    """Two engines disagree, so their times are not worth comparing."""


@dataclass(frozen=True)
class Timing:
    engine: str
    version: str
    ms: float
    median_ms: float
    runs: int


@dataclass(frozen=True)
class Comparison:
    """The first engine against one peer. A ratio above 1 means that the first is faster."""

    peer: str
    ratio: float
    ratio_low: float
    ratio_high: float
    error: float


@dataclass(frozen=True)
class Speed:
    model: str
    threads: int
    timings: list[Timing]
    comparisons: list[Comparison]
    #: The first engine's time for the model's float32 original, if it has one, over its own.
    over_float32: float | None

    def against_fastest(self) -> Comparison:
        return min(self.comparisons, key=lambda versus: versus.ratio)


@dataclass(frozen=True)
class Start:
    model: str
    threads: int
    engine: str
    version: str
    cached: bool
    load_seconds: float
    first_run_seconds: float
    peak_rss_bytes: int
    weights_bytes: int
    rss_budget_bytes: int


def speed(engines: Sequence[str], settings: Settings, feeds: Feeds, rounds: int) -> Speed:
    """Checks the first engine's outputs against each other's, then times them in turns.

    A peer after the first is left out if it cannot run the model.
    """
    original = (models.INT8 | models.FLOAT16).get(settings.model.stem)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(engines[0], settings, feeds))]
        for peer in engines[1:]:
            try:
                workers.append(stack.enter_context(Worker(peer, settings, feeds)))
            except BenchError as error:
                if peer == engines[1]:
                    raise
                print(f"left out: {str(error).splitlines()[0]}", file=sys.stderr)
        engines = [worker.engine for worker in workers]
        errors = _checked_errors(workers, settings, feeds)
        if original:
            in_float32 = replace(settings, model=models.fetch(original))
            workers.append(stack.enter_context(Worker(engines[0], in_float32, feeds)))
        times: list[list[list[float]]] = [[] for _ in workers]  # By engine, round and run.
        turns = list(zip(workers, times, strict=True))
        for _ in range(rounds):
            for worker, own in turns:
                own.append(worker.time_runs(ROUND_SECONDS))
            turns.reverse()
    over_float32 = quantile_ms(times.pop()) / quantile_ms(times[0]) if original else None
    return Speed(
        settings.model.stem,
        settings.threads,
        [_timing(worker, own) for worker, own in zip(workers[: len(engines)], times, strict=True)],
        [
            Comparison(peer, *_ratio_and_spread(times[0], theirs), error)
            for peer, theirs, error in zip(engines[1:], times[1:], errors, strict=True)
        ],
        over_float32,
    )


def starts(engines: Sequence[str], settings: Settings, feeds: Feeds) -> list[Start]:
    """Loads the model and runs it once, in a fresh process per engine.

    Glassine does so without its compile cache, and then with it.
    """
    # Reading the file first also spares the first engine the disk.
    weights = bytes_of(onnx.load(settings.model, load_external_data=False).graph.initializer)

    def start(engine: str, cached: bool) -> tuple[Worker, bool]:
        with Worker(engine, replace(settings, cache=cached), feeds) as worker:
            return worker, cached

    started = [start(engine, cached=False) for engine in engines]
    if "glassine" in engines:
        start("glassine", cached=True)  # Fills the cache.
        started.insert(engines.index("glassine") + 1, start("glassine", cached=True))
    _checked_errors([worker for worker, _ in started], settings, feeds)
    return [
        Start(
            settings.model.stem,
            settings.threads,
            worker.engine,
            worker.startup.version,
            cached,
            worker.startup.load_seconds,
            worker.startup.first_run_seconds,
            worker.startup.peak_rss_bytes,
            weights,
            rss_budget_bytes=int(2.5 * weights) + 300_000_000,
        )
        for worker, cached in started
    ]


def _checked_errors(workers: Sequence[Worker], settings: Settings, feeds: Feeds) -> list[float]:
    """The first engine's difference from each other's, once its outputs are seen to be right."""
    subject, *peers = workers
    name = settings.model.stem
    if name in models.CHAOTIC:
        if peers:
            _check_node_by_node(name)
        return [math.nan] * len(peers)
    if name not in models.INT8:
        tolerance = FLOAT16_TOLERANCE if name in models.FLOAT16 else TOLERANCE
        return [_checked_error(subject, peer, settings, tolerance) for peer in peers]
    original = models.fetch(models.INT8[name])
    ours, usual = int8_distances(subject.startup.outputs[0], settings.model, original, feeds)
    if not ours <= INT8_MARGIN * usual:
        raise MismatchError(
            f"{subject.engine} is {ours:.3g} from the float32 original of {settings.model.name},"
            f" and the file as written is {usual:.3g} from it"
        )
    return [_checked_error(subject, peer, settings, math.inf) for peer in peers]


@cache
def _check_node_by_node(name: str) -> None:
    """The comparison runs in the interpreter, so it gets only a few phonemes."""
    if node := first_faulty_node(models.fetch(name), models.feeds(name, length=3)):
        raise MismatchError(f"glassine and onnxruntime disagree on {name}, at node {node}")


def _checked_error(subject: Worker, peer: Worker, settings: Settings, tolerance: float) -> float:
    """The worst output's largest difference, as a fraction of its largest magnitude."""
    what = f"{subject.engine} and {peer.engine} disagree on {settings.model.name}"
    ours, theirs = (
        [f"{output.dtype}{list(output.shape)}" for output in worker.startup.outputs]
        for worker in (subject, peer)
    )
    if ours != theirs:
        raise MismatchError(f"{what}: outputs are {', '.join(ours)} against {', '.join(theirs)}")
    worst = 0.0
    settled = without_ties if settings.model.stem in models.TREES else list
    pairs = zip(settled(subject.startup.outputs), settled(peer.startup.outputs), strict=True)
    for index, (actual, expected) in enumerate(pairs):
        expected = expected.astype(np.float64)
        magnitude = np.abs(expected).max(initial=np.finfo(np.float32).tiny)
        error = float(np.abs(actual - expected).max(initial=0.0) / magnitude)
        if not error <= tolerance:  # Written so that NaN fails.
            raise MismatchError(
                f"{what}: output {index} differs by {error:.1e} of its largest magnitude,"
                f" and the limit is {tolerance:.0e}"
            )
        worst = max(worst, error)
    return worst


def quantile_ms(rounds: Sequence[list[float]], quantile: float = QUANTILE) -> float:
    return 1e3 * float(np.quantile(np.concatenate(rounds), quantile))


def _timing(worker: Worker, rounds: list[list[float]]) -> Timing:
    ms, median_ms = quantile_ms(rounds), quantile_ms(rounds, 0.5)
    return Timing(worker.engine, worker.startup.version, ms, median_ms, sum(map(len, rounds)))


def _ratio_and_spread(
    ours: list[list[float]], theirs: list[list[float]]
) -> tuple[float, float, float]:
    def ratio(rounds: Sequence[int]) -> float:
        return quantile_ms([theirs[i] for i in rounds]) / quantile_ms([ours[i] for i in rounds])

    every = range(len(ours))
    ratios = [ratio(stretch) for stretch in np.array_split(every, min(STRETCHES, len(every)))]
    return ratio(every), min(ratios), max(ratios)


def bytes_of(tensors: Iterable[onnx.TensorProto]) -> int:
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in tensors
    )
