"""Integer products: exact on every target, the same for every spelling, and open to every tool."""

import os
import re

import numpy as np
import pytest
from graphs import Graph, assert_close, onnx_type
from integer_problems import INTEGER_PROBLEMS, powers_of_two, requantized, weights
from peer import any_of, microsoft, scales
from test_trace import STATEMENT

import glassine

SEEDS = range(int(os.environ.get("GLASSINE_TEST_SEEDS", "6")))
ARM = {"target": "aarch64-linux-gnu"}
# Each target, with the dot product that takes any weights there and its instruction.
TARGETS = {
    "x86-64": ({}, "s16_pairs", "pmaddwd"),
    "sandybridge": ({}, "s16_pairs", "vpmaddwd"),
    "haswell": ({}, "s16_pairs", "vpmaddwd"),
    "alderlake": ({}, "u8_quads", "{vex}\tvpdpbusd"),
    "skylake-avx512": ({}, "s16_pairs", "vpmaddwd"),
    "znver4": ({}, "u8_quads", "vpdpbusd"),
    "cortex-a72": (ARM, "s16", "smlal"),
    "neoverse-n1": (ARM, "s8_quads", "sdot"),
}


def emitted(g, outputs, stage="kernels", **options):
    return glassine.compile(g.model(*outputs), emit=stage, **options)


def run_loops_of(cpu, g, outputs, folder):
    """Another target's tiles and packing, with the portable form of what the host lacks."""
    dump = folder / "loops.mlir"
    glassine.compile(g.model(*outputs), dump, emit="loops", cpu=cpu, **TARGETS[cpu][0])
    library = glassine.compile(dump, folder / "libm.so", target="x86_64-linux-gnu", cpu="host")
    return glassine.InferenceSession(library).run(None, g.feeds)


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("problem", INTEGER_PROBLEMS)
@pytest.mark.parametrize("cpu", TARGETS)
def test_every_target_is_exact(cpu, problem, seed, tmp_path):
    g = Graph(100 * list(TARGETS).index(cpu) + seed, symbolic=seed % 2 == 1)
    outputs = problem(g)
    assert_same(run_loops_of(cpu, g, outputs, tmp_path), g.reference(*outputs))


@pytest.mark.parametrize("cpu", TARGETS)
def test_the_largest_inputs_meet_the_largest_weights(cpu, tmp_path):
    """Most weights are small, so that 16-bit sums are chosen where there are any."""
    g = Graph()
    w = g.rng.integers(-3, 4, (1024, 37)).astype(np.int8)
    w[:16, 0], w[16:32, 1], w[-2:, -1], w[100:102, 9] = -128, 127, -128, (64, 65)
    x = np.full((11, 1024), 255, np.uint8)
    ends = np.tile(np.int8([-128, 127]), (1024, 1))
    outputs = [g.op("MatMulInteger", g.feed(x), g.constant(each)) for each in (w, ends)]
    expected = [x.astype(np.int32) @ each for each in (w, ends)]
    assert_same(run_loops_of(cpu, g, outputs, tmp_path), expected)
    has_short_sums = cpu in ("sandybridge", "haswell", "skylake-avx512")
    assert ("dot short_sums" in emitted(g, outputs, cpu=cpu, **TARGETS[cpu][0])) == has_short_sums


def test_the_portable_form_saturates_as_the_instruction_does(tmp_path):
    """Otherwise it could not show a weight that was wrongly taken for safe."""
    g = Graph()
    x = g.feed(np.full((1, 4), 255, np.uint8))
    y = g.op("MatMulInteger", x, g.constant(np.full((4, 16), 127, np.int8)))
    dump = tmp_path / "m.mlir"
    glassine.compile(g.model(y), dump, emit="loops", cpu="znver4")
    dump.write_text(dump.read_text().replace("gl.dot u8_quads", "gl.dot short_sums"))
    library = glassine.compile(dump, tmp_path / "libm.so", cpu="x86-64")
    assert set(glassine.InferenceSession(library).run(None, g.feeds)[0].flat) == {2 * 32767}


@pytest.mark.parametrize("cpu", TARGETS)
def test_each_target_uses_its_own_instruction_without_spills(cpu):
    options, dot, instruction = TARGETS[cpu]
    g = Graph()
    y = g.op(
        "MatMulInteger", g.input([96, 256], np.uint8), g.constant(any_of(g, np.int8, (256, 64)))
    )
    assert f"dot {dot}," in emitted(g, [y], cpu=cpu, **options)
    blocks = emitted(g, [y], "asm", cpu=cpu, **options).split("\n.LBB")
    loop = max(blocks, key=lambda block: block.count(instruction))
    loop = loop[: loop.rindex(instruction)]
    assert loop.count(instruction) >= 8
    assert not re.search("16-byte.*Spill|32-byte.*Spill|64-byte.*Spill", loop)


# The same layer, as each quantiser writes it. Each takes x, w and the parameters of x, w and y.


def as_qdq(g, x, w, of_x, of_w, of_y):
    operands = g.op("DequantizeLinear", x, *of_x), g.op("DequantizeLinear", w, *of_w)
    return g.op("QuantizeLinear", g.op("MatMul", *operands), *of_y)


