"""ONNX Runtime as the reference of `diff`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from glassine._arguments import Feeds, NativeValue, as_value
from glassine._compat import unpatched_onnxruntime
from glassine._errors import Error, RunError
from glassine._settings import GraphOptimizationLevel

OrtLevel = Literal["disable", "basic", "extended", "all"] | GraphOptimizationLevel

_ORT_LEVELS = {"disable": 0, "basic": 1, "extended": 2, "all": 99}
#: The types that ONNX Runtime cannot return as arrays.
_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]e|int[24]\b")


@contextmanager
def _blaming_onnxruntime() -> Iterator[None]:
    try:
        yield
    # ONNX Runtime's errors share no narrower class.
    except Exception as error:
        raise RunError(f"ONNX Runtime could not run the model: {error}") from error


class AllTensors:
    """Runs a model, and returns the tensors that are left once ONNX Runtime has optimised it.

    A tensor that is made an output is no longer fused away. So the model is optimised first, into
    `folder`, and the result is run with all its tensors as outputs.
    """

    def __init__(self, model: bytes, is_path: bool, level: OrtLevel | str, folder: Path) -> None:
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
            text = Path(source).read_text("utf-8-sig")
            source = onnx.parser.parse_model(text).SerializeToString()
        with _blaming_onnxruntime():
            path = folder / "optimized.onnx"
            open_at(source, _ORT_LEVELS[level] if isinstance(level, str) else int(level), path)
            optimized = onnx.load(path, load_external_data=False)
            names = [name for node in optimized.graph.node for name in node.output if name]
            _rename_inner_tensors(optimized.graph, set(names))
            listed = {output.name for output in optimized.graph.output}
            optimized.graph.output.extend(
                onnx.ValueInfoProto(name=name) for name in names if name not in listed
            )
            path.write_bytes(optimized.SerializeToString())
            self._session = open_at(str(path), 0)
        self._types = {output.name: output.type for output in self._session.get_outputs()}
        self._names = [
            name
            for name in names + sorted(listed - set(names))
            if name in listed or not _NOT_IN_NUMPY.search(self._types[name])
        ]

    def __call__(self, feeds: Feeds) -> dict[str, NativeValue]:
        with _blaming_onnxruntime():
            tensors = self._session.run(self._names, dict(feeds))
        return {
            name: as_value(name, tensor, self._types[name])
            for name, tensor in zip(self._names, tensors, strict=True)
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
