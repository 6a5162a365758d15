"""Ctrl-C, progress on a terminal, and what a command that fails leaves behind."""

import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
#: Far longer than any of these takes, and far shorter than the work that is interrupted.
PATIENCE = 60

ENDLESS = """<ir_version: 10, opset_import: ["": 21]>
g (float x, bool go) => (float y) {
    y = Loop(, go, x) <body = b (int64 i, bool again, float a) => (bool more, float c) {
        more = Identity(again)
        c = Neg(a)
    }>
}"""


@pytest.fixture
def endless(tmp_path):
    (tmp_path / "endless.onnxtxt").write_text(ENDLESS)
    return tmp_path / "endless.onnxtxt"


@pytest.fixture(scope="module")
def slow_to_compile(tmp_path_factory):
    """Thousands of kernels, no two of them equal."""
    g = Graph()
    x = g.input([1, 4, 9, 9])
    outputs = [
        g.op("Conv", x, g.constant(g.random([n % 50 + 1, 4, 3, 3])), pads=[n // 50, 0, 0, 0])
        for n in range(5000)
    ]
    path = tmp_path_factory.mktemp("slow") / "slow.onnx"
    onnx.save(g.model(*outputs), path)
    return path


INTERRUPTED = """
import os, signal, sys, threading, glassine
def interrupted(work):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        work()
    except KeyboardInterrupt:
        return
    sys.exit("it was not interrupted")
"""


@pytest.mark.parametrize("backend", ["native", "interp"])
def test_python_stops_an_endless_loop_and_goes_on(endless, backend):
    script = f"""{INTERRUPTED}
session = glassine.InferenceSession(sys.argv[1], backend=sys.argv[2])
interrupted(lambda: session.run(None, {{"x": 1.0, "go": True}}))
interrupted(lambda: session.check_nan({{"x": 1.0, "go": True}}))
assert session.run(None, {{"x": 1.0, "go": False}}) == [1]
"""
    subprocess.run([sys.executable, "-c", script, endless, backend], check=True, timeout=PATIENCE)


def test_python_stops_a_compilation(slow_to_compile, tmp_path):
    script = f"""{INTERRUPTED}
interrupted(lambda: glassine.compile(sys.argv[1], "libslow.so"))
assert os.listdir() == []
glassine.InferenceSession(sys.argv[2], cache=False)
"""
    command = [sys.executable, "-c", script, slow_to_compile, DIGITS]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=PATIENCE)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_the_older_files(slow_to_compile, tmp_path, number):
    (tmp_path / "libm.so").write_text("older")
    process = subprocess.Popen(["glassine", "compile", slow_to_compile, "-o", tmp_path / "libm.so"])
    while process.poll() is None and not list(tmp_path.glob(".glassine-*")):
        time.sleep(0.01)
    process.send_signal(number)
    assert process.wait(PATIENCE) == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"libm.so": "older"}


def test_progress_is_shown_on_a_terminal_and_cleared(endless):
    terminal, device = pty.openpty()
    command = ["glassine", "run", endless, "-i", "x=1", "-i", "go=true"]
    process = subprocess.Popen(command, stderr=device, env={**os.environ, "TERM": "xterm"})
    os.close(device)
    shown = b""
    while b"running" not in shown:
        shown += os.read(terminal, 100)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    assert (shown + os.read(terminal, 1 << 16)).endswith(b"\r\x1b[K")
    os.close(terminal)


def test_no_progress_goes_into_a_pipe(endless):
    command = ["timeout", "1.5", "glassine", "run", endless, "-i", "x=1", "-i", "go=true"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (124, b"", b"")


@pytest.mark.parametrize(
    ("command", "older"),
    [
        ("compile model.onnx -o libm.so", "libm.so libm.h libm.weights"),
        ("compile model.onnx --emit llvm -o out.ll", "out.ll"),
        ("simplify model.onnx -o out.onnx", "out.onnx"),
        ("report model.onnx --runs 1 -o out.html", "out.html"),
        ("run model.onnx -o out.npz", "out.npz"),
        ("run model.onnx -o .", "t0.npy t1.npy"),
        ("run model.onnx --save-inputs out.npz", "out.npz"),
        ("run model.onnx --probe * --probe-save out.npz", "out.npz"),
    ],
)
def test_a_full_disk_destroys_nothing(tmp_path, command, older):
    g = Graph()
    x = g.input([3000])
    onnx.save(
        g.model(g.op("ReduceSum", x), g.op("Add", x, g.constant(np.arange(3000), np.float32))),
        tmp_path / "model.onnx",
    )
    subprocess.run(["glassine", "run", tmp_path / "model.onnx"], check=True, capture_output=True)
    for name in older.split():
        (tmp_path / name).write_text("older")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    done = subprocess.run(
        ["glassine", *command.split()],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "cannot write" in done.stderr) == (2, True), done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