def as_transposed_gemm(g, x, w, of_x, of_w, of_y):
    rows = g.op("DequantizeLinear", g.op("Transpose", w), *of_w, axis=0)
    product = g.op("Gemm", g.op("DequantizeLinear", x, *of_x), rows, transB=1)
    return g.op("QuantizeLinear", product, *of_y)


def as_qlinear(g, x, w, of_x, of_w, of_y):
    return g.op("QLinearMatMul", x, *of_x, w, *of_w, *of_y)


def as_integer(g, x, w, of_x, of_w, of_y):
    sums = g.op("Cast", g.op("MatMulInteger", x, w, of_x[1], of_w[1]), to=onnx_type(np.float32))
    return g.op("QuantizeLinear", g.op("Mul", sums, g.op("Mul", of_x[0], of_w[0])), *of_y)


def as_qgemm(g, x, w, of_x, of_w, of_y):
    return microsoft(g, "QGemm", x, *of_x, w, *of_w, None, *of_y)[0]


@pytest.mark.parametrize("spelling", [as_qdq, as_transposed_gemm, as_qlinear, as_integer, as_qgemm])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_every_spelling_is_one_kernel_with_an_integer_product(spelling, dtype):
    g = Graph(symbolic=True)
    x, w, zero = any_of(g, dtype, (7, 48)), weights(g, np.int8, (48, 21)), any_of(g, dtype)
    w_scale = powers_of_two(g, (21,), -9)
    of_x = g.constant(np.float32(0.5)), g.constant(zero)
    of_w = g.constant(w_scale), g.constant(np.zeros(21, np.int8))
    y = spelling(g, g.feed(x, fixed=[1]), g.constant(w), of_x, of_w, of_x)
    text = emitted(g, [y])
    assert text.count("gl.launch") == 1
    assert re.search(r"gl.matmul .* zeros", text)
    steps = np.rint((x.astype(int) - zero) @ w * w_scale) + zero
    assert_same(g.run(y), [np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)])


@pytest.mark.parametrize(
    ("depth", "scale", "reason"),
    [(40_000, 1, "too long for int32"), (8, 1e25, "might overflow"), (8, [1] * 8, "varies")],
)
def test_floats_stay_where_integers_would_differ(depth, scale, reason, capsys):
    g = Graph()
    x, w = np.full((2, depth), 255, np.uint8), np.full((depth, 3), 255, np.uint8)
    w[:, 0] = 0
    scale = g.constant(scale, np.float32)
    operands = (
        g.op("DequantizeLinear", g.feed(x), scale, axis=1),
        g.op("DequantizeLinear", g.constant(w), scale, axis=0),
    )
    y = g.op("MatMul", *operands)
    assert_close(g.run(y, remarks=True)[0], g.reference(y)[0], 1e-5)
    assert reason in "".join(capsys.readouterr())


@pytest.mark.parametrize("is_known", [True, False])
def test_a_huge_scale_overflows_as_it_does_in_floats(is_known):
    g = Graph()
    scale = (g.constant if is_known else g.feed)(np.array(1e37, np.float32))
    x = g.op("DequantizeLinear", g.feed(np.full((1, 4), 200, np.uint8)), scale)
    w = g.op("DequantizeLinear", g.constant(np.ones((4, 2), np.int8)), g.constant(1e-3, np.float32))
    assert np.isinf(g.run(g.op("MatMul", x, w))[0]).all()


def test_a_scale_from_dynamic_quantisation_is_safe():
    g = Graph()
    q = g.op("DynamicQuantizeLinear", g.input([3, 8]))
    g.nodes[-1].output.extend(["scale", "zero"])
    w = g.op("DequantizeLinear", g.constant(any_of(g, np.int8, (8, 5))), g.constant(scales(g)))
    y = g.op("MatMul", g.op("DequantizeLinear", q, "scale", "zero"), w)
    assert re.search(r"gl.matmul .* zeros", emitted(g, [y]))
    assert_close(g.run(y)[0], g.reference(y)[0], 1e-5)


