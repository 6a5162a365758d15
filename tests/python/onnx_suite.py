"""The backend tests that ship with the onnx package, and those of them that are known to fail."""

from pathlib import Path

import onnx
from onnx.backend.test.loader import load_model_tests

# ONNX files its light models under "real".
SETS = ("node", "simple", "pytorch-converted", "pytorch-operator", "real")


def cases(kind):
    return sorted(load_model_tests(kind=kind), key=lambda case: case.name)


def model_path(case):
    return (
        Path(onnx.__file__).parents[1] / case.url
        if case.url
        else Path(case.model_dir, "model.onnx")
    )


def known_failures():
    """The reason for each, by name."""
    lines = Path(__file__).with_name("onnx_known_failures.txt").read_text().splitlines()
    return dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))
