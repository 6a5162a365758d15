"""Writes src/import/ops/text/UnicodeData.def from Python's copy of the Unicode Character Database.

usage: python tools/unicode_data.py > src/import/ops/text/UnicodeData.def
"""

import itertools
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1)]


def simple_lower(character: str) -> str:
    return character.lower()[0]


def simple_upper(character: str) -> str:
    """Python gives the full mappings. Where those are longer, the simple one is the title case."""
    return next(c for c in (character.upper(), character.title(), character) if len(c) == 1)


def categories() -> Iterator[str]:
    for category, run in itertools.groupby(CHARACTERS, unicodedata.category):
        yield f"{category}{len(list(run))}"


def case_runs(change: Callable[[str], str]) -> Iterator[str]:
    runs: list[list[int]] = []
    for code, character in enumerate(CHARACTERS):
        shift = ord(change(character)) - code
        if shift == 0:
            continue
        if runs and runs[-1][3] == shift:
            first, last, step, _ = runs[-1]
            if code - last == step or (first == last and code - last == 2):
                runs[-1] = [first, code, code - last, shift]
                continue
        runs.append([code, code, 1, shift])
    return ("{" + ",".join(map(str, run)) + "}," for run in runs)


def lines(words: Iterable[str]) -> list[str]:
    return textwrap.wrap(" ".join(words), 96)


def main() -> None:
    print(f"// Made by tools/unicode_data.py from version {unicodedata.unidata_version} of the")
    print("// Unicode Character Database, which is by Unicode, Inc., under the Unicode License.")
    print("\n/// Each word is a general category and how many more characters in a row have it.")
    print("constexpr llvm::StringLiteral categoryRuns =")
    print("\n".join(f'"{line} "' for line in lines(categories())) + ";")
    for name, change in ("lowerRuns", simple_lower), ("upperRuns", simple_upper):
        print(f"\nconstexpr CaseRun {name}[] = {{", *lines(case_runs(change)), "};", sep="\n")


if __name__ == "__main__":
    main()
