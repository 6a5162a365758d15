"""Quantises models in several ways, and measures each result on samples that none has seen."""

import argparse
import contextlib
import itertools
import math
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench import BenchError, Feeds, models, tables
from bench.__main__ import positive
from bench.engines import ENGINES, Run, Settings, import_engine
from bench.quantization import language
from bench.quantization.quantizers import QUANTIZERS
from bench.quantization.tasks import TASKS

SAMPLES, UNSEEN, TIMED, TURNS = 100, 100, 10, 7


def open_in(engine: str, model: Path, threads: int) -> Run:
    return ENGINES[engine](import_engine(engine), Settings(model, threads, cache=False))


def times_ms(runs: Sequence[Run], samples: Sequence[Feeds]) -> list[float]:
    """The mean over the samples, in each one's best turn."""
    best = [math.inf] * len(runs)
    for _, (number, run) in itertools.product(range(TURNS), enumerate(runs)):
        # The last engine's threads may still be spinning.
        time.sleep(0.05)
        start = time.perf_counter()
        for feeds in samples:
            run(feeds)
        best[number] = min(best[number], 1e3 * (time.perf_counter() - start) / len(samples))
    return best


def compare(name: str, args: argparse.Namespace, folder: Path) -> str:
    task = TASKS[name]
    samples = list(itertools.islice(task.samples(), SAMPLES + UNSEEN))
    samples, unseen = samples[:SAMPLES], samples[SAMPLES:]
    files, seconds = {"float32": models.fetch(task.model)}, {"float32": 0.0}
    for title in args.quantizers:
        print(f"quantising {name} with {title}", file=sys.stderr)
        start, files[title] = time.perf_counter(), folder / f"{title}.onnx"
        # NNCF draws its progress on stdout.
        with contextlib.redirect_stdout(sys.stderr):
            QUANTIZERS[title](files["float32"], files[title], samples, args.min_sqnr, args.threads)
        seconds[title] = time.perf_counter() - start

    runs = [open_in(engine, file, args.threads) for file in files.values() for engine in ENGINES]
    times = np.reshape(times_ms(runs, unseen[:TIMED]), (len(files), len(ENGINES)))
    expected = [runs[0](feeds)[0] for feeds in unseen]
    signal = sum(np.square(output, dtype=np.float64).sum() for output in expected)
    rows = [[name, "s", "SQNR dB", task.measure, *(f"{engine} ms" for engine in ENGINES)]]
    for title, run, own_times in zip(files, runs[:: len(ENGINES)], times, strict=True):
        actual = [run(feeds)[0] for feeds in unseen]
        noise = sum(
            np.square(a - b, dtype=np.float64).sum() for a, b in zip(actual, expected, strict=True)
        )
        sqnr = f"{10 * math.log10(signal / noise):.1f}" if noise else ""
        agreement = f"{task.agreement(actual, expected):.0%}"
        rows.append(
            [title, f"{seconds[title]:.0f}", sqnr, agreement, *(f"{ms:#.3g}" for ms in own_times)]
        )
    return tables.aligned(rows, [])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench quantization", description=__doc__)
    names, add = [*TASKS, "smollm2"], parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"default: {' '.join(names)}")
    add("--quantizers", nargs="+", choices=QUANTIZERS, default=QUANTIZERS, help="default: all")
    add("--min-sqnr", type=float, default=20, metavar="DB", help="default: 20")
    add("--threads", type=positive, default=1, metavar="N", help="default: 1")
    args = parser.parse_args()
    for name in set(args.names) - set(names):
        parser.error(f"no task '{name}'; choose from {', '.join(names)}")
    try:
        for name in args.names or names:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                print(
                    compare(name, args, folder) if name in TASKS else language.compare(folder),
                    flush=True,
                )
    except (BenchError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
