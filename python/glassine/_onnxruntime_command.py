"""Serves `--against onnxruntime`, as src/cli/OnnxRuntimeReference.cpp asks."""

import os
import socket
import sys
from functools import cache
from pathlib import Path

from glassine import _native
from glassine._errors import Error
from glassine._onnxruntime import AllTensors


def run(words: list[str]) -> int:
    model, level, file = os.fsencode(words[0]), words[1], Path(words[2])

    @cache
    def start() -> tuple[AllTensors, _native.Signature]:
        return AllTensors(model, True, level, file.parent), _native.read_signature(model)

    with socket.socket(fileno=sys.stdin.fileno()) as parent:
        while parent.recv(1):
            try:
                engine, signature = start()
                _native.write_npz(bytes(file), engine(_native.read_sample(bytes(file), signature)))
            except Error as error:
                parent.sendall(str(error).encode(errors="replace"))
            parent.sendall(b"\0")
    return 0
