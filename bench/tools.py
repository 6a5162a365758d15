"""What `report` and `diff` cost, beside running the same models.

Run it with `./dev exec python -m bench.tools`. It needs `chromium` on the path.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from playwright.sync_api import sync_playwright

import glassine
from bench import models

ROUNDS = 3


def cold(folder: Path, *arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command that starts with an empty cache."""
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        environment = os.environ | {"GLASSINE_CACHE_DIR": cache}
        start = time.perf_counter()
        process = subprocess.Popen(
            ["glassine", *arguments], env=environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    # A finding of `diff` has the status 1.
    if os.waitstatus_to_exitcode(status) > 1:
        raise SystemExit(f"glassine {arguments[0]} failed")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def saved_feeds(folder: Path, name: str, length: int) -> Path:
    path = folder / f"{name}.npz"
    np.savez(path, **models.feeds(name, length=length))
    return path


def report_times(folder: Path) -> None:
    for name in ("bert", "kokoro"):
        given = [models.fetch(name), "-i", saved_feeds(folder, name, 128)]
        rounds = [
            (
                cold(folder, "run", *given)[0],
                cold(folder, "report", *given, "-o", folder / "r.html")[0],
            )
            for _ in range(ROUNDS)
        ]
        run, report = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name}: report {report:.1f} s, cold run {run:.1f} s, ratio {report / run:.1f}")


def diff_memory(folder: Path) -> None:
    names = ("smollm2-int4", "smollm2")
    files = [saved_feeds(folder, name, 512) for name in names]
    runs = sum(
        cold(folder, "run", models.fetch(name), "-i", file)[1]
        for name, file in zip(names, files, strict=True)
    )
    ours, theirs = map(models.fetch, names)
    seconds, peak = cold(folder, "diff", ours, "--against", theirs, "-i", files[1])
    ratio = peak / runs
    print(f"smollm2: diff {peak:.0f} MB in {seconds:.0f} s, runs {runs:.0f} MB, ratio {ratio:.2f}")


def long_model(name_of: Callable[[int], str]) -> onnx.ModelProto:
    """10,000 nodes, each of which reads the last result and one of the twenty before."""
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node(
            ("Max", "Min", "Mean")[rng.integers(3)],
            [f"t{number}", f"t{max(number - rng.integers(20), 0)}"],
            [f"t{number + 1}"],
            name_of(number),
        )
        for number in range(10_000)
    ]
    ends = [
        helper.make_tensor_value_info(f"t{n}", onnx.TensorProto.FLOAT, [8]) for n in (0, 10_000)
    ]
    graph = helper.make_graph(nodes, "long", ends[:1], ends[1:])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def opening_times(folder: Path) -> None:
    namings: dict[str, Callable[[int], str]] = {
        "in modules": lambda n: f"/layer.{n // 100}/part.{n // 10 % 10}/node_{n}",
        "without modules": lambda n: f"node_{n}",
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for title, name_of in namings.items():
            path = folder / "long.html"
            glassine.InferenceSession(long_model(name_of)).report(path, {"t0": np.ones(8, "f")})
            times = []
            for _ in range(5):
                page = browser.new_page()
                start = time.perf_counter()
                page.goto(f"{path.as_uri()}#graph")
                page.wait_for_selector("[role=treeitem]")
                page.evaluate("new Promise(requestAnimationFrame)")
                times.append(time.perf_counter() - start)
                page.close()
            size = path.stat().st_size / 1e6
            print(f"10,000 nodes {title}: {size:.1f} MB, opens in {statistics.median(times):.2f} s")


def main() -> None:
    # A child's peak memory starts from its parent's, which grows as it compiles the long model.
    parts = {"report": report_times, "diff": diff_memory, "page": opening_times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    with tempfile.TemporaryDirectory() as folder:
        for part in parser.parse_args().parts or parts:
            parts[part](Path(folder))


if __name__ == "__main__":
    main()
