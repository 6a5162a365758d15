"""ONNX's backend tests through `glassine.backend`, at their own tolerances."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx_suite
import pytest
from onnx import numpy_helper
from onnx.backend.test.runner import Runner

import glassine.backend

ROOT = Path(__file__).parents[2]
CASES = [case for kind in onnx_suite.SETS for case in onnx_suite.cases(kind)]
KNOWN_FAILURES = onnx_suite.known_failures()


def load_value(path, port):
    data = path.read_bytes()
    if port.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if port.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def data_sets(path, graph):
    """Each is the inputs and the expected outputs."""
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


def assert_similar(actual, expected, case):
    """ONNX's own comparison would let a short sequence pass, and cannot take a scalar in one."""
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for one, other in zip(actual, expected, strict=True):
            assert_similar(one, other, case)
    elif expected is None:
        assert actual is None
    else:
        Runner.assert_similar_outputs([np.asarray(expected)], [actual], case.rtol, case.atol)


def marked(case):
    reason = KNOWN_FAILURES.get(case.name)
    marks = [pytest.mark.xfail(reason=reason, strict="by chance" not in reason)] if reason else []
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize(
    "options", [{}, {"backend": "interp", "opt_level": 0}], ids=["compiled", "interpreted"]
)
@pytest.mark.parametrize("case", [marked(case) for case in CASES])
def test_case(case, options):
    path = onnx_suite.model_path(case)
    model = onnx.load(path)
    prepared = glassine.backend.prepare(model, cache=False, **options)
    sets = list(data_sets(path, model.graph))
    assert sets
    for inputs, expected in sets:
        assert_similar(list(prepared.run(inputs)), expected, case)


def test_each_known_failure_is_a_case():
    assert set(KNOWN_FAILURES) <= {case.name for case in CASES}


def test_the_table_of_operators_is_current():
    command = [sys.executable, ROOT / "tools" / "operators.py"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (ROOT / "docs" / "operators.md").read_text() == table, "run tools/operators.py"
