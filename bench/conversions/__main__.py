"""Converts the real models with each of ONNX Runtime's tools, and prints how Glassine agrees."""

import argparse
import contextlib
import hashlib
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import glassine
from bench import Feeds, models
from bench.agreement import at_full_accuracy
from bench.conversions import compare, tools

FAILED = "FAILS"


def judge(path: Path, feeds: Feeds, expected: list[np.ndarray]) -> str:
    try:
        result = compare(path, feeds, expected)
    except glassine.Error as error:
        if "NchwcTransformer" in str(error):
            return "layout"
        print(error, file=sys.stderr)
        return FAILED
    if not result.agrees:
        print(result, file=sys.stderr)
        return FAILED
    return f"{result.error:.0e}" if result.faults is None else "pieces"


def cell(name: str, tool: str, judged: dict[bytes, str]) -> str:
    """`judged` has the cells so far by their files' digest, since tools often write the same."""
    feeds = models.feeds(name, length=12, past=3, image=(96, 128))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        try:
            with contextlib.redirect_stdout(sys.stderr):
                tools.TOOLS[tool](models.fetch(name), path, feeds)
            path = at_full_accuracy(path, path.parent)
            expected = tools.session(path).run(None, feeds)
        # Its tools and its sessions raise errors of every kind.
        except Exception as error:
            print(f"in ONNX Runtime: {error!r:.300}", file=sys.stderr)
            return "-"
        files = sorted(path.parent.glob(f"{path.name}*"))
        digest = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
        if digest not in judged:
            judged[digest] = judge(path, feeds, expected)
        return judged[digest]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.conversions", description=__doc__)
    parser.add_argument("names", nargs="*", type=models.model_name, metavar="MODEL")
    parser.add_argument("--tools", nargs="+", choices=tools.TOOLS, default=list(tools.TOOLS))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"| Model | {' | '.join(args.tools)} |\n|---|{'--:|' * len(args.tools)}")
    has_failed = False
    for name in args.names or models.REAL:
        cells, judged = [], {}
        for tool in args.tools:
            cells.append(cell(name, tool, judged))
            print(f"{name} after {tool}: {cells[-1]}", file=sys.stderr)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        has_failed |= FAILED in cells
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
