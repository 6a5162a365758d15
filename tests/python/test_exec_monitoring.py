"""What `glassine exec` records, profiles, checks and compares."""

import math
import stat
from pathlib import Path

import numpy as np
import onnx
import ort_models
import pytest
from exec_programs import run, script, summary_of, under_exec

from glassine._differences import difference

pytestmark = pytest.mark.usefixtures("among_ort_models")

COUNTING = """
    session = ort.InferenceSession("affine.onnx")
    for count in range(100):
        session.run(None, {"x": np.full((1000, 2), count, np.float32)})
"""


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_recording_goes_straight_into_the_other_commands():
    under_exec(COUNTING, "--record", "new/runs")
    folder = Path("new/runs/affine")
    assert {path.name for path in folder.iterdir()} == {
        "model.onnx",
        *(f"run_{n}.npz" for n in range(32)),
    }
    assert np.load(folder / "run_5.npz")["x"][0, 0] == 5
    for command in (["run"], ["diff"], ["profile", "--runs", "1"], ["report", "-o", "page.html"]):
        run("glassine", *command, folder / "model.onnx", "-i", folder / "run_0.npz")
    for path in (folder.parent, *folder.parent.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_a_recording_never_overwrites():
    under_exec(COUNTING, "--record", "runs", "--record-runs", "2")
    Path("runs/affine_2").symlink_to("nowhere")
    before = contents("runs")
    under_exec(COUNTING, "--record", "runs", "--record-runs", "1")
    after = contents("runs")
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {
        Path("runs/affine_3", x) for x in ("model.onnx", "run_0.npz")
    }
    refused = run("glassine", "exec", "--record", "log.onnx", "echo", "started", status=2)
    assert "cannot record in 'log.onnx'" in refused.stderr and refused.stdout == ""


def test_a_recording_is_bounded():
    process = under_exec(COUNTING, "--record", "runs", "--record-limit", "30K")
    sizes = [path.stat().st_size for path in Path("runs/affine").glob("*.npz")]
    assert len(sizes) == 3 and sum(sizes) <= 30 * 1024
    assert process.stderr.count("--record-limit") == 1


def test_a_recording_that_cannot_be_written_does_not_stop_the_program():
    body = COUNTING.replace(
        "    for", "    __import__('shutil').rmtree('runs'); open('runs', 'w')\n    for"
    )
    process = under_exec(body, "--record", "runs")
    assert process.stderr.count("ends here") == 1 and "affine: 100 runs" in process.stderr
    assert "Recorded    0 runs" in process.stderr


def test_a_late_failure_and_a_crash_are_recorded():
    body = """
        import os
        session = ort.InferenceSession("gather.onnx")
        for index in [0] * 50 + [9]:
            try:
                session.run(None, {"x": np.int64([index])})
            except Exception:
                os.kill(os.getpid(), 9)
    """
    process = under_exec(body, "--record", "runs", "--record-runs", "2", status=-9)
    assert "runs/gather/run_2.npz" in process.stderr
    assert "gather: 50 runs, and 1 that failed" in process.stderr
    again = run(
        "glassine", "run", "runs/gather/model.onnx", "-i", "runs/gather/run_2.npz", status=2
    )
    assert "'lookup'" in again.stderr


def test_models_of_every_form_are_recorded():
    model = ort_models.model("gather")
    model.graph.initializer[0].CopyFrom(
        onnx.numpy_helper.from_array(np.float32([4, 5, 6]), "table")
    )
    Path("other/weights").mkdir(parents=True)
    onnx.save(
        model,
        "other/gather.onnx",
        save_as_external_data=True,
        location="weights/all",
        size_threshold=0,
    )
    model = ort_models.model("strings")
    model.graph.name = "../$(up) \x1b"
    onnx.save(model, "odd.onnx")
    body = """
        ort.InferenceSession("gather.onnx").run(None, {"x": np.int64([0])})
        ort.InferenceSession("other/gather.onnx").run(None, {"x": np.int64([1])})
        ort.InferenceSession(open("odd.onnx", "rb").read()).run(None, {"x": np.array(["é", ""])})
        ort.InferenceSession("sequences.onnx").run(None, {"x": [X[0], X[1, :1]]})
    """
    names = [model["name"] for model in summary_of(body, "--record", "runs")]
    assert names == ["gather", "gather_2", "__up___", "sequences"]
    Path("other/weights/all").unlink()
    for name, expected in zip(names, ["[1.", "[5.", "éé", "[1.0 2.0 3.0]"], strict=True):
        command = "glassine", "run", f"runs/{name}/model.onnx", "-i", f"runs/{name}/run_0.npz"
        assert expected in run(*command).stdout


def test_a_profile_has_each_models_runs_and_kernels():
    body = COUNTING + '    ort.InferenceSession("log.onnx").run(None, {"x": X[0]})'
    affine, log = summary_of(body, "--profile")
    assert (affine["runs"], log["runs"]) == (100, 1)
    assert 0 < sum(kernel["ms"] for kernel in affine["kernels"]) <= affine["ms"]
    assert [kernel["nodes"] for kernel in log["kernels"]] == ["logarithm"]
    text = under_exec(body, "--profile").stderr
    assert "affine: 100 runs" in text and "Slowest kernels" in text and "logarithm" in text


def test_a_nan_is_reported_once_and_changes_no_result():
    body = """
        session = ort.InferenceSession("log.onnx")
        for x in (1, 1, -1, -2):
            print(session.run(None, {"x": np.float32([x])})[0])
    """
    process = under_exec(body, "--check-nan", "--record", "runs", "--record-runs", "1", status=1)
    assert process.stdout == run(*script(body)).stdout
    assert process.stderr.count("'logarithm'") == 1 and "findings in 2 runs" in process.stderr
    assert np.load("runs/log/run_1.npz")["x"] == -1
    assert "nothing found" in under_exec(COUNTING, "--check-nan").stderr


def test_a_comparison_has_the_difference_and_both_times():
    header = '<ir_version: 10, opset_import: ["": 21]>'
    graph = (
        "g (float[n] x) => (float[n] same, float[n] y) { same = Neg(x) y = RandomUniformLike(x) }"
    )
    onnx.save(onnx.parser.parse_model(header + graph), "random.onnx")
    body = COUNTING + '    ort.InferenceSession("random.onnx").run(None, {"x": np.ones(999, "f")})'
    affine, random = (model["comparison"] for model in summary_of(body, "--compare"))
    assert (affine["runs"], affine["difference"], affine["output"]) == (100, 0, None)
    assert affine["ms"] > 0 and affine["onnxruntime_ms"] > 0
    assert random["output"] == "y" and 0.5 < random["difference"] < 1
    text = under_exec(body, "--compare").stderr
    assert "ms in ONNX Runtime, for 100 runs" in text and "Difference  none" in text


@pytest.mark.parametrize(
    ("actual", "expected", "result"),
    [
        (np.float32([1, np.nan, np.inf]), np.float32([-2, np.nan, np.inf]), (3, 2)),
        (np.float32([np.nan]), np.float32([1]), (math.inf, 1)),
        (np.float32([1]), np.float32([[1]]), (math.inf, 0)),
        (np.float32(1), np.float32(1.5), (0.5, 1.5)),
        (np.uint8([0]), np.uint8([255]), (255, 255)),
        (np.int64([2**62]), np.int64([2**62 + 1]), (1, 2**62)),
        (np.array(["a"], object), np.array(["b"], object), (math.inf, 0)),
        ([{1: 0.5}], [{1: 0.75}], (0.25, 0.75)),
        ([{1: 0.5}], [{2: 0.5}], (math.inf, 0)),
        ([], [], (0, 0)),
        (None, None, (0, 0)),
    ],
)
def test_differences_of_every_kind_of_output(actual, expected, result):
    assert difference(actual, expected) == result
