"""Times each family of ops alone against ONNX Runtime, and lists the slowest first."""

import argparse
import json
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import onnx

from bench import BenchError, measure, tables
from bench.__main__ import positive
from bench.engines import Settings
from bench.sweep.case import Case
from bench.sweep.families import FAMILIES


def time_case(case: Case, args: argparse.Namespace) -> tuple[str, measure.Speed]:
    label = f"{case.op}, {case.label}"
    if sys.stderr.isatty():
        print(f"measuring {label}", file=sys.stderr)
    model, feeds = case.build()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{case.op}.onnx"
        onnx.save(model, path)
        settings = Settings(path, args.threads, cache=False, cpu=args.cpu)
        return label, measure.speed(["glassine", "onnxruntime"], settings, feeds, args.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench sweep", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", type=re.compile, default="", help="a regex for the families to time")
    add("--threads", type=positive, default=1, metavar="N", help="default: 1")
    add("--rounds", type=positive, default=3, metavar="N", help="turns per engine (default: 3)")
    add("--cpu", metavar="NAME", help="the CPU that Glassine compiles for (default: the host's)")
    add("--json", action="store_true", help="print one JSON document instead of a table")
    args = parser.parse_args()
    names = list(filter(args.pattern.search, FAMILIES))
    if not names:
        parser.error(f"no family matches; they are: {', '.join(FAMILIES)}")
    try:
        results = {name: [time_case(case, args) for case in FAMILIES[name]] for name in names}
    except (BenchError, OSError) as error:
        parser.exit(1 if isinstance(error, measure.MismatchError) else 2, f"error: {error}\n")
    print(json.dumps(results, indent=2, default=asdict) if args.json else tables.sweep(results))


if __name__ == "__main__":
    main()
