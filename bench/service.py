"""One session under many threads with changing shapes: its results, its memory and its idle time.

python -m bench.service [MODEL] [--runs N] [--callers N]
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import glassine
from bench import models

ROUNDS = 5
IDLE_SECONDS = 3


def resident_mebibytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", type=models.model_name, default="minilm")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--callers", type=int, default=8)
    args = parser.parse_args()

    path = models.fetch(args.model)
    cases = [models.feeds(args.model, batch=b, length=n) for b in (1, 2) for n in range(2, 18)]
    alone = glassine.InferenceSession(path, threads=1)
    expected = [alone.run(None, feeds) for feeds in cases]
    shared = glassine.InferenceSession(path, threads=2)

    def is_wrong(case: int) -> bool:
        return not all(map(np.array_equal, shared.run(None, cases[case]), expected[case]))

    turns = np.random.default_rng(0).integers(len(cases), size=args.runs)
    with ThreadPoolExecutor(args.callers) as pool:
        for part in np.array_split(turns, ROUNDS):
            wrong = sum(pool.map(is_wrong, part))
            print(f"{len(part)} runs: {wrong} differ, {resident_mebibytes():.1f} MiB resident")
    time.sleep(0.1)
    start = time.process_time()
    time.sleep(IDLE_SECONDS)
    print(f"idle for {IDLE_SECONDS} s: {1000 * (time.process_time() - start):.2f} ms of CPU time")


if __name__ == "__main__":
    main()
