"""The compile cache: what it reuses, what it must not, and how it recovers."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from cpus import BASELINE
from onnx import numpy_helper

import glassine

X = np.ones(2000, np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / f"user-{os.geteuid()}"


def save(path, weight, **how):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[n] x) => (float[2000] y) { y = Mul(x, w) }""")
    model.graph.initializer.append(numpy_helper.from_array(weight * X, "w"))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, **how)
    return path


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model.onnx", 2)


def result(model, **options):
    return glassine.InferenceSession(model, **options).run(None, {"x": X})[0][0]


def state(cache):
    """Changes whenever a file is written, since each write is of a new file."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in cache.iterdir()}


def test_a_hit_writes_nothing_whoever_compiled(cache, model, tmp_path):
    subprocess.run(["glassine", "run", model], check=True, capture_output=True)
    before = state(cache)
    assert result(model) == result(model.rename(tmp_path / "moved.onnx"), threads=1) == 2
    assert state(cache) == before
    assert cache.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("option", [{"opt_level": 0}, {"cpu": BASELINE}, {"dims": {"n": 2000}}])
def test_options_are_in_the_key(cache, model, option):
    assert result(model) == result(model, **option) == 2
    assert len(list(cache.glob("*.so"))) == 2


def test_contents_count_and_not_times(model):
    assert result(model) == 2
    times = model.stat()
    os.utime(save(model, 3), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert result(model) == 3


def test_external_data_is_in_the_key(tmp_path):
    first, second = (
        save(tmp_path / f"{weight}/model.onnx", weight, save_as_external_data=True, location="data")
        for weight in (2, 3)
    )
    assert first.read_bytes() == second.read_bytes()
    assert (result(first), result(second)) == (2, 3)
    first.with_name("data").write_bytes((4 * X).tobytes())
    assert result(first) == 4
    first.with_name("data").unlink()
    with pytest.raises(glassine.ModelError, match="data"):
        result(first)


@pytest.mark.parametrize("pattern", ["*.so", "*.weights", "*.record"])
@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[: len(old) // 2], lambda old: old[:-9] + b"\x7f" * 9],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_entry_is_rebuilt(cache, model, pattern, damage):
    result(model)
    files = {path: path.read_bytes() for path in cache.glob(pattern)}
    assert files
    for path, contents in files.items():
        path.write_bytes(damage(contents))
    assert (glassine.InferenceSession(model).run(None, {"x": X})[0] == 2).all()
    assert {path: path.read_bytes() for path in files} == files


def test_an_unwritable_cache_is_a_warning(model, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(model / "below-a-file"))
    with pytest.warns(glassine.GlassineWarning, match="not cached") as caught:
        assert result(model) == 2
    assert len(caught) == 1


def test_a_cache_that_others_can_write_is_not_used(cache, model):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    with pytest.warns(glassine.GlassineWarning, match="other users"):
        assert result(model) == 2
    assert not state(cache)


def test_no_cache_leaves_nothing(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert result(model, cache=False) == 2
    assert list(tmp_path.iterdir()) == [model]


def test_the_default_folder(model, tmp_path, monkeypatch):
    monkeypatch.delenv("GLASSINE_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    result(model)
    assert list(tmp_path.glob("xdg/glassine/*/*.so"))


def test_processes_racing_on_an_empty_cache(cache, model):
    script = "import glassine, sys; glassine.InferenceSession(sys.argv[1])"
    racers = [subprocess.Popen([sys.executable, "-Werror", "-c", script, model]) for _ in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert sorted(path.suffix for path in cache.iterdir()) == [".record"] * 2 + [".so", ".weights"]
    assert result(model) == 2


def test_variants_share_their_weights(cache, model):
    session = glassine.InferenceSession(model)
    assert session.run(None, {"x": X[:1]})[0].shape == (2000,)
    assert (len(list(cache.glob("*.so"))), len(list(cache.glob("*.weights")))) == (2, 1)


def test_the_least_recently_used_goes_first(cache, tmp_path, monkeypatch):
    first, second, third = (save(tmp_path / f"{weight}.onnx", weight) for weight in (2, 3, 4))
    result(first)
    entry = sum(path.stat().st_size for path in cache.iterdir())
    monkeypatch.setenv("GLASSINE_CACHE_SIZE", str(entry * 5 // 2))
    kept = state(cache)
    assert (result(second), result(first), result(third)) == (3, 2, 4)
    assert sum(path.stat().st_size for path in cache.iterdir()) <= entry * 5 // 2
    assert len(list(cache.glob("*.so"))) == 2
    assert kept.items() <= state(cache).items()
    assert result(second) == 3


def test_the_newest_model_stays_even_if_it_is_larger_than_the_cache(cache, tmp_path, monkeypatch):
    first, second = (save(tmp_path / f"{weight}.onnx", weight) for weight in (2, 3))
    monkeypatch.setenv("GLASSINE_CACHE_SIZE", "8K")
    assert result(first) == 2
    before = state(cache)
    assert result(first) == 2
    assert state(cache) == before
    assert result(second) == 3
    assert len(list(cache.glob("*.so"))) == 1


@pytest.mark.filterwarnings("error")
def test_a_deleted_cache_is_made_again(cache, model):
    session = glassine.InferenceSession(model)
    shutil.rmtree(cache.parent)
    assert session.run(None, {"x": X[:1]})[0][0] == 2
    assert len(list(cache.glob("*.so"))) == 1
    assert cache.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("command", ["run", "diff", "trace --node op:Mul --limit 1"])
def test_the_cache_is_the_only_folder_that_must_be_writable(model, monkeypatch, command):
    monkeypatch.setenv("TMPDIR", str(model / "below-a-file"))
    subprocess.run(["glassine", *command.split(), model, "--dim", "n=2000"], check=True)


def test_a_cache_of_size_zero_keeps_nothing(cache, model, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_SIZE", "0")
    assert result(model) == 2
    assert not state(cache)


def test_a_cap_that_is_no_size_is_a_warning(model, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_SIZE", "plenty")
    with pytest.warns(glassine.GlassineWarning, match="GLASSINE_CACHE_SIZE, 'plenty'"):
        assert result(model) == 2


def test_racers_that_are_killed_leave_it_correct(cache, model):
    command = ["glassine", "run", model, "--dim", "n=2000", "--fill", "x=ones"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    while not list(cache.glob(".glassine-*/")) and racers[0].poll() is None:
        time.sleep(0.001)
    for racer in racers[::2]:
        racer.kill()
        time.sleep(0.02)
    printed = [racer.communicate()[0] for racer in racers]
    assert [racer.returncode for racer in racers[1::2]] == [0] * 4
    assert all("[2.0 2.0 2.0 ..." in text for text in printed[1::2])
    assert result(model, dims={"n": 2000}) == 2

    # What they left goes with a later compilation, once it is clear that nobody is writing it.
    (cache / ".glassine-left").mkdir()
    for path in cache.glob(".glassine-*"):
        os.utime(path, (0, 0))
    (cache / ".glassine-in-use").mkdir()
    assert result(model) == 2
    assert [path.name for path in cache.glob(".glassine-*")] == [".glassine-in-use"]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def save_large(path, value):
    """Has 40 MB of external data, and gives `value` for an index."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (int64[1] i) => (float[1] y) { y = Gather(w, i) }""")
    weights = np.arange(10**7, dtype=np.float32)
    weights[7] = value
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, path, save_as_external_data=True, location="data")
    return path


def test_large_files_are_hashed_again_only_when_written_to(cache, tmp_path):
    def looked_up():
        return glassine.InferenceSession(model).run(None, {"i": np.int64([7])})[0][0]

    def overwrite(path, offset, value):
        before = path.stat()
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(np.float32(value).tobytes())
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    model = save_large(tmp_path / "large.onnx", 5)
    # Only the first write to a mapped page changes the file's times.
    mapped = np.memmap(tmp_path / "data", np.float32)
    mapped[7] = 5
    # A file that has only just been written is not trusted.
    time.sleep(3.1)
    assert looked_up() == 5
    for _ in range(2):
        before = bytes_read()
        assert looked_up() == 5
        assert bytes_read() - before < 10**6
    [weights] = cache.glob("*.weights")
    overwrite(weights, 4096 + 7 * 4, -1)
    assert looked_up() == 5
    mapped[7] = 6
    assert looked_up() == 6
