"""Compiling models ahead of time."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack, overload

from glassine import _native
from glassine._arguments import Model, Options, native_model, native_options, native_path
from glassine._errors import Error
from glassine._tables import Tabular

TextStage = Literal["graph", "optimized", "kernels", "loops", "llvm", "asm"]


@dataclass(frozen=True)
class CompiledLibrary(Tabular):
    """The files that `compile` wrote. As a path it is the library, so a session can open it."""

    library: Path
    header: Path
    weights: Path

    def __fspath__(self) -> str:
        return str(self.library)


def supported_ops() -> list[str]:
    """The ops that can be imported. Those outside ONNX's own domain are named with theirs."""
    return _native.supported_ops()


def list_passes() -> str:
    """The passes by stage, and the rewrites with their effects."""
    return _native.list_passes()


@overload
def compile(
    model: Model,
    output: str | os.PathLike[str],
    *,
    emit: Literal["so"] = "so",
    target: str | None = None,
    **options: Unpack[Options],
) -> CompiledLibrary: ...


@overload
def compile(
    model: Model,
    output: str | os.PathLike[str] | None = None,
    *,
    emit: TextStage,
    target: str | None = None,
    **options: Unpack[Options],
) -> str: ...


def compile(
    model: Model,
    output: str | os.PathLike[str] | None = None,
    *,
    emit: str = "so",
    target: str | None = None,
    **options: Unpack[Options],
) -> CompiledLibrary | str:
    """Writes a library with its header and weights or, with `emit`, returns that stage as text.

    The model may also be the path of an `.mlir` dump of a stage. `target` is
    "x86_64-linux-gnu" or "aarch64-linux-gnu", and `cpu` then names one of its CPUs.
    """
    source, native = native_model(model), native_options(options)
    native.code.target = target or ""
    path = b"" if output is None else native_path(output)
    if emit == "so" and not path:
        raise Error("nothing to write: name the library with `output`, or a stage with `emit`")
    with _native.FileLedger():
        if emit != "so":
            return _native.compile_text(*source, emit, path, native)
        files = _native.compile_library(*source, path, native)
    return CompiledLibrary(*(Path(os.fsdecode(file)) for file in files))
