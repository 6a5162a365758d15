"""One engine with one model, in a process of its own that is frozen between requests.

Thread pools spin for a while after a run, which would take cores from the engine timed next.
Stopping the process idles any engine without changing the settings that its users run with.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

import numpy as np

from bench import BenchError, Feeds
from bench.engines import ENGINES, Load, Settings, import_engine

_PR_SET_PDEATHSIG = 1
#: A run this long loses nothing that could be measured by starting cold.
_LONG_RUN_SECONDS = 1


@dataclass(frozen=True)
class Startup:
    """What it took to get from a fresh process to the first outputs."""

    version: str
    load_seconds: float
    first_run_seconds: float
    peak_rss_bytes: int
    outputs: list[np.ndarray]


class Worker:
    """A context manager. Entering it loads the model, runs it once and sets `startup`."""

    startup: Startup

    def __init__(
        self, engine: str, settings: Settings, feeds: Feeds, load: Load | None = None
    ) -> None:
        """`load` opens the model in place of the engine's entry in `ENGINES`."""
        self.engine = engine
        self._label = f"{engine} on {settings.model.name}"
        context = multiprocessing.get_context("spawn")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(self._far_end, engine, load or ENGINES[engine], settings, feeds)
        )

    def __enter__(self) -> Self:
        self._process.start()
        self._far_end.close()
        try:
            self.startup = self._receive_and_freeze()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def time_runs(self, seconds: float, feeds: Feeds | None = None) -> list[float]:
        """Runs the model for about `seconds`, at least once, and returns each run's seconds."""
        self._pipe.send((seconds, feeds))
        os.kill(self._process.pid, signal.SIGCONT)
        return self._receive_and_freeze()

    def _receive_and_freeze(self) -> Startup | list[float]:
        try:
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise BenchError(f"{self._label} died: {cause}") from None
        if isinstance(reply, BenchError):
            raise BenchError(f"{self._label}: {reply}")
        os.kill(self._process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply


def _peak_rss_bytes() -> int:
    # Not getrusage, whose peak includes the parent's memory from before exec.
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024


def _as_array(output: np.ndarray | list[dict]) -> np.ndarray:
    """ZipMap's output is a dictionary for each row."""
    return np.array([list(row.items()) for row in output]) if isinstance(output, list) else output


def _serve(pipe: Connection, engine: str, load: Load, settings: Settings, feeds: Feeds) -> None:
    # A stopped process cannot notice that its parent was killed, so the kernel must end it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # An engine's chatter must not get into the JSON.
    try:
        module = import_engine(engine)
        start = time.perf_counter()
        run = load(module, settings)
        loaded = time.perf_counter()
        outputs = run(feeds)
        ran = time.perf_counter()
        outputs = list(map(_as_array, outputs))
        version = module.__version__.partition("-")[0]
        pipe.send(Startup(version, loaded - start, ran - loaded, _peak_rss_bytes(), outputs))

        while True:
            seconds, others = pipe.recv()
            feeds = others or feeds
            # A first run wakes the pool, and takes the CPU's caches back from the other engines.
            start = time.perf_counter()
            run(feeds)
            if (first := time.perf_counter() - start) > _LONG_RUN_SECONDS:
                pipe.send([first])
                continue
            times = []
            deadline = time.perf_counter() + seconds
            while not times or time.perf_counter() < deadline:
                start = time.perf_counter()
                run(feeds)
                times.append(time.perf_counter() - start)
            pipe.send(times)
    except Exception as error:
        pipe.send(BenchError(f"{type(error).__name__}: {error}"))
