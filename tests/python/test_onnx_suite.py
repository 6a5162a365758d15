"""ONNX's backend tests through `glassine.backend`, at their own tolerances."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx_suite
import pytest
from onnx.backend.test.runner import Runner

import glassine.backend

ROOT = Path(__file__).parents[2]
CASES = [case for kind in onnx_suite.SETS for case in onnx_suite.cases(kind)]
KNOWN_FAILURES = onnx_suite.known_failures()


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
    model = onnx_suite.model_of(case)
    prepared = glassine.backend.prepare(model, cache=False, **options)
    sets = list(onnx_suite.data_sets(case, model.graph))
    assert sets
    for inputs, expected in sets:
        assert_similar(list(prepared.run(inputs)), expected, case)


def test_each_known_failure_is_a_case():
    assert set(KNOWN_FAILURES) <= {case.name for case in CASES}


def test_the_table_of_operators_is_current():
    command = [sys.executable, ROOT / "tools" / "operators.py"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (ROOT / "docs" / "operators.md").read_text() == table, "run tools/operators.py"
