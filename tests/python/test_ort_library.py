"""Native clients of ONNX Runtime, linked to the real library and run with Glassine's."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import ort_models
import pytest
from c_programs import ROOT

PREFIX = Path(sys.prefix)
HEADERS = PREFIX / "include/onnxruntime/core/session"
SCENES = "signatures metadata tensors strings lists binding errors termination asynchronous"
NOT_IMPLEMENTED = 9


def run(*command, **variables):
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert process.returncode == 0, process.stderr
    return process


def build(source, program, *flags):
    generated = Path(shutil.which("glassine")).parents[1] / "generated"
    warnings = "-Wall", "-Wextra", "-Werror"
    folders = f"-isystem{HEADERS}", f"-I{generated}", "-pthread"
    run("clang++", "-std=c++20", *warnings, *folders, source, "-o", program, *flags)
    return program


@pytest.fixture(scope="module")
def library():
    return Path(run("glassine", "exec", "--print-library").stdout.removesuffix("\n"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return ort_models.write_all(tmp_path_factory.mktemp("ort"))


@pytest.fixture(scope="module")
def client(folder):
    """It finds the real library by an RPATH, which even LD_LIBRARY_PATH cannot override."""
    flags = "-lonnxruntime", f"-Wl,--disable-new-dtags,-rpath,{PREFIX}/lib"
    return build(ROOT / "tests/python/ort/client.cpp", folder / "client", *flags)


@pytest.mark.parametrize("scene", [*SCENES.split(), "handlers"])
def test_a_client_sees_the_same_with_either_library(client, folder, scene, tmp_path):
    expected = run(client, folder, scene)
    actual = run("glassine", "exec", "--", client, folder, scene, GLASSINE_CACHE_DIR=str(tmp_path))
    assert "Glassine" in actual.stderr and "Glassine" not in expected.stderr
    assert actual.stdout == expected.stdout != ""
    assert "succeeds" not in actual.stdout and "kept: 0" not in actual.stdout


def test_errors_name_their_cause(client, folder):
    messages = run("glassine", "exec", "--", client, folder, "errors", "binding").stderr
    for cause in (
        "absent.onnx",
        "my.Mystery",
        "input 'x' is float32[2, 3]",
        "'lookup'",
        "does not have SessionOptionsAppendExecutionProvider_CUDA",
        "output 'y' is float32[2, 2], but is to be written into float32[3, 2]",
    ):
        assert cause in messages


def test_a_native_program_is_recorded_and_profiled(client, folder, tmp_path):
    options = "--record", tmp_path, "--profile", "--check-nan", "--json"
    process = run("glassine", "exec", *options, "--", client, folder, "binding")
    [model] = json.loads(process.stderr.splitlines()[-1])["models"]
    assert (model["name"], model["runs"], model["runs_with_nan"]) == ("affine", 5, 0)
    assert model["kernels"]
    np.testing.assert_array_equal(np.load(tmp_path / "affine/run_0.npz")["x"], [[1, 2], [3, 4]])
    # That run wrote its output over this input.
    np.testing.assert_array_equal(
        np.load(tmp_path / "affine/run_3.npz")["x"], [[11.5, 9], [27.5, 25]]
    )


@pytest.mark.parametrize("release", ["1.14.1", "1.22.0", "1.32.0", "1.45.2"])
@pytest.mark.parametrize("way", ["exec", "LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_it_loads_under_a_client_of_any_release(library, tmp_path, release, way):
    (tmp_path / "old.c").write_text("void *OrtGetApiBase(void) { return 0; }")
    (tmp_path / "old.map").write_text(f"VERS_{release} {{ global: OrtGetApiBase; local: *; }};")
    old = tmp_path / "libonnxruntime.so.1"
    flags = f"-Wl,-soname,{old.name},--version-script,{tmp_path}/old.map"
    run("clang", "-shared", "-fPIC", tmp_path / "old.c", flags, "-o", old)
    (tmp_path / "main.c").write_text(
        "void *OrtGetApiBase(void); int main() { return !OrtGetApiBase(); }"
    )
    program = tmp_path / "main"
    run("clang", tmp_path / "main.c", old, "-o", program)
    run("patchelf", "--set-rpath", tmp_path, program)
    assert subprocess.run([program]).returncode == 1
    if way == "exec":
        run("glassine", "exec", "--", program)
    else:
        run(program, **{way: str(library if way == "LD_PRELOAD" else library.parent)})


def test_it_exports_only_onnx_runtimes_names(library):
    names = run("llvm-nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout
    assert "OrtGetApiBase" in names.split()
    assert [name for name in names.split() if not name.startswith(("Ort", "VERS_"))] == []


def test_every_slot_works_or_names_itself(library, tmp_path):
    program = build(ROOT / "tests/python/ort/slots.cpp", tmp_path / "slots", "-ldl")
    served = Counter()
    for line in run(program, library).stdout.splitlines():
        table, name, code, message = line.split(" ", 3)
        if int(code) == NOT_IMPLEMENTED and "element type" not in message:
            assert f"does not have {name}" in message
        elif int(code) >= 0:
            assert table == "OrtApi" and (code == "0" or f"{name} was given a null" in message), (
                line
            )
        served[table, int(code) >= 0, int(code) != NOT_IMPLEMENTED] += 1
    works, refuses = served["OrtApi", True, True], served["OrtApi", True, False]
    manual = re.sub(r"\s+", " ", (ROOT / "docs/exec.md").read_text())
    assert f"{works} of the {works + refuses} functions that return a status" in manual


def test_nothing_leaks_in_a_thousand_sessions(folder, tmp_path):
    """The sanitizer sees every allocation, though only the client is built with it."""
    flags = "-lonnxruntime", "-fsanitize=address"
    client = build(ROOT / "tests/python/ort/client.cpp", tmp_path / "client", *flags)
    process = run(
        "glassine",
        "exec",
        "--",
        client,
        folder,
        "many",
        *SCENES.split(),
        ASAN_OPTIONS="detect_leaks=1",
    )
    assert "Glassine" in process.stderr and "Sanitizer" not in process.stderr
