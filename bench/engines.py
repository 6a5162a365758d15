"""The engines that can be benchmarked. A new peer is one function and one row of `ENGINES`."""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from bench import Feeds

Run = Callable[[Feeds], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Settings:
    model: Path
    threads: int
    batch: int = 1
    cache: bool = True
    cpu: str | None = None


Load = Callable[[ModuleType, Settings], Run]


def _glassine(glassine: ModuleType, settings: Settings) -> Run:
    target = {"cpu": settings.cpu} if settings.cpu else {}
    session = glassine.InferenceSession(
        str(settings.model), threads=settings.threads, cache=settings.cache, **target
    )
    return partial(session.run, None)


def _onnxruntime(ort: ModuleType, settings: Settings) -> Run:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = settings.threads
    # LightGBM's converter declares a wrong shape, and a warning in each run would be timed.
    options.log_severity_level = 3
    session = ort.InferenceSession(str(settings.model), options, ["CPUExecutionProvider"])
    return partial(session.run, None)


def _openvino(ov: ModuleType, settings: Settings) -> Run:
    core = ov.Core()
    model = core.read_model(settings.model)
    # It is faster with fixed shapes, and users whose models have no other free dim give it them.
    shapes = {port.any_name: list(port.partial_shape) for port in model.inputs}
    if all(dim.is_static for shape in shapes.values() for dim in shape[1:]):
        model.reshape(
            {
                name: ov.PartialShape([settings.batch if dim.is_dynamic else dim for dim in shape])
                for name, shape in shapes.items()
            }
        )
    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": settings.threads,
    }
    request = core.compile_model(model, "CPU", properties).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()


def import_engine(name: str) -> ModuleType:
    # OpenVINO's converter, which is optional, reports each import to its makers.
    sys.modules["openvino.tools.ovc"] = None
    return importlib.import_module(name)


# Keyed by the module to import, which only the engine's own process does.
ENGINES: dict[str, Load] = {
    "glassine": _glassine,
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
}
