"""What `diff` takes and returns, and what `extract` returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from glassine._arguments import Feeds, Model
from glassine._results import Element, Result

Against = Model | Feeds
NameMap = Mapping[str, str] | str | os.PathLike[str]


@dataclass(frozen=True)
class Distance:
    """How far two tensors are apart, without their masks."""

    max_error: float
    cosine: float
    sqnr_db: float


@dataclass(frozen=True)
class NodeError:
    """`own` is the error that the node made, and `total` includes what it inherited."""

    node: str
    op: str
    tensor: str
    verdict: Literal["ok", "tie", "fault", "shape"]
    own: Distance | None
    total: Distance | None
    #: For a quantised model against its original: what the own error alone leaves at the outputs.
    output_sqnr_db: float | None = None
    #: Where the exporter says that the node came from.
    module: str | None = None
    source: str | None = None
    worst_sample: str | None = None


@dataclass(frozen=True)
class OutputError:
    """`total` is None if the reference lacks the output, or has it in another shape."""

    name: str
    total: Distance | None
    far: bool


@dataclass(frozen=True)
class Jump:
    """A node that amplifies error, with the SQNR of its worst input and of its result."""

    node: str
    op: str
    tensor: str
    before_db: float
    after_db: float


@dataclass(frozen=True)
class Epsilon:
    """A normalisation's epsilon, and the one with which it would agree with the reference."""

    node: str
    expected: float
    actual: float


@dataclass(frozen=True)
class Difference:
    """The first faulty node. `expected` and `actual` are its worst element, or the two shapes."""

    node: str
    op: str
    tensor: str
    kind: Literal["value", "shape"]
    index: list[int] | None
    expected: Element | str | list[int]
    actual: Element | str | list[int]
    count: int
    iterations: list[int]
    glassine_at_fault: bool
    #: The latest tensor before it that both sides have, the nodes from there on, and the small
    #: constants that those read.
    last_good: str | None
    between: list[str]
    constants: dict[str, Element | list[Element]]
    trace: str | None
    #: The innermost module that has all of `between`.
    module: str | None
    #: The reference's modules that ran in that stretch, and of which the model has no node.
    missing_modules: list[str]
    epsilon: Epsilon | None
    #: The "file:line" that the node was exported from.
    source: str | None
    #: Of several samples, the one that the rest is about, and all in which the tensor is wrong.
    sample: str | None
    faulty_samples: list[str]


@dataclass(frozen=True)
class Pair:
    reference: str
    tensor: str
    by: Literal["name", "map", "value", "module", "structure"]


@dataclass(frozen=True)
class WeightChange:
    """A weight by its names in the two models. `error` is None if they cannot be compared."""

    name: str
    other: str
    error: Distance | None


@dataclass(frozen=True)
class Change:
    """A node in which the model differs from the other, by its names in the two."""

    kind: Literal["added", "removed", "changed"]
    node: str | None
    other: str | None
    op: str
    details: list[str]
    weights: list[WeightChange]


@dataclass(frozen=True)
class Diff(Result):
    """`nodes` are in the order of execution, and `ranking` by their own error.

    `match` says that no node is at fault. An output may be `far` all the same.
    """

    match: bool
    first: Difference | None
    rewrite: str | None
    rewrite_nodes: list[str]
    disable_rewrites: list[str]
    against: str
    ranking: list[NodeError]
    nodes: list[NodeError]
    pairs: list[Pair]
    unpaired: list[str]
    repro: str | None
    outputs: list[OutputError]
    jumps: list[Jump]
    samples: int
    worst_sample: str | None
    #: None unless the reference is another model.
    changes: list[Change] | None


@dataclass(frozen=True)
class Extract(Result):
    """The model that was written. `error` is why it fails on its inputs, if it does."""

    path: str
    nodes: int
    inputs: list[str]
    outputs: list[str]
    error: str | None
