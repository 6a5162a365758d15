"""Checks that no source includes a later layer, and that no two modules include each other."""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path


def read_includes(source: Path) -> dict[Path, set[Path]]:
    """What each module includes. A module is a header and the .cpp file of the same name."""
    includes: dict[Path, set[Path]] = defaultdict(set)
    for file in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        module = file.relative_to(source).with_suffix("")
        names = re.findall(r'^#include "(.*)\.h"', file.read_text(encoding="utf-8"), re.MULTILINE)
        includes[module] |= {Path(name) for name in names} - {module}
    return dict(includes)


def find_faults(includes: dict[Path, set[Path]], layers: list[str]) -> Iterator[str]:
    for module, used in includes.items():
        for other in sorted(used & includes.keys()):
            if layers.index(other.parts[0]) > layers.index(module.parts[0]):
                yield f"{module} includes {other}, which is in a later layer"
            if module < other and module in includes[other]:
                yield f"{module} and {other} include each other"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder that holds the layers")
    parser.add_argument("layers", nargs="+", help="their names, lowest first")
    args = parser.parse_args()
    sys.exit("\n".join(find_faults(read_includes(args.source), args.layers)) or 0)


if __name__ == "__main__":
    main()
