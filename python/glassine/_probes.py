"""What probes and checks return."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from glassine._results import Result
from glassine._tables import MAX_ITEMS, table


class ProbedTensors(dict[str, NDArray[Any]]):
    """Tensors by name, in the order in which they came to exist."""

    #: The names of the tensors that the run never stores, and that the interpreter recomputed.
    recomputed: frozenset[str] = frozenset()

    def _repr_html_(self) -> str:
        def describe(name: str, value: object) -> list[object]:
            if not isinstance(value, np.ndarray):
                return [name, type(value).__name__, None, name in self.recomputed, value]
            first = value.flat[: MAX_ITEMS - 1].tolist() + ["..."] * (value.size >= MAX_ITEMS)
            return [name, value.dtype, value.shape, name in self.recomputed, first]

        headings = ["name", "dtype", "shape", "recomputed", "values"]
        return table("ProbedTensors", headings, [describe(*item) for item in self.items()])


@dataclass(frozen=True)
class Statistics:
    """The first four are of the finite elements, and the rest are counts."""

    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int
    zero: int
    denormal: int


@dataclass(frozen=True)
class NodeInput:
    name: str
    type: str
    #: Its element at the finding's index, as text, if it broadcasts to the node's output.
    element: str | None
    stats: Statistics


@dataclass(frozen=True)
class Finding:
    """A tensor in which suspect elements arise, and the first of them that is at fault."""

    node: str | None
    op: str | None
    tensor: str
    index: list[int]
    value: float
    count: int
    #: "given" is an input or initializer, and `node` is then its first reader.
    cause: Literal["node", "given", "kernel"]
    inputs: list[NodeInput]


@dataclass(frozen=True)
class CheckResult(Result):
    findings: list[Finding]
    #: The findings that are harmless.
    notes: list[Finding]
    #: Empty except for `check_fp16`.
    keep_in_float32: list[str] = field(default_factory=list)

    @property
    def first(self) -> Finding | None:
        return self.findings[0] if self.findings else None
