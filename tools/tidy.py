"""Runs clang-tidy on a finished build's sources, skipping those that passed as they are now.

Most of clang-tidy's time goes to the outside headers. So the files of one folder are checked as one
translation unit, and the names that are local to them must differ.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Unit:
    """The sources of a folder that are compiled alike, and every file that they include."""

    command: str
    sources: list[Path] = field(default_factory=list)
    includes: set[Path] = field(default_factory=set)


def read_includes(build: Path) -> dict[Path, list[Path]]:
    """What each object file was built from, as Ninja recorded it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes = {}
    for block in listing.strip().split("\n\n"):
        heading, *lines = block.splitlines()
        includes[build / heading.partition(": #deps")[0]] = [build / name.strip() for name in lines]
    return includes


def find_units(build: Path) -> list[Unit]:
    includes = read_includes(build)
    units: dict[tuple[Path, str], Unit] = {}
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        # The runtime is compiled several times, and checked once.
        if source.is_relative_to(ROOT) and not source.is_relative_to(build) and source not in seen:
            seen.add(source)
            command = entry["command"].rpartition(" -o ")[0]
            unit = units.setdefault((source.parent, command), Unit(command))
            unit.sources.append(source)
            unit.includes.update(includes[build / entry["output"]])
    # The longest go first, so that the threads finish together.
    return sorted(units.values(), key=lambda unit: -len(unit.sources))


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(unit: Unit, build: Path) -> str:
    """Covers all that the verdict depends on, but not where the checkout is."""
    command = unit.command.replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    # CMake's wrapper of the precompiled header holds a path, and the header is listed too.
    files = [path for path in unit.includes if not path.name.startswith("cmake_pch.")]
    contents = sorted({digest(path) for path in [ROOT / ".clang-tidy", *unit.sources, *files]})
    return hashlib.sha256(command.encode() + b"".join(contents)).hexdigest()


def check(unit: Unit, build: Path, passed: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "unit.cpp")
        whole.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
        entry = {
            "directory": str(build),
            "file": str(whole),
            "command": f"{unit.command} -c {shlex.quote(str(whole))}",
        }
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        config = f"--config-file={ROOT / '.clang-tidy'}"
        command = ["clang-tidy", "--quiet", config, "-p", folder, str(whole)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        passed.touch()
    else:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, up to date")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are recorded")
    args = parser.parse_args()
    build = args.build.resolve()
    args.cache.mkdir(parents=True, exist_ok=True)

    records = [(unit, args.cache / fingerprint(unit, build)) for unit in find_units(build)]
    pending = [(unit, build, passed) for unit, passed in records if not passed.exists()]
    print(f"checking {len(pending)} of {len(records)} folders", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda record: check(*record), pending))
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
