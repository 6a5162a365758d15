"""The wheels and `pip install` of the sources, in Pythons that know nothing of the environment.

One test has all the wheels' checks, so that parallel workers do not each make the wheels.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from c_programs import DIGITS, ROOT
from faults import BUILD

from bench import models

PREFIX = Path(sys.prefix)
GLIBC_2_28 = PREFIX / "x86_64-conda-linux-gnu/sysroot/lib64"
SEVEN = DIGITS.with_name("seven.npy")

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

# Compiles and runs a model, meets an error, and prints the files that are then loaded.
ALONE = """
import glassine, numpy as np, sys
session = glassine.InferenceSession(sys.argv[1], cache=False, threads=2)
assert session.run(None, {"image": np.load(sys.argv[2])})[0].tolist() == [7]
try:
    glassine.InferenceSession(b"no model")
except glassine.ModelError:
    print(open("/proc/self/maps").read())
"""

# Asks for ONNX Runtime's library as a native program would, and prints the files then loaded.
NATIVE_CLIENT = """
import ctypes
ctypes.CDLL("libonnxruntime.so.1").OrtGetApiBase()
print(open("/proc/self/maps").read())
"""


class Venv:
    def __init__(self, folder, version):
        self.base = Path(subprocess.check_output([ROOT / "dev", "python", version], text=True)[:-1])
        self.folder = folder / f"venv {version}"
        subprocess.run([self.base, "-m", "venv", "--without-pip", self.folder], check=True)

    def pip_install(self, *words, **variables):
        """Runs pip as if this were the active environment, and there were no other."""
        outside = [path for path in os.get_exec_path() if not Path(path).is_relative_to(PREFIX)]
        path = os.pathsep.join([str(self.folder / "bin"), *outside])
        env = os.environ | {"PATH": path, "VIRTUAL_ENV": str(self.folder)} | variables
        env.pop("PYTHONPATH", None)
        pip = [sys.executable, "-m", "pip", "--python", self.folder]
        command = [*pip, "install", "--no-compile", *words]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    def install(self, *words, **variables):
        done = self.pip_install(*words, **variables)
        assert done.returncode == 0, done.stderr

    def call(self, *command):
        env = {"PATH": str(self.folder / "bin"), "GLASSINE_CACHE_DIR": str(self.folder / "cache")}
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True)

    def check_runs_a_model(self):
        loaded = self.call("python", "-c", ALONE, DIGITS, SEVEN)
        assert str(self.folder) in loaded and str(PREFIX) not in loaded
        self.check_command("glassine")
        return loaded

    def check_command(self, *program):
        self.call(*program, "run", DIGITS, "-i", SEVEN, "--no-cache", "-o", "outputs.npz")
        assert np.load(self.folder / "outputs.npz")["digit"].tolist() == [7]


def check_contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"glassine/py.typed", "glassine/_native.pyi"} <= set(names)
    assert len([name for name in names if "/_native." in name and name.endswith(".so")]) == 1
    licensed = {name.split("/")[2] for name in names if ".dist-info/licenses/" in name}
    assert licensed >= {"LICENSE", "libllvm21", "mlir", "onnx", "libprotobuf", "libabseil"}
    assert licensed >= {"libzip", "bzip2", "openssl", "libutf8proc", "libstdcxx"}


def check_beside_other_libraries(venv):
    minilm = models.fetch("minilm")
    [output] = json.loads(venv.call("glassine", "run", minilm, "--json"))["outputs"]
    assert output["shape"][-1] == 384
    venv.call("python", "-c", MINILM, minilm)
    venv.call("glassine", "compile", DIGITS, "--target", "aarch64-linux-gnu", "-o", "libdigits.so")

    for order in ("glassine", "onnx", "onnxruntime"), ("onnxruntime", "onnx", "glassine"):
        assert str(PREFIX) not in venv.call("python", "-c", TOGETHER, DIGITS, *order)
    # The worst neighbours: the same libraries under their usual names, open to all who come later.
    twins = [PREFIX / "lib" / name for name in ("libprotobuf.so", "libLLVM.so.21.1")]
    venv.call("python", "-c", TOGETHER, DIGITS, "onnx", "onnxruntime", *twins, "glassine")


def check_exec(venv):
    printed = venv.call("glassine", "exec", "--", "python", DIGITS.with_name("app.py"))
    assert printed == "read 100% of the sevens\n"
    loaded = venv.call("glassine", "exec", "--", "python", "-c", NATIVE_CLIENT)
    assert "/glassine/lib/onnxruntime/libonnxruntime.so.1" in loaded and str(PREFIX) not in loaded


def check_on_glibc_2_28(venv):
    # The sysroot is only glibc. The wheel needs libgcc too, and NumPy its libstdc++ and zlib.
    others = venv.folder / "others"
    others.mkdir()
    for name in "libgcc_s.so.1", "libstdc++.so.6", "libz.so.1":
        shutil.copy(PREFIX / "lib" / name, others)
    loader = [GLIBC_2_28 / "ld-linux-x86-64.so.2", "--inhibit-cache"]
    loader += ["--library-path", f"{GLIBC_2_28}:{others}"]
    loaded = venv.call(*loader, venv.folder / "bin/python", "-c", ALONE, DIGITS, SEVEN)
    assert "/libc-2.28.so" in loaded and "/libc.so.6" not in loaded

    (others / "libstdc++.so.6").unlink()
    venv.check_command(*loader, *venv.folder.glob("lib/*/site-packages/glassine/bin/glassine"))


def test_the_wheels(tmp_path):
    script = [sys.executable, ROOT / "tools/make_wheel.py", BUILD, tmp_path / "dist"]
    abi3, cp311 = subprocess.check_output(script, text=True).splitlines()
    assert abi3.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl")
    assert cp311.endswith("-cp311-cp311-manylinux_2_28_x86_64.whl")
    check_contents(abi3)
    check_contents(cp311)

    venv = Venv(tmp_path, "3.11")
    venv.install(cp311, "onnx", "onnxruntime")
    check_beside_other_libraries(venv)
    check_on_glibc_2_28(venv)

    for version in "3.12", "3.13", "3.14":
        venv = Venv(tmp_path, version)
        venv.install(abi3)
        assert (
            f"/python{version}/site-packages/glassine/_native.abi3.so" in venv.check_runs_a_model()
        )
    check_exec(venv)
    check_on_glibc_2_28(venv)


@pytest.fixture
def git_url(tmp_path):
    """A repository of the checkout as it is now, committed or not."""
    git = ["git", "--git-dir", tmp_path / "repository", "--work-tree", ROOT]
    git += ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in ["init"], ["add", "--all"], ["commit", "--no-verify", "--message", "Everything"]:
        subprocess.run([*git, *words], check=True, capture_output=True)
    return f"git+{(tmp_path / 'repository').as_uri()}"


def test_pip_builds_and_installs_the_sources(tmp_path):
    # pip does the same with its clone of a git URL, but that would compile everything again.
    venv = Venv(tmp_path, "3.13")
    venv.install(ROOT, GLASSINE_BUILD_DIR=str(BUILD))
    venv.check_runs_a_model()


def test_pip_names_the_missing_conda(tmp_path, git_url):
    # The usual programs, but for those three.
    (tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("micromamba", "mamba", "conda"):
            (tmp_path / "bin" / program.name).symlink_to(program)
    nothing = dict.fromkeys(["GLASSINE_CONDA", "MAMBA_EXE", "CONDA_EXE"], "")
    nothing |= {"PATH": str(tmp_path / "bin"), "GLASSINE_DEV_HOME": str(tmp_path / "home")}
    done = Venv(tmp_path, "3.13").pip_install("--no-deps", git_url, **nothing)
    assert done.returncode != 0
    assert "this needs micromamba, mamba or conda, and none is on PATH" in done.stderr
