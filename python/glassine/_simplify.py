"""Writing a model again as smaller, standard ONNX."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from glassine import _native
from glassine._arguments import Model, Options, native_model, native_options, native_path
from glassine._tables import Tabular


@dataclass(frozen=True)
class ModelSize:
    """The main graph's nodes by op type, its initializers, and the size of its files."""

    op_counts: dict[str, int]
    initializers: int
    bytes: int

    @property
    def nodes(self) -> int:
        return sum(self.op_counts.values())


@dataclass(frozen=True)
class Simplified(Tabular):
    before: ModelSize
    after: ModelSize
    external_data: Path | None


def simplify(
    model: Model, output: str | os.PathLike[str], **options: Unpack[Options]
) -> Simplified:
    """Writes the model with constants and shape arithmetic folded, and dead nodes gone."""
    with _native.FileLedger():
        before, after, data = _native.simplify(
            *native_model(model), native_path(output), native_options(options)
        )
    return Simplified(
        ModelSize(*before), ModelSize(*after), Path(os.fsdecode(data)) if data else None
    )