def residual_block(g):
    """Returns the block's output, and the dequantised tensor that the sum and a product share."""

    def convolve(x, groups=1):
        w = g.constant(weights(g, np.int8, (16, 16 // groups, 3, 3)))
        w = g.op("DequantizeLinear", w, g.constant(powers_of_two(g, (16,), -8)), axis=0)
        return requantized(g, g.op("Conv", x, w, group=groups, pads=[1] * 4), np.uint8, 0)

    x = convolve(requantized(g, g.feed(g.random([1, 16, 9, 9]) * 40), np.uint8, 0))
    y = requantized(g, g.op("Add", convolve(convolve(x, groups=16)), x), np.uint8, 0)
    y = requantized(g, g.op("MaxPool", y, kernel_shape=[3, 3], pads=[1] * 4), np.uint8, 0)
    return convolve(y), x


def test_only_bytes_are_stored_between_layers():
    g = Graph()
    y, _ = residual_block(g)
    types = re.findall(r"gl.alloc .*!gl.buffer<(\w+)>", emitted(g, [g.nodes[-2].output[0]]))
    assert set(types) == {"u8"}
    assert_same(g.run(y), g.reference(y))


def test_simplifying_keeps_the_integer_products(tmp_path):
    g = Graph()
    y, _ = residual_block(g)
    glassine.simplify(g.model(y), tmp_path / "simple.onnx")
    text = glassine.compile(tmp_path / "simple.onnx", emit="optimized")
    assert len(re.findall(r"gl.conv .* zeros", text)) == 4


def test_a_probe_gives_a_tensor_that_was_never_stored():
    g = Graph()
    y, _ = residual_block(g)
    names = [node.output[0] for node in g.nodes]
    session = glassine.InferenceSession(g.model(y), cache=False)
    assert_same(session.run(names, g.feeds), g.reference(*names))


def attention_inputs(g, biases):
    """Queries, keys and values, as ONNX Runtime's dynamic quantiser writes them."""
    x = g.op("LayerNormalization", g.input([2, 9, 32], fixed=[2]), g.constant(scales(g, 32, 1)))
    g.op("DynamicQuantizeLinear", x)
    g.nodes[-1].output.extend(["scale", "zero"])
    q, outputs = g.nodes[-1].output[0], []
    for columns, has_bias in zip((24, 8, 11), biases, strict=True):
        sums = g.op("MatMulInteger", q, g.constant(weights(g, np.int8, (32, columns))), "zero")
        factor = g.op("Mul", "scale", g.constant(scales(g, g.pick((), columns))))
        y = g.op("Mul", g.op("Cast", sums, to=onnx_type(np.float32)), factor)
        outputs.append(g.op("Add", g.constant(g.random([columns])), y) if has_bias else y)
    return outputs


@pytest.mark.parametrize("biases", [(1, 1, 1), (1, 0, 1), (0, 0, 0)])
def test_queries_keys_and_values_share_one_product(biases):
    g = Graph(symbolic=True)
    outputs = attention_inputs(g, biases)
    assert emitted(g, outputs).count("gl.matmul") == 1
    assert_same(g.run(*outputs), g.run(*outputs, disable_rewrite="merge-products"))


def test_the_producer_finds_the_range():
    g = Graph(symbolic=True)
    outputs = attention_inputs(g, (1, 1, 1))
    text = emitted(g, outputs)
    assert "gl.reduce" not in text
    assert re.search(r"gl.norm[^{]*gl.store min[^{]*gl.store max", text)
    assert_same(g.run(*outputs), g.run(*outputs, disable_rewrite="fuse-extremes"))


@pytest.mark.parametrize(
    "options", [{"threads": 1}, {"threads": 3}, {"disable_rewrite": "vectorize"}]
)
@pytest.mark.parametrize("special", [7, -7, np.inf, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("shape", [(0, 5), (1, 1), (301, 203)])
def test_extremes_found_on_the_way_are_those_of_a_reduction(shape, special, options):
    g = Graph(symbolic=True)
    x = g.rng.uniform(1, 2, shape).astype(np.float32)
    x.flat[-1:] = special
    y = g.op("Neg", g.feed(x))
    outputs = [g.op(op, g.op("Transpose", y)) for op in ("ReduceMin", "ReduceMax")]
    assert "gl.store min" in emitted(g, outputs)
    assert_same(g.run(*outputs, **options), g.reference(*outputs))


@pytest.mark.parametrize("depth", [3, 16])
@pytest.mark.parametrize("options", [{}, {"optimized": True}], ids=str)
def test_a_trace_shows_each_product_under_the_users_names(depth, options):
    g = Graph()
    x, w = any_of(g, np.uint8, (2, depth)), g.rng.integers(-9, 9, (depth, 3)).astype(np.int8)
    y = g.op("MatMulInteger", g.feed(x), g.constant(w), g.constant(np.uint8(5)))
    session = glassine.InferenceSession(g.model(y), cache=False)
    trace = session.trace("n_t0", g.feeds, at=(1, 2), **options)
    text = "\n".join(line.text for line in trace.lines)
    for k in range(depth):
        assert f"c0[{k},2]{{{w[k, 2]}}}" in text
        assert f"x0[1,{k}]{{{x[1, k]}}}" in text
    last = STATEMENT.fullmatch([line for line in trace.lines if line.kind == "store"][-1].text)
    assert last.group(1, 2, 4) == (y, "1,2", str((x[1].astype(int) - 5) @ w[:, 2]))


def test_a_profile_holds_integer_products_to_their_own_peak():
    g = Graph()
    w = g.constant(weights(g, np.int8, (256, 256)))
    y = g.op("MatMulInteger", g.input([256, 256], np.uint8), w)
    profile = glassine.InferenceSession(g.model(y), cache=False).profile(g.feeds, runs=3)
    [kernel] = profile.kernels
    least = max(2 * 256**3 / profile.machine_integer_gops, 6 * 256**2 / profile.machine_gbps) / 1e6
    assert kernel.waste_ms == pytest.approx(max(kernel.ms - least, 0))
