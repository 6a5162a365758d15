"""The wheel, and the refusal to build, in a Python that knows nothing of the conda environment.

One test has all the wheel's checks, so that parallel workers do not each make a wheel.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from c_programs import DIGITS, ROOT
from faults import BUILD

from bench import models

PREFIX = Path(sys.prefix)
OUTSIDE = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(PREFIX)]
PYTHON = shutil.which("python3.11", path=os.pathsep.join(OUTSIDE))

pytestmark = pytest.mark.skipif(
    not PYTHON and not os.environ.get("CI"), reason="needs a python3.11 outside the environment"
)

# Imports the modules that are named, in order, and then uses each.
TOGETHER = """
import ctypes, importlib, sys
for name in sys.argv[2:]:
    ctypes.CDLL(name, ctypes.RTLD_GLOBAL) if "/" in name else importlib.import_module(name)
import glassine, numpy as np, onnx, onnxruntime
model = onnx.load(sys.argv[1])
onnx.checker.check_model(model, full_check=True)
feeds = {"image": np.random.default_rng(0).random((2, 1, 8, 8), np.float32)}
session = glassine.InferenceSession(model, cache=False)
expected = onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)
np.testing.assert_allclose(session.run(None, feeds)[1], expected[1], atol=1e-5)
assert session.diff(feeds).match
try:
    glassine.InferenceSession(b"no model")
except glassine.ModelError:
    print(open("/proc/self/maps").read())
"""

MINILM = """
import glassine, numpy as np, onnxruntime, sys
tokens = np.array([[101, 7592, 2088, 102]])
feeds = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
ours, theirs = (m.InferenceSession(sys.argv[1]).run(None, feeds) for m in (glassine, onnxruntime))
np.testing.assert_allclose(ours[0], theirs[0], atol=1e-3)
"""


@pytest.fixture
def venv(tmp_path):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "a venv"], check=True)
    return tmp_path / "a venv"


def pip_install(venv, *words):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "pip", "--python", venv, "install", "--no-compile", *words]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_a_build_outside_the_environment_is_refused(venv):
    done = pip_install(venv, "--no-index", ROOT)
    assert done.returncode != 0
    assert "micromamba env create --file environment.yml" in done.stderr


def test_the_wheel(venv, tmp_path):
    script = [sys.executable, ROOT / "tools/make_wheel.py", BUILD, tmp_path / "dist"]
    wheel = Path(subprocess.check_output(script, text=True).strip())
    assert wheel.name.endswith("-cp311-cp311-manylinux_2_35_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"glassine/py.typed", "glassine/_native.pyi"} <= set(names)
    licensed = {name.split("/")[2] for name in names if ".dist-info/licenses/" in name}
    assert licensed >= {"LICENSE", "libllvm21", "mlir", "onnx", "libprotobuf", "libabseil"}
    assert licensed >= {"libzip", "bzip2", "openssl", "libutf8proc"}
    installed = pip_install(venv, wheel, "onnx", "onnxruntime")
    assert installed.returncode == 0, installed.stderr

    empty = tmp_path / "empty"
    empty.mkdir()

    def call(*command):
        env = {"PATH": str(venv / "bin"), "GLASSINE_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=empty, env=env, text=True)

    minilm = models.fetch("minilm")
    [output] = json.loads(call("glassine", "run", minilm, "--json"))["outputs"]
    assert output["shape"][-1] == 384
    call("python", "-c", MINILM, minilm)
    call("glassine", "compile", DIGITS, "--target", "aarch64-linux-gnu", "-o", "libdigits.so")

    for order in ("glassine", "onnx", "onnxruntime"), ("onnxruntime", "onnx", "glassine"):
        assert str(PREFIX) not in call("python", "-c", TOGETHER, DIGITS, *order)
    # The worst neighbours: the same libraries under their usual names, open to all who come later.
    twins = [PREFIX / "lib/libprotobuf.so", PREFIX / "lib/libLLVM.so.21.1"]
    call("python", "-c", TOGETHER, DIGITS, "onnx", "onnxruntime", *twins, "glassine")
