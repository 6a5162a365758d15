"""What `inspect`, `profile`, `trace` and `report` return, with the keys of the commands' JSON."""

import dataclasses
import html
import json
import typing
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self

from glassine._tables import Tabular

Element = bool | int | float


@dataclass(frozen=True)
class Result(Tabular):
    """Prints as the command would."""

    _text: str = field(repr=False, compare=False, default="", kw_only=True)

    def __str__(self) -> str:
        return self._text

    @classmethod
    def _parse(cls, document: str, text: str) -> Self:
        result: Self = _build(cls, {**json.loads(document), "_text": text.rstrip("\n")})
        return result


def _build(kind: Any, value: Any) -> Any:  # noqa: ANN401 (the result has the type `kind`)
    if value is not None and len(options := typing.get_args(kind)) == 2 and NoneType in options:
        kind = options[0]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        kinds = typing.get_type_hints(kind)
        return kind(
            **{key: _build(kinds[key], item) for key, item in value.items() if key in kinds}
        )
    if typing.get_origin(kind) is list:
        return [_build(typing.get_args(kind)[0], item) for item in value]
    # JSON has no numbers for NaN and the infinities.
    is_number = float in (kind, *typing.get_args(kind)) and value in ("nan", "inf", "-inf")
    return float(value) if is_number else value


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str | None
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class Kernel:
    name: str
    nodes: list[str]
    flops: int


@dataclass(frozen=True)
class HeapBuffer:
    """Alive from kernel `first` to `last`. `later` are the tensors written over it in place."""

    name: str
    later: list[str]
    formula: str | None
    first: int
    last: int


@dataclass(frozen=True)
class Buffer(HeapBuffer):
    offset: int
    bytes: int
    at_peak: bool


@dataclass(frozen=True)
class Memory:
    weights_bytes: int
    arena_bytes: int
    lower_bound_bytes: int
    buffers: list[Buffer]
    heap_buffers: list[HeapBuffer]


@dataclass(frozen=True)
class Summary(Result):
    """Numbers are for `assumed_dims`, and formulas for any."""

    inputs: list[Port]
    outputs: list[Port]
    op_counts: dict[str, int]
    optimized_op_counts: dict[str, int]
    unsupported: str | None
    assumed_dims: dict[str, int]
    flops: int
    flops_formula: str | None
    kernels: list[Kernel]
    memory: Memory
    ir: str | None


@dataclass(frozen=True)
class ProfileRow:
    name: str
    nodes: list[str]
    steps: int
    ms: float
    spread_ms: float
    waste_ms: float
    share: float
    gflops: float
    gbps: float
    causes: list[str]
    #: Of the operands of a kernel's main op, and then of its result.
    shapes: list[list[int]]
    #: Where the exporter says that its main node came from.
    module: str | None
    source: str | None


@dataclass(frozen=True)
class Profile(Result):
    """`kernels` are in the order of execution, and `groups` as `by` and `sort` ask."""

    load_ms: float
    compile_ms: float
    total_ms: float
    spread_ms: float
    threads: int
    peak_rss_bytes: int
    machine_gflops: float
    machine_integer_gops: float
    machine_gbps: float
    kernels: list[ProfileRow]
    groups: list[ProfileRow]


@dataclass(frozen=True)
class TraceLine:
    """Only a line whose kind is "store" has the fields after `text`."""

    kind: str
    depth: int
    text: str
    tensor: str | None = None
    index: list[int] | None = None
    dtype: str | None = None
    before: Element | None = None
    after: Element | None = None
    expression: str | None = None


@dataclass(frozen=True)
class Trace(Result):
    """`error` is why the run failed, if it did."""

    node: str
    op: str
    lines: list[TraceLine]
    truncated: bool
    error: str | None


@dataclass(frozen=True)
class Highlight:
    """Something that stands out. `view` is the part of the page that says more."""

    level: Literal["error", "warning", "note"]
    text: str
    node: str | None
    view: str


@dataclass(frozen=True)
class Report(Result):
    """The page that was written. `error` is why the run failed, if it did."""

    path: str
    bytes: int
    highlights: list[Highlight]
    error: str | None
    _file: Path | None = field(repr=False, compare=False, default=None, kw_only=True)

    def _repr_html_(self) -> str:
        """Adds the page, at its graph. The frame keeps it apart from the notebook's own page."""
        tables = super()._repr_html_()
        if not self._file or not self._file.is_file():
            return tables
        page = self._file.read_text("utf-8").replace("<body>", '<body data-view="graph">', 1)
        return (
            f'<iframe title="Glassine report" sandbox="allow-scripts" srcdoc="{html.escape(page)}"'
            f' style="width: 100%; height: 640px; border: 1px solid #8884"></iframe>{tables}'
        )
