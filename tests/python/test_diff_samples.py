"""`diff` over many samples, and against ONNX Runtime on the command line."""

import json
import shlex
import subprocess

import numpy as np
import onnx
import pytest
from faults import call
from graphs import Graph
from onnx import numpy_helper

import glassine

F32 = np.float32


def network(limit):
    """Only an input above `limit` feels the Min, which is n_t1."""
    g = Graph(symbolic=True)
    x = g.op("Min", g.op("Abs", g.input([3, 8], fixed=[1])), g.constant(limit, F32))
    return g.model(g.op("Tanh", g.op("MatMul", x, g.constant(g.random([8, 4]) / 64))))


def feeds_with(spikes, count=200):
    """Samples of several lengths, of which some have one large element."""
    rng = np.random.default_rng(0)
    for number in range(count):
        x = rng.standard_normal([1 + number % 3, 8]).astype(F32)
        x[0, 5] = spikes.get(number, x[0, 5])
        yield {"x0": x}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(network(10), "model.onnx")
    onnx.save(network(100), "other.onnx")
    (tmp_path / "runs").mkdir()
    for number, feeds in enumerate(feeds_with({137: 20})):
        np.savez(f"runs/run_{number}.npz", **feeds, label=np.array([None, number]))


def command(*arguments):
    return subprocess.run(["glassine", "diff", *arguments], capture_output=True, text=True)


def test_a_fault_in_one_sample_of_200_is_named_and_reduced(files):
    arguments = ["model.onnx", "--against", "other.onnx", "--samples", "runs"]
    done = command(*arguments, "--save-repro", "repro", "--json")
    result = json.loads(done.stdout)
    first = result["first"]
    assert (done.returncode, result["samples"]) == (1, 200)
    assert (first["node"], first["sample"], first["index"]) == ("n_t1", "run_137.npz", [0, 5])
    assert first["faulty_samples"] == ["run_137.npz"]
    assert [row["verdict"] for row in result["nodes"]] == ["ok", "fault", "ok", "ok"]
    assert result["nodes"][1]["worst_sample"] == "run_137.npz"
    given = numpy_helper.to_array(onnx.load_tensor("repro/test_data_set_0/input_0.pb"))
    np.testing.assert_array_equal(given, abs(np.load("runs/run_137.npz")["x0"]))
    assert "20" in subprocess.check_output(shlex.split(first["trace"]), text=True)
    assert result["nodes"][2]["worst_sample"] == "run_137.npz"
    assert "in sample 'run_137.npz', the only one that shows it" in command(*arguments).stdout


def test_the_errors_are_over_all_samples_and_the_worst_is_named():
    spikes = {2: 12, 5: 30, 7: 11}
    result = glassine.InferenceSession(network(10)).diff(
        against=network(100), samples=feeds_with(spikes, 9)
    )
    assert (result.first.sample, result.first.faulty_samples) == ("5", ["2", "5", "7"])
    assert (result.first.expected, result.first.actual) == (30, 10)
    signal = sum(np.sum(feeds["x0"].astype(float) ** 2) for feeds in feeds_with(spikes, 9))
    assert result.nodes[1].own.sqnr_db == pytest.approx(10 * np.log10(signal / (4 + 400 + 1)))


def test_the_earliest_faulty_node_wins_over_a_greater_fault():
    def model(low, high):
        g = Graph()
        x = g.op("Max", g.input([2]), g.constant(low, F32))
        return g.model(g.op("Min", x, g.constant(high, F32)))

    samples = [{"x0": np.array(x, F32)} for x in ([0, 1], [0, 90], [-5.1, 0])]
    first = (
        glassine.InferenceSession(model(-5, 5)).diff(against=model(-99, 99), samples=samples).first
    )
    assert (first.op, first.sample) == ("Max", "2")


def test_a_wrong_rewrite_that_one_sample_shows_is_blamed(tmp_path):
    g = Graph()
    onnx.save(
        g.model(g.op("Relu", g.op("Mul", g.input([4]), g.constant(2, F32)))), tmp_path / "m.onnx"
    )
    (tmp_path / "runs").mkdir()
    for number in range(200):
        np.savez(tmp_path / f"runs/{number}.npz", x0=np.full(4, number == 61, F32))
    arguments = [tmp_path / "m.onnx", "--samples", tmp_path / "runs", "--no-cache", "--json"]
    result = json.loads(call(tmp_path, "wrong-identity", "glassine", "diff", *arguments).stdout)
    assert (result["first"]["sample"], result["rewrite"]) == ("61.npz", "identity")
    assert result["first"]["glassine_at_fault"]


