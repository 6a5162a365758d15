"""Writes small programs for ONNX Runtime, and runs them under `glassine exec`."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

PRELUDE = """
import numpy as np
import onnxruntime as ort

X = np.float32([[1, 2], [3, 4]])

def engine(session):
    return "glassine" if "glassine" in type(session._sess).__module__ else "onnxruntime"
"""


def run(*command, status=0, **variables):
    # The program's Python has no Glassine of its own.
    environment = {key: text for key, text in os.environ.items() if key != "PYTHONPATH"} | variables
    process = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=200)
    assert process.returncode == status, process.stderr
    return process


def script(body):
    Path("app.py").write_text(PRELUDE + textwrap.dedent(body))
    return sys.executable, "app.py"


def under_exec(body, *options, **keywords):
    return run("glassine", "exec", *options, "--", *script(body), **keywords)


def summary_of(body, *options, **keywords):
    under_exec(body, *options, "--json", "--summary", "summary.json", **keywords)
    return json.loads(Path("summary.json").read_text())["models"]
