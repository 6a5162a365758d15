"""No command replaces a file that it reads, that it also writes, or that is not its to replace."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph

import glassine

FEEDS = {"x0": np.ones((1, 4), np.float32)}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = Graph()
    y = g.op("MatMul", g.input([1, 4]), g.constant(np.eye(4, dtype=np.float32)))
    for name in ("m", "other"):
        external = {"location": f"{name}.data", "size_threshold": 0}
        onnx.save(g.model(y), f"{name}.onnx", save_as_external_data=True, **external)
    np.savez("in.npz", **FEEDS)
    np.savez("ref.npz", t0=FEEDS["x0"])
    Path("map.json").write_text('{"t0": "t0"}')
    os.mkdir("out")
    np.save("out/t0.npy", FEEDS["x0"])
    os.symlink("m.onnx", "soft")
    os.link("in.npz", "hard.npz")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def call(command):
    return subprocess.run(["glassine", *command.split()], capture_output=True, text=True)


def assert_refused(command, words):
    before = contents()
    done = call(command)
    assert done.returncode == 2
    assert "cannot write" in done.stderr and words in done.stderr
    assert contents() == before


@pytest.mark.parametrize("target", ["m.onnx", "m.data", "soft", "out/../m.data"])
@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -o",
        "run m.onnx --save-inputs",
        "run m.onnx --probe t0 --probe-save",
        "profile m.onnx --trace-out",
        "diff other.onnx --against m.onnx --save-inputs",
        "trace m.onnx --node n_t0 --save-inputs",
        "report m.onnx -o",
        "simplify m.onnx -o",
        "compile m.onnx --emit graph -o",
    ],
)
def test_the_model(command, target):
    assert_refused(f"{command} {target}", "part of the model")


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx -i in.npz -o in.npz",
        "run m.onnx -i in.npz -o hard.npz",
        "run m.onnx -i out/t0.npy -o out",
        "run m.onnx -i in.npz --save-inputs in.npz",
        "simplify m.onnx --bind in.npz -o in.npz",
        "compile m.onnx --bind in.npz -o in.npz",
        "diff m.onnx -i in.npz --against ref.npz --save-inputs ref.npz",
        "report m.onnx -i in.npz --against ref.npz --map map.json -o map.json",
    ],
)
def test_an_input(command):
    assert_refused(command, "an input of this command")


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx --save-inputs new.npz -o ./new.npz",
        "run m.onnx --probe t0 --probe-save ref.npz -o ref.npz",
        "profile m.onnx --save-inputs new --trace-out new",
    ],
)
def test_another_output(command):
    assert_refused(command, "another output of this command")


@pytest.mark.parametrize("target", ["libm.so", "libm.weights"])
def test_a_library(target):
    glassine.compile("m.onnx", "libm.so")
    assert_refused(f"run libm.so --save-inputs {target}", "part of the model")


def test_a_device_may_take_several_outputs():
    assert call("profile m.onnx --save-inputs /dev/null --trace-out /dev/null").returncode == 0


def test_a_reproducer_leaves_the_data_set_that_it_came_from():
    g = Graph()
    onnx.save(g.model(g.op("Log", g.op("Neg", g.op("Abs", g.input([4]))))), "log.onnx")
    assert call("run log.onnx --check-nan --save-repro repro").returncode == 1
    before = contents()
    done = call(
        "run log.onnx -i x0=repro/test_data_set_0/input_0.pb --check-nan --save-repro repro"
    )
    assert contents() == before
    assert "no reproducer was written" in done.stderr


def test_a_reproducer_replaces_only_an_older_one():
    g = Graph()
    onnx.save(g.model(g.op("Log", g.op("Neg", g.op("Abs", g.input([4]))))), "log.onnx")
    command = "run log.onnx --check-nan --save-repro out"
    assert ["no reproducer" in call(command).stderr for _ in range(2)] == [False, False]
    os.replace("other.onnx", "out/model.onnx")
    before = contents()
    assert "not an older reproducer" in call(command).stderr
    assert contents() == before


def test_simplify_leaves_the_data_of_a_renamed_model():
    g = Graph()
    model = g.model(g.op("MatMul", g.input([1, 64]), g.constant(g.random([64, 64]))))
    onnx.save(model, "large.onnx", save_as_external_data=True)
    assert [call("simplify large.onnx -o small.onnx").returncode for _ in range(2)] == [0, 0]
    os.rename("small.onnx", "best.onnx")
    assert_refused("simplify large.onnx -o small.onnx", "another model may need it")


def test_from_python():
    session, before = glassine.InferenceSession("m.onnx"), contents()
    for attempt in (
        lambda: session.profile(FEEDS, trace_out="m.data"),
        lambda: session.report("soft", FEEDS),
        lambda: session.report("ref.npz", FEEDS, "ref.npz"),
        lambda: session.report("other.data", FEEDS, glassine.InferenceSession("other.onnx")),
        lambda: glassine.compile("m.onnx", "m.data"),
        lambda: glassine.simplify("m.onnx", "m.onnx"),
    ):
        with pytest.raises(glassine.Error, match="cannot write"):
            attempt()
    assert contents() == before


@pytest.mark.parametrize(("name", "kind"), [("net.h", "header"), ("net.weights", "weights file")])
def test_the_users_own_file_beside_a_library(name, kind):
    assert [call("compile m.onnx -o net.so").returncode for _ in range(2)] == [0, 0]
    Path(name).write_text("int mine;")
    assert_refused("compile m.onnx -o net.so", f"not a {kind} that Glassine generated")


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("run m.onnx -o ref.npz", ["ref.npz"]),
        ("run m.onnx -o out", ["out/t0.npy"]),
        ("compile m.onnx -o libm.so", ["libm.so", "libm.h", "libm.weights"]),
    ],
)
def test_a_replaced_file_keeps_its_mode(command, written, mode):
    assert call(command).returncode == 0
    for file in written:
        os.chmod(file, mode)
    assert call(command).returncode == 0
    assert [os.stat(file).st_mode & 0o777 for file in written] == [mode] * len(written)
