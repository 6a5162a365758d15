"""The names around ONNX Runtime's `InferenceSession` that scripts use."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

CPU_PROVIDER = "CPUExecutionProvider"

#: ONNX Runtime's own classes, by name, whose places `patch_onnxruntime` has taken.
replaced: dict[str, Any] = {}


def unpatched_onnxruntime() -> Any:  # noqa: ANN401
    """The names of the `onnxruntime` package, as they were before any patch."""
    import onnxruntime

    return SimpleNamespace(**(vars(onnxruntime) | replaced))


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension is a size, a name, or None; an unknown rank is `[]`."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: Glassine keeps no log, and its warnings go through `warnings`."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect, as Glassine keeps no log."""


def disable_telemetry_events() -> None:
    """Has no effect, as Glassine sends none."""


def enable_telemetry_events() -> None:
    """Has no effect, as Glassine sends none."""
