"""`glassine quantize`. Which format is fastest depends on the machine, so no test asserts it."""

import itertools
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime.quantization
import pytest
from graphs import Graph
from real_models import needs

import glassine
from bench import models
from bench.engines import ENGINES, Settings, import_engine
from bench.quantization import tasks
from glassine._quantize import assembly, calibration, masks, ranges, rounding, selection
from glassine._quantize.fitting import Fitter
from glassine._quantize.float_model import FloatModel, groups_of
from glassine._quantize.formats import Format
from glassine._quantize.samples import Sample

WIDTH = 128


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def typed(g, *outputs):
    """The model with its outputs' types, as other engines need them."""
    return onnx.shape_inference.infer_shapes(g.model(*outputs))


def weights(g, *shape):
    return g.constant(
        g.random(shape) / np.sqrt(np.prod(shape[1:]) if len(shape) > 2 else shape[0]), "f"
    )


def samples_for(g, count=16, seed=1):
    rng = np.random.default_rng(seed)

    def like(x):
        return (
            rng.permutation(x) if x.dtype.kind == "i" else np.float32(rng.normal(0.5, 1, x.shape))
        )

    return [{name: like(x) for name, x in g.feeds.items()} for _ in range(count)]


def sqnr(run, model, samples):
    original = glassine.InferenceSession(model)
    pairs = [([np.copy(y) for y in run(x)], original.run(None, x)) for x in samples]
    shares = [
        sum(np.sum((a[i] - b[i]) ** 2) for a, b in pairs) / sum(np.sum(b[i] ** 2) for _, b in pairs)
        for i in range(len(pairs[0][1]))
    ]
    return -10 * np.log10(max(*shares, 1e-30))


def sqnr_of_file(path, model, samples):
    session = glassine.InferenceSession(path)
    return sqnr(lambda x: session.run(None, x), model, samples)


def network(planted=False, opset=21):
    """Three layers. If `planted`, the second subtracts two huge and nearly equal channels."""
    g = Graph(opset=opset)
    x = g.op("Relu", g.op("MatMul", g.input([32, WIDTH]), weights(g, WIDTH, WIDTH)))
    second = g.random((WIDTH, WIDTH)) / np.sqrt(WIDTH)
    if planted:
        outliers = np.zeros(WIDTH, np.float32)
        outliers[:2], second[1] = 3000, -second[0]
        level = g.op("ReduceMean", x, g.integers([1]))
        x = g.op("Add", x, g.op("Mul", level, g.constant(outliers)))
    g.second = f"n_t{len(g.nodes)}"
    x = g.op("Relu", g.op("MatMul", x, g.constant(second, "f")))
    x = g.op("Gemm", x, weights(g, WIDTH, WIDTH), g.constant(g.random([WIDTH])), transB=1)
    return g, typed(g, x)


def matmuls(g):
    x = g.input([2, 9, 72])
    return [g.op("MatMul", x, weights(g, 72, n)) for n in (40, 33)]


def gemm(g):
    return [
        g.op(
            "Gemm",
            g.input([9, 64]),
            weights(g, 24, 64),
            g.constant(g.random([1, 24])),
            transB=1,
            alpha=0.5,
            beta=2.0,
        )
    ]


def convolutions(g):
    x = g.op(
        "Conv",
        g.input([1, 8, 9, 9]),
        weights(g, 16, 8, 3, 3),
        g.constant(g.random([16])),
        pads=[1] * 4,
    )
    x = g.op("Conv", x, weights(g, 16, 1, 3, 3), group=16, strides=[2, 2])
    return [g.op("Conv", x, weights(g, 12, 8, 1, 1), group=2)]


def convolution_1d(g):
    return [g.op("Conv", g.input([2, 8, 20]), weights(g, 16, 8, 5), dilations=[2])]


def tied_table(g):
    table = weights(g, 50, 64)
    rows = g.op("Gather", table, g.feed(np.arange(12).reshape(12, 1) * 4))
    return [rows, g.op("MatMul", g.op("Tanh", rows), g.op("Transpose", table))]


def odd_table(g):
    return [g.op("Gather", weights(g, 50, 100), g.feed(np.arange(12) * 4))]


def outlier_channels(g):
    sizes = np.where(np.arange(64) % 16 == 0, 200, 1).astype(np.float32)
    x = g.op("Mul", g.input([16, 64]), g.constant(sizes))
    return [g.op("MatMul", x, g.constant(g.random((64, 32)) / sizes[:, None]))]


