"""Compiles ONNX models to native code, and runs them.

session = glassine.InferenceSession("model.onnx")
[logits] = session.run(None, {"x": x})
"""

from glassine import _native
from glassine import torch as torch
from glassine._arguments import Options
from glassine._binding import IOBinding
from glassine._compat import (
    ModelMetadata,
    NodeArg,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from glassine._compile import CompiledLibrary, compile, list_passes, supported_ops
from glassine._custom_ops import (
    CustomNode,
    CustomOp,
    custom_op,
    get_include,
    register_custom_ops,
    unregister_custom_ops,
)
from glassine._diff import Diff, Extract
from glassine._errors import Error, GlassineWarning, InputError, InternalError, ModelError, RunError
from glassine._generate import Generation, GenerationOptions, GenerationStep, TextGenerator
from glassine._inspect import inspect
from glassine._patch import patch_onnxruntime
from glassine._probes import CheckResult, Finding, ProbedTensors
from glassine._quantize import quantize
from glassine._quantize.result import AccuracyError, Quantized, QuantizedLayer
from glassine._results import Profile, Report, Summary, Trace
from glassine._session import InferenceSession
from glassine._settings import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from glassine._shape_rules import Size, TensorType
from glassine._simplify import ModelSize, Simplified, simplify
from glassine._values import OrtValue

__version__: str = _native.version

__all__ = [
    "AccuracyError",
    "CheckResult",
    "CompiledLibrary",
    "CustomNode",
    "CustomOp",
    "Diff",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Extract",
    "Finding",
    "Generation",
    "GenerationOptions",
    "GenerationStep",
    "GlassineWarning",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "InternalError",
    "ModelError",
    "ModelMetadata",
    "ModelSize",
    "NodeArg",
    "Options",
    "OrtValue",
    "ProbedTensors",
    "Profile",
    "Quantized",
    "QuantizedLayer",
    "Report",
    "RunError",
    "RunOptions",
    "SessionOptions",
    "Simplified",
    "Size",
    "Summary",
    "TensorType",
    "TextGenerator",
    "Trace",
    "compile",
    "custom_op",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_include",
    "inspect",
    "list_passes",
    "patch_onnxruntime",
    "quantize",
    "register_custom_ops",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "simplify",
    "supported_ops",
    "unregister_custom_ops",
]
