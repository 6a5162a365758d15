"""Gathers a fuzzer's seeds and runs it under caps. `./dev fuzz` builds it and calls this.

The corpus stays in BUILD/corpus for the next run, and findings go to BUILD/findings. To replay one,
give its path in place of SECONDS.
"""

import io
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS / "python"))
import onnx_suite  # noqa: E402

MAX_BYTES = {"import": 65536, "files": 4096}
CAPS = ["-rss_limit_mb=4096", "-timeout=25"]
# The packaged MLIR and protobuf are not instrumented, so they would not undo what the inline code
# of their headers marks.
ASAN_OPTIONS = "allow_user_poisoning=0:detect_container_overflow=0:quarantine_size_mb=64"
ASAN_OPTIONS += ":malloc_context_size=2"
# These are in the order of FuzzFiles.cpp.
NPY, NPZ, PB, JSON = range(4)
WANTED_TYPES = 33


def onnx_tests() -> Iterator[tuple[onnx.ModelProto, list[Any]]]:
    """The model and the first inputs of each of ONNX's backend tests."""
    for case in [*onnx_suite.cases("node"), *onnx_suite.cases("simple")]:
        # An expanded test is a long model of ops that have tests of their own.
        if "_expanded" not in case.name:
            model = onnx_suite.model_of(case)
            yield model, next(onnx_suite.data_sets(case, model.graph))[0]


def with_constant_inputs(model: onnx.ModelProto, inputs: list[Any], keep: int) -> bytes:
    """The model with all but `keep` inputs bound, which reaches the folder and the interpreter."""
    bound = onnx.ModelProto.FromString(model.SerializeToString())
    for index, info in reversed(list(enumerate(model.graph.input))[keep:]):
        if not info.type.HasField("tensor_type") or index >= len(inputs):
            continue
        tensor = numpy_helper.from_array(inputs[index])
        if tensor.data_type in (tensor.FLOAT, tensor.INT32, tensor.INT64):
            # The mutator changes the elements of typed fields.
            values = numpy_helper.to_array(tensor)
            tensor = helper.make_tensor("", tensor.data_type, values.shape, values.ravel())
        tensor.name = info.name
        bound.graph.initializer.append(tensor)
        del bound.graph.input[index]
    # A declared type would refuse most mutants before the passes.
    for output in bound.graph.output:
        output.ClearField("type")
    return bytes(bound.SerializeToString())


def model_seeds() -> Iterator[bytes]:
    for model, inputs in onnx_tests():
        for keep in (0, 1, len(model.graph.input)):
            yield with_constant_inputs(model, inputs, keep)
    for path in sorted(TESTS.glob("cases/*.onnxtxt")):
        yield path.read_bytes()
        yield onnx.parser.parse_model(path.read_text()).SerializeToString()
    for path in sorted(TESTS.glob("exports/*.onnx")):
        model = onnx.load(path)
        for node in model.graph.node:
            node.ClearField("metadata_props")
        model.graph.ClearField("value_info")
        yield model.SerializeToString()


def saved(save: Any, *arrays: Any, **named: Any) -> bytes:
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def file_seeds() -> Iterator[bytes]:
    grid = np.arange(6).reshape(2, 3)
    files = []
    for dtype in ["<f4", ">f8", "<f2", ">i2", "<i8", "<u8", "?", "<U3", "S2"]:
        array = grid.astype(dtype)
        files += [(NPY, saved(np.save, array)), (NPY, saved(np.save, array.T))]
        files.append((NPZ, saved(np.savez, x=array)))
        files.append((NPZ, saved(np.savez_compressed, **{"x.0": array, "x.1": array[0]})))
    values = [grid.tolist(), [1.5, float("nan")], ["é"], {"1": 2}, [{"a": 1}], None, [[True], []]]
    values.append({"dtype": "int8", "shape": [2, 3], "data": grid.ravel().tolist()})
    for value in values:
        files += [(JSON, json.dumps(value).encode(code)) for code in ("utf-8", "utf-16")]
    tensor = helper.make_tensor("x", onnx.TensorProto.INT32, [2], [1, 2])
    table = numpy_helper.from_dict({np.int64(1): np.float32([2])})
    files += [(PB, message.SerializeToString()) for message in (tensor, table)]
    for kind, contents in files:
        for wanted in range(WANTED_TYPES):
            yield bytes([kind, wanted]) + contents
    for index, (_, inputs) in enumerate(onnx_tests()):
        if inputs and isinstance(inputs[0], np.ndarray):
            contents = numpy_helper.from_array(inputs[0]).SerializeToString()
            yield bytes([PB, index % WANTED_TYPES]) + contents


def main(name: str, build: Path, duration: str) -> None:
    program = str(build / "bin" / f"fuzz_{name}")
    environment = {"ASAN_OPTIONS": ASAN_OPTIONS, "UBSAN_OPTIONS": "print_stacktrace=1"}
    environment |= os.environ
    if not duration.isdigit():
        os.execve(program, [program, *CAPS, duration], environment)

    corpus, seeds, findings = (build / part / name for part in ("corpus", "seeds", "findings"))
    for folder in (corpus, seeds, findings):
        folder.mkdir(parents=True, exist_ok=True)
    gathered = dict.fromkeys(model_seeds() if name == "import" else file_seeds())
    for number, seed in enumerate(gathered):
        if len(seed) <= MAX_BYTES[name]:
            (seeds / str(number)).write_bytes(seed)
    options = [f"-max_total_time={duration}", f"-max_len={MAX_BYTES[name]}", "-print_final_stats=1"]
    options += [f"-artifact_prefix={findings}/", "-print_funcs=0"]
    os.execve(program, [program, *CAPS, *options, corpus, seeds], environment)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
