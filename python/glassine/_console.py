"""Output for the commands that are written in Python, as src/cli/Console.h has it for the rest."""

import json
import math
import os
import re
import sys

import numpy as np

from glassine._errors import Error

#: Control characters other than tabs and line breaks, and the marks that reorder text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str) -> None:
    """Writes UTF-8 at once. A model's text may not control a terminal."""
    data = (printable(text) if os.isatty(1) else text).encode(errors="backslashreplace")
    try:
        while data:
            data = data[os.write(1, data) :]
    except OSError as error:
        raise Error(f"cannot write to standard output: {error.strerror}") from None


def show_json(document: object) -> None:
    show(json.dumps(plain(document)) + "\n")


def plain(value: object) -> object:
    """JSON has no numbers for NaN and the infinities, so they become strings."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def report(severity: str, message: object) -> None:
    print(f"{severity}: {printable(str(message))}", file=sys.stderr, flush=True)
