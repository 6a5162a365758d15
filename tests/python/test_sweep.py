"""The benchmark of single ops, whose cases also check those ops at the sizes of real models."""

import onnxruntime
import pytest
from graphs import assert_close, root_mean_square

import glassine
from bench.sweep.families import FAMILIES

CASES = {
    f"{family}: {case.op}, {case.label}": case
    for family, cases in FAMILIES.items()
    for case in cases
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_agrees_with_onnx_runtime(name):
    model, feeds = CASES[name].build()
    ours = glassine.InferenceSession(model, cache=False).run(None, feeds)
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for actual, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, list):
            assert actual == expected
        else:
            assert_close(actual, expected, 2e-4, root_mean_square(expected))
