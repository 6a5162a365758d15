"""Libraries for aarch64, run under QEMU and compared with the interpreter."""

import os
import re
import subprocess

import numpy as np
import onnxruntime
import pytest
from c_programs import DIGITS, Refused, Runner, needs_qemu
from graphs import BFLOAT16, Graph, assert_close, onnx_type
from random_graphs import RandomGraph
from real_models import FLOAT32_TOLERANCE, assert_agrees, encode, load_tokenizer
from test_kernels import PROBLEMS, assert_as_interpreted

import glassine
from bench import models

pytestmark = needs_qemu

TARGET = "aarch64-linux-gnu"
SEEDS = range(int(os.environ.get("GLASSINE_TEST_SEEDS", "6")))
SEVEN = np.load(DIGITS.with_name("seven.npy"))
# Options, and QEMU's name for a CPU that can run the result.
BUILDS = (({}, None), ({"cpu": "neoverse-n1"}, "neoverse-n1"), ({"cpu": "neoverse-v1"}, "max"))


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return Runner(tmp_path_factory.mktemp("runner"), arm=True)


@pytest.fixture
def run(runner, tmp_path):
    def compile_and_run(model, inputs, emulated=None, **options):
        library = glassine.compile(model, tmp_path / "libm.so", target=TARGET, **options)
        return runner.run(library, inputs, emulated)

    return compile_and_run


@pytest.mark.parametrize("options", [{}, {"opt_level": 0}], ids=str)
def test_digits(run, options):
    images = np.concatenate([SEVEN, np.random.default_rng(0).random((6, 1, 8, 8), np.float32)])
    expected = glassine.InferenceSession(DIGITS, backend="interp").run(None, {"image": images})
    for actual, wanted in zip(run(DIGITS, [images], **options), expected, strict=True):
        assert_close(actual, wanted, 1e-5)


def test_minilm(run):
    texts = ["A cat sits on the mat, and watches the birds outside.", "It rains."]
    tokens, mask = encode(load_tokenizer("minilm"), texts)
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}
    peer = onnxruntime.InferenceSession(models.fetch("minilm"))
    [actual] = run(models.fetch("minilm"), [feeds[port.name] for port in peer.get_inputs()])
    assert_agrees(actual, peer.run(None, feeds)[0], FLOAT32_TOLERANCE)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_kernel_matches_interpreter(run, problem, seed):
    g = Graph(seed, symbolic=seed % 2 == 1)
    outputs = problem(g)
    options, emulated = BUILDS[seed // 2 % 3]
    results = run(g.model(*outputs), g.feeds.values(), emulated, **options)
    assert_as_interpreted(g, outputs, results)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(run, seed, tmp_path):
    g = RandomGraph(seed, steps=14)
    model = g.model(*g.outputs)
    try:
        results = run(model, g.feeds.values())
    except Refused as refusal:
        # A library has no variants, so a failed guard is right if the host's fails alike.
        host = glassine.InferenceSession(glassine.compile(model, tmp_path / "libhost.so"))
        cause = str(refusal).splitlines()[0].removeprefix("5: ")
        with pytest.raises(glassine.Error, match=re.escape(cause)):
            host.run(None, g.feeds)
        return
    for actual, wanted in zip(results, g.reference(*g.outputs), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-3, strict=True)


@pytest.mark.parametrize(("options", "emulated"), BUILDS, ids=str)
@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.float32], ids=str)
def test_arithmetic_and_casts_round_as_on_the_host(run, dtype, options, emulated):
    g = Graph(symbolic=True)
    edges = [np.nan, np.inf, -np.inf, 0, -0.0, 65504, 65520, 6e-8, 1e-40, 2049, 3e9, -3e9, 1e19]
    wide = g.feed(np.concatenate([edges, g.rng.standard_normal(90) * 300]))
    x, y = g.op("Cast", wide, to=onnx_type(dtype)), g.input([103], dtype)
    outputs = [x, g.op("Add", g.op("Mul", x, y), y), g.op("Div", y, x), g.op("Sqrt", x)]
    outputs += [g.op("Max", x, y), g.op("Min", x, y), g.op("Round", x), g.op("Relu", x)]
    outputs += [g.op("Cast", x, to=onnx_type(t)) for t in (np.int32, np.int64, np.uint8, bool)]
    results = run(g.model(*outputs), g.feeds.values(), emulated, **options)
    for actual, wanted in zip(results, g.reference(*outputs), strict=True):
        np.testing.assert_array_equal(actual.astype(np.float64), wanted.astype(np.float64))


