"""The backend tests of the onnx package, and those of them that are known to fail."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

# ONNX files its light models under "real".
SETS = ("node", "simple", "real")


@functools.cache
def cases(kind):
    # The package computes the node tests here, and some overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        return sorted(load_model_tests(kind=kind), key=lambda case: case.name)


def model_path(case):
    if case.url:
        return Path(onnx.__file__).parents[1] / case.url
    return Path(case.model_dir, "model.onnx")


def model_of(case):
    return case.model or onnx.load(model_path(case))


def load_value(path, port):
    data = path.read_bytes()
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if port.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list | tuple):
        return [as_value(item) for item in value]
    return None if value is None else np.asarray(value)


def data_sets(case, graph):
    """Each is the inputs and the expected outputs."""
    if case.data_sets:
        yield from map(as_value, case.data_sets)
        return
    path = model_path(case)
    initialized = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in initialized]
    if path.stem.startswith("light"):
        expected = load_value(path.with_name(f"{path.stem}_output_0.pb"), graph.output[0])
        yield [Runner.generate_dummy_data(port) for port in inputs], [expected]
    for folder in sorted(path.parent.glob("test_data_set_*")):
        yield (
            [load_value(folder / f"input_{i}.pb", port) for i, port in enumerate(inputs)],
            [load_value(folder / f"output_{i}.pb", port) for i, port in enumerate(graph.output)],
        )


def known_failures():
    """The reason for each, by name."""
    lines = Path(__file__).with_name("onnx_known_failures.txt").read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))
