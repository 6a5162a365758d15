"""A pass that fails or crashes, put in by preloading tests/faults."""

import re
import sys
from pathlib import Path

import pytest
from faults import BUILD, call

import glassine

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
MESSAGES = {
    "throw": "in 'recognize-gelu': a deliberate fault",
    "refuse": "in 'recognize-gelu': element types differ",
    "invalid": "the IR is invalid after 'recognize-gelu'",
    "segv": "in 'recognize-gelu': it crashed (Segmentation fault)",
    "abort": "in 'recognize-gelu': it crashed (Aborted)",
    "overflow": "in 'recognize-gelu': it crashed (Segmentation fault)",
}


def reproducer_in(message):
    return Path(re.search("the reproducer is '(.*)', which", message)[1])


@pytest.mark.parametrize("fault", MESSAGES)
def test_opt_replays_the_fault(tmp_path, fault):
    program = BUILD / "bin/glassine"
    first = call(tmp_path, fault, program, "run", DIGITS, "--no-cache")
    assert (first.returncode, first.stdout) == (70, "")
    assert MESSAGES[fault] in first.stderr

    reproducer = reproducer_in(first.stderr)
    assert 'gl.replay = ["recognize-gelu"]' in reproducer.read_text()
    replay = call(tmp_path, fault, program, "opt", reproducer)
    assert replay.returncode == 70
    assert MESSAGES[fault] in replay.stderr

    mended = call(tmp_path, None, program, "opt", reproducer)
    assert mended.returncode == 0
    assert 'gl.after = "recognize-gelu"' in mended.stdout


def test_a_fault_after_the_passes_has_a_reproducer_too(tmp_path):
    program = BUILD / "bin/glassine"
    first = call(tmp_path, "backend", program, "run", DIGITS, "--no-cache")
    assert first.returncode == 70
    assert "in 'llvm': a deliberate refusal" in first.stderr
    command = [program, "compile", reproducer_in(first.stderr), "-o", tmp_path / "libm.so"]
    assert [call(tmp_path, fault, *command).returncode for fault in ("backend", None)] == [70, 0]


def test_in_python_the_reproducer_has_the_constants(tmp_path):
    script = f"""
import glassine
try:
    glassine.InferenceSession(open({str(DIGITS)!r}, "rb").read(), cache=False)
except glassine.InternalError as error:
    print(error)
"""
    result = call(tmp_path, "throw", sys.executable, "-c", script)
    assert result.returncode == 0
    resumed = glassine.compile(reproducer_in(result.stdout), tmp_path / "libresumed.so")
    direct = glassine.compile(DIGITS, tmp_path / "libdirect.so")
    assert resumed.weights.read_bytes() == direct.weights.read_bytes()