FORMS = [form for form in Format if form is not Format.FLOAT]
CASES = [
    *itertools.product([matmuls, gemm], FORMS),
    *itertools.product([convolutions, convolution_1d], FORMS[:3]),
    *itertools.product([tied_table, odd_table], FORMS[2:]),
    *itertools.product([outlier_channels], FORMS[:2]),
]


def in_one_format(model, samples, form, folder, **options):
    floats = FloatModel(onnx.ModelProto.FromString(model.SerializeToString()), folder, folder)
    readers = [Sample("", lambda x=x: x) for x in samples]
    fitter = Fitter(floats, glassine.InferenceSession(model), readers, floats.layers, 127)
    fits = {form: fitter.fit(form, floats.layers, **options)}
    groups = groups_of(floats.layers)
    return floats, fits, groups, assembly.quantized_model(floats, fits, dict.fromkeys(groups, form))


@pytest.mark.parametrize(("build", "form"), CASES, ids=lambda x: getattr(x, "__name__", str(x)))
def test_each_format_runs_in_every_engine(build, form, tmp_path):
    g = Graph()
    model, unseen = typed(g, *build(g)), samples_for(g, 4, seed=2)
    floats, fits, groups, proto = in_one_format(model, samples_for(g), form, tmp_path)
    Path("m.onnx").write_bytes(proto.SerializeToString())
    onnx.checker.check_model("m.onnx", full_check=True)
    assert {layer.name for layer in floats.layers} <= {node.name for node in proto.graph.node}
    assert not {layer.weight.source for layer in floats.layers} & {
        x.name for x in proto.graph.initializer
    }
    least = 18 if form is Format.WEIGHTS4 else 30
    assert least < sqnr_of_file("m.onnx", model, unseen) < 70

    # Without VNNI, the peers' sums of full bytes saturate.
    narrow = Fitter(
        floats,
        glassine.InferenceSession(model),
        [Sample("", lambda x=x: x) for x in samples_for(g)],
        floats.layers,
        63,
    )
    (tmp_path / "peers").mkdir()
    floats.scratch = tmp_path / "peers"
    safe = assembly.quantized_model(
        floats, {form: narrow.fit(form, floats.layers)}, dict.fromkeys(groups, form)
    )
    Path("peers/m.onnx").write_bytes(safe.SerializeToString())
    for engine in ("onnxruntime", "openvino"):
        run = ENGINES[engine](import_engine(engine), Settings(Path("peers/m.onnx"), 1))
        assert sqnr(run, model, unseen) > least - 3, engine

    # The model that tries the formats gives the same numbers, and float ones when it is told to.
    trial, switch = assembly.switchable_model(floats, fits, {group: [form] for group in groups})
    Path("trial.onnx").write_bytes(trial.SerializeToString())
    session = glassine.InferenceSession("trial.onnx")
    for place, reference in ((1, "m.onnx"), (0, model)):
        switches = {switch: np.full(len(groups), place)}
        assert sqnr(lambda x, s=switches: session.run(None, x | s), reference, unseen) > 55


def test_tied_weights_are_stored_once(tmp_path):
    g = Graph()
    *_, proto = in_one_format(typed(g, *tied_table(g)), samples_for(g), Format.WEIGHTS4, tmp_path)
    assert [list(x.dims) for x in proto.graph.initializer if len(x.dims) > 1] == [
        [50, 2, 16],
        [50, 2],
    ]


@pytest.mark.parametrize("form", [Format.STATIC, Format.DYNAMIC])
def test_the_bias_is_corrected(form, tmp_path):
    """With a large mean, most of the weights' error is a shift."""
    g = Graph()
    model = typed(g, g.op("MatMul", g.input([64, 256]), weights(g, 256, 32)))
    samples = [{"x0": x["x0"] / 10 + 5} for x in samples_for(g)]
    *_, proto = in_one_format(model, samples, form, tmp_path)
    Path("m.onnx").write_bytes(proto.SerializeToString())
    [ours], [theirs] = (
        glassine.InferenceSession(x).run(None, samples[0]) for x in ("m.onnx", model)
    )
    assert np.abs((ours - theirs).mean(0)).max() < 0.7 * (ours - theirs).std()


