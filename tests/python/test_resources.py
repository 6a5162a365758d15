"""What a session takes from its process, and gives back: threads, memory and signal handlers."""

import subprocess
import sys

import pytest

PRELUDE = """
import ctypes, os, signal, threading, time
from pathlib import Path
import numpy as np, onnx.parser, glassine

def session_of(graph, **options):
    header = '<ir_version: 8, opset_import: ["" : 17]> g '
    return glassine.InferenceSession(onnx.parser.parse_model(header + graph), **options)

def workers():
    names = (task / "comm" for task in Path("/proc/self/task").iterdir())
    return sum(name.read_text().startswith("glassine") for name in names)

def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

def eventually(holds):
    for _ in range(600):
        try:
            if holds():
                return
        except (FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            pass
        time.sleep(0.1)
    raise AssertionError(f"{workers()} workers, {resident()} MiB")

# Its arena has 256 bytes for each row of `x`.
WIDE = "(float[n, 1] x, float[1, 64] w) => (float[1, 64] y) <int64[1] axes = {0}>"
WIDE += "{ a = MatMul(x, w)  y = ReduceSum(a, axes) }"

def feeds(rows):
    return {"x": np.ones((rows, 1), np.float32), "w": np.ones((1, 64), np.float32)}
"""


def run_script(text):
    subprocess.run([sys.executable, "-c", PRELUDE + text], check=True, timeout=300)


def test_sessions_share_their_threads():
    run_script("""
sessions = [session_of(WIDE, threads=3) for _ in range(5)]
for session in sessions:
    session.run(None, feeds(10_000))
eventually(lambda: workers() == 2)
del session, sessions
eventually(lambda: workers() == 0)
""")


def test_a_burst_leaves_nothing_behind():
    run_script("""
session, given = session_of(WIDE, threads=2), feeds(50_000)
[expected] = session.run(None, given)
before, start, results = resident(), threading.Barrier(32), []

def call():
    start.wait()
    results.append(session.run(None, given)[0])

callers = [threading.Thread(target=call) for _ in range(32)]
for caller in callers:
    caller.start()
for caller in callers:
    caller.join()
assert len(results) == 32 and all(np.array_equal(y, expected) for y in results)
eventually(lambda: workers() <= 1 and resident() < before + 10)
""")


@pytest.mark.parametrize(
    "then", ["eventually(is_small)", "session.run(None, feeds(1)); assert is_small()"]
)
def test_one_large_batch_leaves_nothing_behind(then):
    run_script(f"""
session = session_of(WIDE)
session.run(None, feeds(1))
before = resident()
is_small = lambda: resident() < before + 30
peak = lambda: int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
session.run(None, feeds(1_000_000))
assert peak() > before + 200
{then}
assert session.run(None, feeds(3))[0][0, 0] == 3
""")


def test_a_large_output_is_not_kept():
    run_script("""
session = session_of("(float[n] x) => (float[n] y) { y = Neg(x) }")
x = np.ones(50_000_000, np.float32)
before = resident()
[y] = session.run(None, {"x": x})
assert resident() > before + 150
del y
eventually(lambda: resident() < before + 30)
""")


def test_signal_handlers_are_never_touched():
    run_script("""
def handlers():
    actions = [ctypes.create_string_buffer(256) for _ in range(1, 32)]
    for number, action in enumerate(actions, 1):
        ctypes.CDLL(None).sigaction(number, None, action)
    return [action.raw[:8] for action in actions]

before, seen, done = handlers(), [], threading.Event()

def watch():
    while not done.is_set():
        seen.append(handlers() == before)

watcher = threading.Thread(target=watch)
watcher.start()
for _ in range(3):
    session_of(WIDE, cache=False).run(None, feeds(1))
done.set()
watcher.join()
assert all(seen) and handlers() == before
""")
