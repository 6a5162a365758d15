"""Times whole programs as they are, and under `glassine exec`, and compares their results."""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import BenchError, tables
from bench.__main__ import positive
from bench.measure import MismatchError
from bench.programs import EXEC, PROGRAMS, distance, run


@dataclass(frozen=True)
class Times:
    """In seconds, for the whole process. Only the first run under `exec` has to compile."""

    program: str
    onnxruntime: float
    glassine: float
    first: float
    difference: float


def measure(name: str, rounds: int, folder: Path) -> Times:
    if sys.stderr.isatty():
        print(f"measuring {name}", file=sys.stderr)
    program = PROGRAMS[name]
    program.prepare(folder)
    command, cache = program.command(), {"GLASSINE_CACHE_DIR": str(folder / "cache")}
    expected, _ = run(command, folder)
    actual, first = run([*EXEC, "--", *command], folder, **cache)
    if not any((folder / "cache").rglob("*.so")):
        raise MismatchError(f"{name} ran no model in Glassine")
    if not expected or (difference := distance(actual, expected)) > program.tolerance:
        raise MismatchError(f"{name} gives {actual} in Glassine, and {expected} in ONNX Runtime")
    turns = [
        (run(command, folder)[1], run([*EXEC, "--", *command], folder, **cache)[1])
        for _ in range(rounds)
    ]
    return Times(name, *map(statistics.median, zip(*turns, strict=True)), first, difference)


def table(results: list[Times]) -> str:
    rows = [["program", "onnxruntime s", "glassine s", "ratio", "first s", "difference"]]
    for times in results:
        seconds = f"{times.onnxruntime:.2f}", f"{times.glassine:.2f}"
        ratio = f"{times.onnxruntime / times.glassine:.2f}x"
        rows.append(
            [times.program, *seconds, ratio, f"{times.first:.2f}", f"{times.difference:.0e}"]
        )
    return tables.aligned(rows, ["Medians of whole processes. The first run also compiles."])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench programs", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"default: {' '.join(PROGRAMS)}")
    add("--rounds", type=positive, default=3, metavar="N", help="turns per engine (default: 3)")
    add("--json", action="store_true", help="print one JSON document instead of a table")
    args = parser.parse_args()
    for name in set(args.names) - PROGRAMS.keys():
        parser.error(f"no program '{name}'; choose from {', '.join(PROGRAMS)}")
    results = []
    try:
        for name in args.names or PROGRAMS:
            with tempfile.TemporaryDirectory() as folder:
                results.append(measure(name, args.rounds, Path(folder)))
    except (BenchError, OSError) as error:
        parser.exit(1 if isinstance(error, MismatchError) else 2, f"error: {error}\n")
    print(json.dumps(results, indent=2, default=asdict) if args.json else table(results))


if __name__ == "__main__":
    main()