@pytest.mark.parametrize("mask", [-np.inf, np.inf, np.nan, np.finfo("f").min, -1e9, -1e4])
def test_masks_set_no_range(mask):
    values = np.float32([[1, -2, mask, 3], [mask, 0, 1, 1]])
    np.testing.assert_array_equal(masks.without_masks(values), [[1, -2, 0, 3], [0, 0, 1, 1]])


def test_a_lone_large_value_is_no_mask():
    assert masks.without_masks(np.float32([1, -3e4])).min() == -3e4


def test_a_rare_value_is_clipped_unless_it_matters():
    values = np.random.default_rng(0).standard_normal((2_000_000, 2, 1), np.float32)
    values[0, 0] = 100
    for importance, bounds in (([1e-3, 1], (3, 30)), ([1, 1e-3], (55, 62))):
        histogram = calibration.Histogram(-6, 100, np.ones(2, "f"), np.float32(importance))
        histogram.add(values)
        assert bounds[0] < ranges.clipped_range(histogram)[1] < bounds[1]


def test_the_scale_search_and_then_gptq_lower_the_error():
    rng = np.random.default_rng(0)
    rows, mixing = (
        rng.standard_normal((48, 150), np.float32),
        rng.standard_normal((30, 150), np.float32),
    )
    seen, unseen = rng.standard_normal((2, 2000, 30), np.float32) @ mixing + rng.standard_normal(
        (2, 2000, 150), np.float32
    )
    plain = rounding.block_scales(rows, 4, None)
    searched = rounding.block_scales(rows, 4, np.mean(seen**2, axis=0))
    errors = [
        np.mean((unseen @ (codes * scales.repeat(32, 1)[:, :150] - rows).T) ** 2)
        for codes, scales in [
            (rounding.round_blocks(rows, plain, 4), plain),
            (rounding.round_blocks(rows, searched, 4), searched),
            (rounding.Gptq(seen.T @ seen).round(rows, searched, 4), searched),
        ]
    ]
    assert errors[1] < 0.95 * errors[0] and errors[2] < 0.6 * errors[1]


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_fits_its_budget_and_leaves_no_step_that_would(seed):
    rng = np.random.default_rng(seed)
    options = {
        (group,): [selection.Option(form, rng.random(), rng.random(2) ** 4) for form in FORMS[:3]]
        for group in range(12)
    }
    budget = rng.uniform(0.05, 2)
    choice = selection.choose(options, budget)
    total = sum(
        x.noise for group, form in choice.items() for x in options[group] if x.format is form
    )
    assert np.max(total) <= budget
    for group in options.keys() - choice.keys():
        assert all((total + x.noise).max() > budget for x in options[group])


@pytest.mark.parametrize("excess", [-4, 0, 5])
def test_the_search_follows_the_measurement_and_not_the_forecast(excess):
    options = {
        (n,): [selection.Option(Format.STATIC, 1, np.array([1e-4 * (n + 1)]))] for n in range(40)
    }

    def measure(choice):
        return -10 * np.log10(sum(1e-4 * (n + 1) for [n] in choice)) - excess

    assert 20 <= measure(selection.search(options, 20, measure)) < 21.5


@pytest.mark.parametrize(
    ("weights", "target"), [(None, 30), ("int8", 30), ("int4", 20), ("int8", 42)]
)
def test_the_target_is_met_on_unseen_samples(weights, target):
    g, model = network()
    steps = []
    result = glassine.quantize(
        model,
        "q.onnx",
        iter(samples_for(g, 40)),
        min_sqnr=target,
        weights=weights,
        progress=steps.append,
    )
    measured = sqnr_of_file("q.onnx", model, samples_for(g, 20, seed=2))
    assert measured >= target and min(result.sqnr, 300) == pytest.approx(measured, abs=1)
    assert (result.calibration_samples, result.held_out_samples) == (30, 10)
    assert (result.bytes_before, result.bytes_after) == (
        model.ByteSize(),
        Path("q.onnx").stat().st_size,
    )
    assert [layer.node for layer in result.layers] == ["n_t0", "n_t2", "n_t4"]
    assert weights is None or result.bytes_after < 0.8 * result.bytes_before
    assert "calibrating on 30 samples" in steps


