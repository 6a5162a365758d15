"""What `diff` takes and returns, and ONNX Runtime as its reference."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from glassine._arguments import Feeds, Model, NativeValue, as_value
from glassine._compat import unpatched_onnxruntime
from glassine._errors import Error, RunError
from glassine._results import Element, Result
from glassine._settings import GraphOptimizationLevel

Against = Model | Feeds
NameMap = Mapping[str, str] | str | os.PathLike[str]
OrtLevel = Literal["disable", "basic", "extended", "all"] | GraphOptimizationLevel

_ORT_LEVELS = {"disable": 0, "basic": 1, "extended": 2, "all": 99}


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


@dataclass(frozen=True)
class Pair:
    reference: str
    tensor: str
    by: Literal["name", "map", "value", "module"]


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


@contextmanager
def _blaming_onnxruntime() -> Iterator[None]:
    try:
        yield
    # ONNX Runtime's errors share no narrower class.
    except Exception as error:
        raise RunError(f"ONNX Runtime could not run the model: {error}") from error


def onnxruntime_tensors(
    model: bytes, is_path: bool, feeds: Feeds, level: OrtLevel
) -> dict[str, NativeValue]:
    """The model's tensors that are left once ONNX Runtime has optimised it.

    A tensor that is made an output is no longer fused away. So the model is optimised first, and
    the result is run with all its tensors as outputs.
    """
    if isinstance(level, str) and level not in _ORT_LEVELS:
        raise Error(f"there is no level '{level}'; choose from {', '.join(_ORT_LEVELS)}")
    try:
        import onnx

        onnxruntime = unpatched_onnxruntime()
    except ImportError as error:
        raise Error(f"this needs the packages onnxruntime and onnx: {error}") from error

    def open_at(source: str | bytes, number: int, saved: Path | None = None) -> Any:  # noqa: ANN401
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(number)
        options.log_severity_level = 3
        if saved:
            options.optimized_model_filepath = str(saved)
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "weights"
            )
        return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])

    source = os.fsdecode(model) if is_path else model
    if isinstance(source, str) and source.endswith(".onnxtxt"):
        source = onnx.parser.parse_model(Path(source).read_text("utf-8-sig")).SerializeToString()
    with tempfile.TemporaryDirectory() as folder, _blaming_onnxruntime():
        path = Path(folder, "optimized.onnx")
        open_at(source, _ORT_LEVELS[level] if isinstance(level, str) else int(level), path)
        optimized = onnx.load(path, load_external_data=False)
        names = [name for node in optimized.graph.node for name in node.output if name]
        _rename_inner_tensors(optimized.graph, set(names))
        listed = {output.name for output in optimized.graph.output}
        optimized.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in names if name not in listed
        )
        path.write_bytes(optimized.SerializeToString())
        names += sorted(listed - set(names))
        session = open_at(str(path), 0)
        tensors = session.run(names, dict(feeds))
    types = {output.name: output.type for output in session.get_outputs()}
    return {
        name: as_value(name, tensor, types[name])
        for name, tensor in zip(names, tensors, strict=True)
    }


def _rename_inner_tensors(graph: Any, outer: set[str]) -> None:  # noqa: ANN401 (a GraphProto)
    """ONNX Runtime reorders nodes, and then refuses a loop that reuses a name from before it."""

    def inner_graphs(parent: Any) -> Iterator[Any]:  # noqa: ANN401
        for node in parent.node:
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    yield attribute.g
                    yield from inner_graphs(attribute.g)

    for number, inner in enumerate(inner_graphs(graph)):
        made = {name for node in inner.node for name in node.output}
        fresh = {name: f"{name}.inner{number}" for name in made & outer}
        for scope in (inner, *inner_graphs(inner)):
            for node in scope.node:
                for listed in (node.input, node.output):
                    listed[:] = [fresh.get(name, name) for name in listed]
            for info in (*scope.output, *scope.value_info):
                info.name = fresh.get(info.name, info.name)
        outer = outer | (made - {""})
