"""Custom ops in C: from Python, on the command line, and through the C API."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from c_programs import AARCH64, ROOT, build, needs_qemu
from control_flow import every_engine

import glassine

SOURCE = Path(__file__).with_name("custom_ops.c")
INCLUDE = f"-I{glassine.get_include()}"
REPEAT = ROOT / "examples/custom_op"
X = np.float32([3, -1, 5])


def shared_library(source, path, *flags):
    return build(source, path, "-shared", "-fPIC", INCLUDE, *flags)


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    return shared_library(SOURCE, tmp_path_factory.mktemp("ops") / "libops.so")


@pytest.fixture(scope="module")
def repeat(tmp_path_factory):
    return shared_library(REPEAT / "repeat.c", tmp_path_factory.mktemp("ops") / "librepeat.so")


def write_model(folder, graph):
    path = folder / "model.onnxtxt"
    path.write_text(f'<ir_version: 10, opset_import: ["": 21, "my": 1]> g {graph}')
    return path


@pytest.fixture
def positive(tmp_path):
    return write_model(
        tmp_path,
        """(float[n] x) => (float[?] y, string[?] at) {
            [pick] kept, at = my.Positive<least = 0.5>(x)
            y = Add(kept, kept)
        }""",
    )


def command(*words, status=0):
    done = subprocess.run(["glassine", *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@every_engine
def test_a_session_loads_a_library(ops, positive, options):
    session = glassine.InferenceSession(positive, custom_ops=ops, **options)
    for each in (session, pickle.loads(pickle.dumps(session))):
        assert [y.tolist() for y in each.run(None, {"x": X})] == [[6, 10], ["at 0", "at 2"]]
        assert [y.shape for y in each.run(None, {"x": -abs(X)})] == [(0,), (0,)]


def faulty(folder, mistake, ops, options):
    graph = f'(float[n] x) => (y) {{ [bad] y = my.Faulty<mistake = "{mistake}">(x) }}'
    return glassine.InferenceSession(write_model(folder, graph), custom_ops=[ops], **options)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("refusal", "it wants a matrix"),
        ("rule status", "its shape rule returned the status 7"),
        ("type", "its shape rule gives output 0 the unknown element type 99"),
        ("forged", "its shape rule uses a size that it was not given"),
        ("arithmetic", "its shape rule computes with a size that only the function can tell"),
    ],
)
def test_a_rule_that_fails(ops, tmp_path, mistake, message):
    with pytest.raises(glassine.ModelError, match=re.escape(f"node 'bad' (Faulty): {message}")):
        faulty(tmp_path, mistake, ops, {})


@pytest.mark.parametrize("options", [{}, {"backend": "interp"}], ids=str)
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("failure", "the device is busy"),
        ("status", "returned the status 7"),
        ("nothing", "did not make output 0"),
        ("twice", "made output 0 twice"),
        ("index", "made an output 1, but its shape rule declares only 1"),
        ("negative", "made output 0 as bool[-1], but its shape rule says bool[?]"),
        ("huge", "which is too large"),
        ("null string", "left a string of output 0 null"),
    ],
)
def test_a_function_that_fails(ops, tmp_path, mistake, message, options):
    session = faulty(tmp_path, mistake, ops, options)
    with pytest.raises(glassine.RunError, match=rf"node 'bad' \(Faulty\): .*{re.escape(message)}"):
        session.run(None, {"x": X})


def test_a_bool_becomes_0_or_1(ops, tmp_path):
    [y] = faulty(tmp_path, "none", ops, {}).run(None, {"x": X})
    assert y.view(np.uint8).tolist() == [0, 1]


def test_a_file_that_is_no_library_of_ops(ops, positive, tmp_path):
    (tmp_path / "short.so").write_bytes(ops.read_bytes()[:5000])
    (tmp_path / "ort.c").write_text("void RegisterCustomOps(void) {}\n")
    cases = {
        tmp_path / "missing.so": "missing.so",
        positive: "it is not a shared library",
        tmp_path / "short.so": "it is truncated",
        shared_library(tmp_path / "ort.c", tmp_path / "ort.so"): "written for ONNX Runtime",
        shared_library(SOURCE, tmp_path / "new.so", "-DVERSION=9"): "has the version 9",
    }
    for path, message in cases.items():
        with pytest.raises(glassine.Error, match=message):
            glassine.InferenceSession(positive, custom_ops=path)
        assert message in command("run", positive, "--custom-ops", path, status=2)


def test_every_command(repeat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = [REPEAT / "model.onnxtxt", "--custom-ops", repeat]
    fed = [*model, "-i", "x=[1, -2]"]
    expected = command("run", *fed)
    assert "float32[4]" in expected
    assert "repeated" in command("run", *fed, "--probe", "again")
    assert "matches" in command("diff", *fed)
    assert "a custom op" in command("profile", *fed)
    assert json.loads(command("inspect", *model, "--json"))["op_counts"]["com.example.Repeat"] == 1
    assert "is a custom op" in command("trace", *fed, "--node", "again", status=2)
    assert "y[3]" in command("trace", *fed, "--node", "y", "--optimized")
    command("report", *fed, "-o", "page.html")
    assert Path("page.html").exists()

    command("simplify", *model, "-o", "small.onnx")
    command("compile", *model, "-o", "libmodel.so")
    # A dump holds the rule's answers, so resuming from it needs no ops.
    command("compile", *model, "--emit", "optimized", "-o", "dump.mlir")
    command("compile", "dump.mlir", "-o", "libresumed.so")
    for made in ("small.onnx", "libmodel.so", "libresumed.so"):
        assert command("run", made, *fed[1:]) == expected
        assert "--custom-ops" in command("run", made, *fed[3:], status=2)


PROGRAM = """
import sys, numpy, onnxruntime
print(*onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x": numpy.float32([1, 2])}))
"""


def test_a_program_under_exec(ops, repeat, tmp_path):
    onnx.save(onnx.parser.parse_model((REPEAT / "model.onnxtxt").read_text()), tmp_path / "m.onnx")
    program = [sys.executable, "-c", PROGRAM, tmp_path / "m.onnx"]
    output = command("exec", "--custom-ops", repeat, "--custom-ops", ops, "--", *program)
    assert output == "[-1. -1. -2. -2.]\n"


def test_libraries_in_the_environment(ops, repeat, positive, monkeypatch):
    monkeypatch.setenv("GLASSINE_CUSTOM_OPS", f"{repeat}:{ops}")
    assert "at 2" in command("run", positive, "-i", "x=[3, -1, 5]")
    assert glassine.InferenceSession(positive).run(["y"], {"x": X})[0].tolist() == [6, 10]
    monkeypatch.setenv("GLASSINE_CUSTOM_OPS", "missing.so")
    assert "GLASSINE_CUSTOM_OPS: cannot read 'missing.so'" in command("run", positive, status=2)


def test_the_library_of_ops_is_never_written_over(repeat):
    words = ["compile", REPEAT / "model.onnxtxt", "--custom-ops", repeat, "-o", repeat]
    assert "a library of custom ops" in command(*words, status=2)


@pytest.mark.parametrize("arm", [False, pytest.param(True, marks=needs_qemu)])
def test_a_c_program_gives_its_ops_to_a_compiled_model(ops, positive, tmp_path, arm):
    target = "aarch64-linux-gnu" if arm else None
    glassine.compile(positive, tmp_path / "libmodel.so", custom_ops=ops, target=target)
    flags = ["-DPROGRAM", INCLUDE, f"-I{tmp_path}", f"-L{tmp_path}", "-lmodel"]
    flags += [f"--target={AARCH64}", "-fuse-ld=lld", "-rtlib=libgcc"] if arm else []
    program = build(SOURCE, tmp_path / "program", *flags, "-Wl,-rpath,$ORIGIN")
    emulator = ["qemu-aarch64", "-L", Path(sys.prefix, AARCH64, "sysroot")] if arm else []
    refusal, _, *results = subprocess.check_output([*emulator, program], text=True).splitlines()
    assert refusal == "1 node 'pick' (Positive): the custom op my.Positive was not given"
    assert results == ["6 at 0", "10 at 2"]