def test_a_planted_outlier_stays_in_float_and_the_reason_says_why():
    g, model = network(planted=True)
    result = glassine.quantize(model, "q.onnx", samples_for(g), weights="int8", min_sqnr=30)
    [kept] = [layer for layer in result.layers if layer.format == "float"]
    assert kept.node == g.second and kept.sqnr < 30
    assert "too sensitive" in kept.reason and "outliers" in kept.reason


def test_what_cannot_be_quantised_is_listed():
    g = Graph()
    x = g.op("Conv", g.input([1, 16, 8, 8]), weights(g, 16, 16, 3, 3))
    x = g.op("ConvTranspose", x, weights(g, 16, 4, 2, 2))
    model = typed(g, g.op("MatMul", x, weights(g, 7, 64)))
    for node in model.graph.node:
        node.name = ""
    result = glassine.quantize(model, "q.onnx", samples_for(g), weights="int8", keep="op:MatMul")
    assert [(x.node, x.format == "float") for x in result.layers] == [
        ("Conv_0", False),
        ("ConvTranspose_1", True),
        ("MatMul_2", True),
    ]
    assert "not quantised" in result.layers[1].reason and "kept" in result.layers[2].reason


def test_an_old_model_with_external_data_keeps_its_ports_and_metadata():
    g, model = network(opset=9)
    model.ir_version = 3
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(x.name, 1, x.dims) for x in model.graph.initializer
    )
    onnx.helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    result = glassine.quantize(
        "m.onnx", "q.onnx", samples_for(g), weights="int8", reduce_range=True
    )
    assert (
        result.external_data == Path("q.onnx.data")
        and sqnr_of_file("q.onnx", "m.onnx", samples_for(g, 4)) > 20
    )
    Path("m.data").unlink()
    session = onnxruntime.InferenceSession("q.onnx")
    assert [port.name for port in (*session.get_inputs(), *session.get_outputs())] == ["x0", "t4"]
    assert session.get_modelmeta().custom_metadata_map["labels"] == "a,b"