def test_routines_and_libm(run):
    g = Graph(symbolic=True)
    x = g.input([3, 9, 9])
    outputs = g.op("Det", x), g.op("NonZero", g.op("Relu", x)), g.op("Atan", x)
    results = run(g.model(*outputs), g.feeds.values())
    for actual, wanted in zip(results, g.reference(*outputs), strict=True):
        assert_close(actual, wanted, 1e-5)


def test_a_failing_run_names_the_lowest_element(run):
    g = Graph()
    divisor = np.ones((300, 301), np.int32)
    divisor[[17, 17, 299], [300, 299, 5]] = 0
    y = g.op("Div", g.input(divisor.shape, np.int32), g.feed(divisor))
    with pytest.raises(Refused, match=r"^6: .*n_t0.*division by zero.*\[17, 299\]"):
        run(g.model(y), g.feeds.values())


def test_an_older_cpu_is_refused_at_load(run):
    with pytest.raises(Refused, match=r"^3: .*'neoverse-n1', and this one lacks .*fullfp16"):
        run(DIGITS, [SEVEN], "cortex-a72", cpu="neoverse-n1")


def test_the_library_needs_only_the_c_library_and_does_not_run_here(tmp_path):
    library = glassine.compile(DIGITS, tmp_path / "libm.so", target=TARGET).library
    needed = subprocess.check_output(["llvm-readelf", "--needed-libs", library], text=True)
    assert set(re.findall(r"\S+\.so\S*", needed)) <= {
        "libc.so.6",
        "libm.so.6",
        "libpthread.so.0",
        "libdl.so.2",
        "ld-linux-aarch64.so.1",
    }
    with pytest.raises(glassine.ModelError, match="it is for aarch64, and this machine is x86-64"):
        glassine.InferenceSession(library)


@pytest.mark.parametrize("stage", ["graph", "kernels", "loops"])
def test_a_dump_resumes_with_its_target(tmp_path, stage):
    options = {"target": TARGET, "cpu": "cortex-a76"}
    dump = tmp_path / "dump.mlir"
    glassine.compile(DIGITS, dump, emit=stage, **options)
    assert glassine.compile(dump, emit="asm") == glassine.compile(DIGITS, emit="asm", **options)
    with pytest.raises(glassine.Error, match="'haswell' is not one of aarch64"):
        glassine.compile(dump, emit="asm", cpu="haswell")


def test_an_early_dump_takes_another_target(tmp_path):
    glassine.compile(DIGITS, tmp_path / "dump.mlir", emit="optimized")
    assert "fmla" in glassine.compile(tmp_path / "dump.mlir", emit="asm", target="arm64")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "riscv64-linux-gnu"}, "choose from x86_64-linux-gnu, aarch64-linux-gnu"),
        ({"target": "aarch64-linux-musl"}, "there is no target"),
        ({"target": "aarch64-apple-darwin"}, "there is no target"),
        ({"target": "aarch64-linux-android"}, "there is no target"),
        ({"cpu": "cortex-a76"}, "hint: compile for it with --target aarch64-linux-gnu"),
        ({"target": TARGET, "cpu": "host"}, "'host' is not one of aarch64"),
        ({"target": TARGET, "cpu": "cortex"}, "(?s)unknown CPU 'cortex'.*neoverse-n1"),
    ],
    ids=str,
)
def test_refusals(options, message):
    with pytest.raises(glassine.Error, match=message):
        glassine.compile(DIGITS, emit="kernels", **options)


@pytest.mark.parametrize("cpu", ["generic", "cortex-a53", "cortex-a76", "neoverse-v2", "apple-m1"])
@pytest.mark.parametrize(
    ("op", "x", "w", "attributes"),
    [
        ("MatMul", [126, 768], [768, 256], {}),
        ("Conv", [1, 64, 24, 24], [64, 64, 5, 5], {}),
        ("Conv", [1, 128, 56, 56], [128, 128, 3, 3], {"strides": [2, 2], "pads": [1] * 4}),
    ],
)
def test_the_tile_stays_in_registers(op, x, w, attributes, cpu):
    g = Graph()
    y = g.op(op, g.input(x), g.constant(g.random(w)), **attributes)
    assembly = glassine.compile(
        g.model(y), emit="asm", target=TARGET, cpu=cpu, disable_rewrite="winograd"
    )
    loops = re.findall(r"^(\.LBB\w+):((?:(?!^\.LBB).)*?)\t\1$", assembly, re.M | re.S)
    tile = max((body for _, body in loops), key=lambda body: body.count("fmla"))
    assert len(set(re.findall(r"fmla\t(v\d+)\.4s", tile))) == 24
    assert not re.search(r"\bsp\b|Spill|Reload|\tst[rup]|\tmov\tv", tile)