@pytest.mark.parametrize("against", ["reference", "onnxruntime", "model.onnx"])
def test_healthy_samples_match(files, against):
    done = command("model.onnx", "--against", against, "--samples", "runs")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("matches ")
    assert "in 200 samples" in done.stdout.splitlines()[0]
    assert glassine.InferenceSession("model.onnx").diff(against=against, samples="runs").match


def test_what_cannot_be_sampled_is_refused_by_name(files, tmp_path):
    np.savez("saved.npz", t0=np.ones([1, 8], F32))
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        (["--samples", "missing"], "cannot read the samples in 'missing'"),
        (["--samples", "empty"], "'empty' has no .npz files"),
        (["--samples", "runs", "-i", "runs/run_0.npz"], "--samples gives all the inputs"),
        (["--samples", "runs", "--against", "saved.npz"], "has the tensors of one run"),
        (["--against", "onnxruntime", "--ort-level", "most"], "there is no level 'most'"),
        (["--ort-level", "basic"], "add --against onnxruntime"),
    ]:
        done = command("model.onnx", *arguments)
        assert (done.returncode, done.stdout) == (2, ""), arguments
        assert message in done.stderr
    np.savez("runs/run_3.npz", x0=np.ones([1, 7], F32))
    assert "in sample 'run_3.npz': input 'x0'" in command("model.onnx", "--samples", "runs").stderr

    session = glassine.InferenceSession("model.onnx")
    for samples, message in [([], "no samples"), ({"x0": 1}, "list of dicts"), ([3], "sample 0")]:
        with pytest.raises(glassine.InputError, match=message):
            session.diff(samples=samples)
    with pytest.raises(glassine.Error, match="not both"):
        session.diff({}, samples="runs")


def test_a_model_that_is_rewritten_meanwhile_is_an_error_and_no_crash(tmp_path):
    g, path = Graph(), tmp_path / "m.onnx"
    onnx.save(g.model(g.op("MatMul", g.input([1, 256]), g.constant(g.random([256, 256])))), path)

    def samples():
        yield g.feeds
        path.write_bytes(b"")
        yield g.feeds

    with pytest.raises(glassine.Error, match="was written to while it was being read"):
        glassine.InferenceSession(path).diff(samples=samples())


def test_an_exception_of_the_iterator_comes_through():
    def samples():
        yield from feeds_with({}, 2)
        raise KeyError("no more")

    with pytest.raises(KeyError, match="no more"):
        glassine.InferenceSession(network(10)).diff(samples=samples())


def test_onnxruntime_takes_and_gives_strings_and_sequences(tmp_path):
    (tmp_path / "m.onnxtxt").write_text("""<ir_version: 10, opset_import: ["": 21]>
        g (string[2] text, seq(float[2]) list)
        => (float[2] sum, seq(float[2]) longer, string[2] t) {
            number = Cast<to = 1>(text)
            zero = Constant<value_int = 0>()
            head = SequenceAt(list, zero)
            sum = Add(number, head)
            longer = SequenceInsert(list, sum)
            t = StringConcat(text, text)
        }""")
    inputs = ["-i", 'text=["1.5", "2"]', "-i", "list=[[1, 2], [3, 4]]"]
    done = command(tmp_path / "m.onnxtxt", *inputs, "--against", "onnxruntime", "--json")
    assert done.returncode == 0, done.stderr
    assert [one["total"]["max_error"] for one in json.loads(done.stdout)["outputs"]] == [0, 0, 0]


def test_onnxruntime_leaves_out_what_it_cannot_return():
    g = Graph()
    narrow = g.op("Cast", g.input([4]), to=onnx.TensorProto.BFLOAT16)
    y = g.op("Neg", g.op("Cast", narrow, to=onnx.TensorProto.FLOAT))
    session = glassine.InferenceSession(g.model(y))
    assert session.diff(g.feeds, "onnxruntime", ort_level="disable").match


def test_a_missing_python_is_named(files, monkeypatch):
    monkeypatch.setenv("GLASSINE_PYTHON", "no-such-python")
    done = command("model.onnx", "--against", "onnxruntime")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot start 'no-such-python'" in done.stderr