def command(*words, status=0):
    done = subprocess.run(["glassine", *words], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture
def files():
    g, model = network()
    onnx.save(model, "m.onnx")
    Path("samples").mkdir()
    for number, feeds in enumerate(samples_for(g)):
        np.savez(f"samples/run_{number}.npz", **feeds, label=number)
    return "quantize", "m.onnx", "--samples", "samples", "--weights", "int8"


def test_the_command_prints_progress_and_then_a_table(files):
    done = command(*files, "-o", "q.onnx", "--keep", "n_t2")
    assert "scoring" in done.stderr and "held-out samples" in done.stdout
    assert done.stdout.splitlines()[2].split()[:2] == ["n_t2", "float"]
    document = json.loads(command(*files, "-o", "q.onnx", "--json").stdout)
    assert document["sqnr"] > 20 and document["speedup"] > 0
    assert document["bytes_after"] < document["bytes_before"] / 3
    assert {"node", "format", "reason"} <= document["layers"][0].keys()


def test_an_impossible_target_fails_and_writes_nothing(files):
    Path("q.onnx").write_text("older")
    done = command(*files, "-o", "q.onnx", "--min-sqnr", "90", status=1)
    assert "the target of 90 dB cannot be met" in done.stderr and done.stdout == ""
    assert Path("q.onnx").read_text() == "older"


@pytest.mark.parametrize(
    "output", ["m.onnx", "link.onnx", "samples/run_3.npz", "samples", "absent/q.onnx"]
)
def test_no_input_is_overwritten(files, output):
    Path("link.onnx").symlink_to("m.onnx")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert "cannot write" in command(*files, "-o", output, status=2).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_bad_samples_get_clear_errors(files):
    def refusal(*more):
        return command(*files, "-o", "q.onnx", *more, status=2).stderr

    assert "the model has no node 'absent'" in refusal("--keep", "node:absent")
    np.savez("samples/run_3.npz", x0=np.zeros((32, 5), np.float32))
    assert (
        "sample 'samples/run_3.npz' does not fit the model: input 'x0' is float32[32, 5]"
        in refusal()
    )
    Path("samples/run_3.npz").write_text("junk")
    assert "run_3.npz" in refusal()
    assert "did you mean 'samples'" in refusal("--samples", ".")
    for number in range(3, 16):
        Path(f"samples/run_{number}.npz").unlink()
    assert "too few samples: there are 3" in refusal()
    assert not Path("q.onnx").exists()


def test_models_that_cannot_be_measured_are_refused():
    g = Graph()
    product = g.op("MatMul", g.input([4, 64]), weights(g, 64, 64))
    labels, noisy = g.op("ArgMax", product), g.op("Add", product, g.op("RandomNormalLike", product))
    with pytest.raises(glassine.ModelError, match="no float output"):
        glassine.quantize(g.model(labels), "q.onnx", samples_for(g))
    with pytest.raises(glassine.AccuracyError, match="the model is random"):
        glassine.quantize(g.model(noisy), "q.onnx", samples_for(g))
    g = Graph()
    with pytest.raises(glassine.ModelError, match="nothing to quantise"):
        glassine.quantize(g.model(g.op("Relu", g.input([4]))), "q.onnx", samples_for(g))


def test_a_mask_in_an_output_is_no_signal():
    g = Graph()
    mask = g.constant(np.where(np.arange(64) < 4, -1e4, 0), "f")
    model = typed(g, g.op("Add", g.op("MatMul", g.input([16, 64]), weights(g, 64, 64)), mask))
    onnx.save(model, "m.onnx")
    assert (
        15
        < glassine.quantize(model, "q.onnx", samples_for(g), weights="int4", min_sqnr=10).sqnr
        < 30
    )
    worst = glassine.InferenceSession("q.onnx").diff(g.feeds, "m.onnx").ranking[0]
    assert 15 < worst.output_sqnr_db < 30


def test_weights_that_others_need_stay():
    g = Graph()
    x = g.input([16, 64])
    plain, labelling, fed, shown = (weights(g, 64, 64) for _ in range(4))
    outputs = [g.op("MatMul", x, w) for w in (plain, labelling, fed, shown)]
    outputs[1] = g.op("ArgMax", outputs[1])
    # Each product has an input of its own, so that each gets a format of its own.
    for node in g.nodes[1:4]:
        node.input[0] = g.input([16, 64])
    model = typed(g, *outputs, g.op("Neg", shown))
    model.graph.input.append(onnx.helper.make_tensor_value_info(fed, 1, [64, 64]))
    model.graph.node[0].name, model.graph.node[-1].name = "", "MatMul_0"
    samples = [x | {fed: np.eye(64, dtype="f")} for x in samples_for(g)]
    result = glassine.quantize(model, "q.onnx", samples, weights="int8")
    assert [layer.format == "float" for layer in result.layers] == [False, True, True]
    assert "no float output" in result.layers[1].reason
    assert result.bytes_after < result.bytes_before
    onnxruntime.InferenceSession("q.onnx").run(None, samples[0])


def test_diff_ranks_layers_by_their_effect_on_the_outputs():
    """The first layer has the most error of its own, but hardly reaches the output."""
    g = Graph()
    x = g.input([32, 64])
    rough = g.random((64, 64))
    rough[0] = 30
    faint = g.op(
        "Mul",
        g.op(
            "MatMul",
            g.op("Sub", x, g.op("Mul", x, g.constant(np.arange(64) == 0, "f"))),
            g.constant(rough),
        ),
        g.constant(1e-4, "f"),
    )
    model = typed(g, g.op("Add", faint, g.op("MatMul", x, weights(g, 64, 64))))
    onnx.save(model, "m.onnx")
    onnxruntime.quantization.quantize_dynamic("m.onnx", "q.onnx")
    first, second, *_ = glassine.InferenceSession("q.onnx").diff(g.feeds, "m.onnx").ranking
    assert (first.tensor, second.tensor) == ("t4", "t2")
    assert second.own.sqnr_db < first.own.sqnr_db - 10
    assert first.output_sqnr_db == pytest.approx(first.own.sqnr_db, abs=0.1)
    assert second.output_sqnr_db > first.output_sqnr_db + 20


@needs("minilm")
def test_minilm_keeps_its_accuracy_and_its_neighbours():
    samples = list(itertools.islice(tasks.texts(), 120))
    model = models.fetch("minilm")
    result = glassine.quantize(model, "q.onnx", samples[:60], min_sqnr=25, weights="int8")
    assert (
        sqnr_of_file("q.onnx", model, samples[60:]) >= 25
        and result.bytes_after < result.bytes_before / 2
    )
    sessions = glassine.InferenceSession("q.onnx"), glassine.InferenceSession(model)
    assert (
        tasks.same_neighbour(*([s.run(None, x)[0] for x in samples[60:]] for s in sessions)) > 0.85
    )
