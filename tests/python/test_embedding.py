"""A session in a service: threads, forks, pickles, Dask and other libraries' arrays."""

import copy
import ctypes
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from graphs import BFLOAT16, Graph

import glassine

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS = EXAMPLES / "digits/digits.onnx"
IMAGES = np.random.default_rng(0).random((600, 1, 8, 8), np.float32)


def probabilities(session, images=IMAGES[:3]):
    return session.run(None, {"image": images})[1]


def run_script(text, *arguments):
    subprocess.run([sys.executable, "-c", text, *arguments], check=True, timeout=300)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyArray:
    def __init__(self, array):
        self.__array__ = array.__array__


@pytest.mark.parametrize("wrap", [OnlyDLPack, OnlyArray, memoryview])
@pytest.mark.parametrize(
    "view",
    [IMAGES[:3], np.broadcast_to(IMAGES[0], (3, 1, 8, 8)), IMAGES[:6:2, :, ::-1].swapaxes(2, 3)],
)
def test_foreign_arrays(wrap, view):
    session = glassine.InferenceSession(DIGITS)
    expected = probabilities(session, view.copy())
    np.testing.assert_array_equal(probabilities(session, wrap(view)), expected)


def test_bfloat16_through_dlpack():
    values = np.array([[1.5, -2], [3, 1e30]], BFLOAT16).T

    class Foreign:
        def __dlpack__(self, **_):
            capsule = values.view(np.uint16).__dlpack__()
            address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            # DLTensor's type code, which NumPy cannot set to kDLBfloat.
            ctypes.c_uint8.from_address(address + 20).value = 4
            return capsule

    g = Graph()
    session = glassine.InferenceSession(g.model(g.op("Neg", g.feed(values))))
    np.testing.assert_array_equal(session.run(None, {"x0": Foreign()})[0], -values, strict=True)


def test_an_array_that_cannot_be_read_is_an_input_error():
    class Elsewhere:
        def __dlpack__(self, **_):
            raise BufferError("it is on another device")

    with pytest.raises(glassine.InputError, match=r"'image'.*another device"):
        probabilities(glassine.InferenceSession(DIGITS), Elsewhere())


@pytest.mark.parametrize("form", ["path", "bytes", "library"])
def test_pickle(tmp_path, monkeypatch, form):
    monkeypatch.chdir(DIGITS.parent)
    model = {"path": DIGITS.name, "bytes": DIGITS.read_bytes()}.get(form)
    session = glassine.InferenceSession(model or glassine.compile(DIGITS, tmp_path / "libd.so"))
    session.label = "kept"
    monkeypatch.chdir(tmp_path)
    for again in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session)):
        np.testing.assert_array_equal(probabilities(again), probabilities(session))
        assert again.label == "kept"


def test_pickle_keeps_the_options(capsys):
    g = Graph(symbolic=True)
    model = g.model(g.op("Add", g.input([4]), g.input([4])))
    settings, bound = onnxruntime.SessionOptions(), np.ones(4, np.float32)
    settings.intra_op_num_threads = 1
    options = {"bind": {"x1": bound}, "dims": {"d4": 4}, "disable_rewrite": iter(["fma"])}
    session = glassine.InferenceSession(model, settings, time_passes=True, **options)
    bound[:] = 7
    capsys.readouterr()
    again = pickle.loads(pickle.dumps(session))
    assert capsys.readouterr().out == ""
    assert [(port.name, port.shape) for port in again.get_inputs()] == [("x0", [4])]
    assert again.run(None, {"x0": [1, 2, 3, 4]})[0].tolist() == [2, 3, 4, 5]


def test_pickle_of_a_model_that_has_changed(tmp_path):
    path = shutil.copy(DIGITS, tmp_path)
    pickled = pickle.dumps(glassine.InferenceSession(path))
    g = Graph()
    Path(path).unlink()
    Path(path).write_bytes(g.model(g.op("Neg", g.input([1]))).SerializeToString())
    with pytest.raises(glassine.ModelError, match="has changed since the session was pickled"):
        pickle.loads(pickled)


def test_dask_example(tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    command = [sys.executable, EXAMPLES / "batch_inference.py", DIGITS, tmp_path / "images.npy"]
    printed = subprocess.check_output(command, text=True, timeout=300)
    [expected] = glassine.InferenceSession(DIGITS).run(["digit"], {"image": IMAGES})
    assert len(set(expected)) > 1
    assert printed.split() == list(map(str, expected))


def test_fork_while_other_threads_run_and_compile():
    script = """
import os, signal, sys, threading, numpy as np, glassine
session = glassine.InferenceSession(sys.argv[1], threads=2)
feeds = {"image": np.random.default_rng(0).random((64, 1, 8, 8), np.float32)}
expected, done = session.run(None, feeds)[1], threading.Event()

def is_right(session):
    return np.array_equal(session.run(None, feeds)[1], expected)

def repeat(work):
    while not done.is_set():
        work()

def compile_anew():
    return glassine.InferenceSession(sys.argv[1], cache=False)

jobs = [lambda: is_right(session), lambda: session.probe("op:Conv", feeds), compile_anew]
threads = [threading.Thread(target=repeat, args=[job]) for job in jobs]
for thread in threads:
    thread.start()
statuses = []
for _ in range(12):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        session.probe("op:Conv", feeds)
        os._exit(not (is_right(session) and is_right(compile_anew())))
    statuses.append(os.waitpid(child, 0)[1])
done.set()
for thread in threads:
    thread.join()
assert statuses == [0] * 12, statuses
"""
    run_script(script, DIGITS)


def test_threads_with_changing_shapes_and_then_idleness():
    """`python -m bench.service` does the same at length, and measures memory."""
    script = """
import sys, time, numpy as np, glassine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
images = np.random.default_rng(0).random((40, 1, 8, 8), np.float32)
alone, shared = (glassine.InferenceSession(sys.argv[1], threads=n) for n in (1, 2))
expected = [alone.run(None, {"image": images[:n]})[1] for n in range(41)]

def is_right(turn):
    n = turn * 7 % 41
    return np.array_equal(shared.run(None, {"image": images[:n]})[1], expected[n])

with ThreadPoolExecutor(8) as pool:
    assert all(pool.map(is_right, range(2000)))

def workers():
    tasks = Path("/proc/self/task").iterdir()
    ours = [task for task in tasks if (task / "comm").read_text().strip() == "glassine"]
    return [(task / "schedstat").read_text() for task in ours]

# The workers stop being scheduled at all.
for _ in range(100):
    before = workers()
    time.sleep(0.2)
    if before and before == workers():
        break
else:
    sys.exit("the workers never sleep")
"""
    run_script(script, DIGITS)
