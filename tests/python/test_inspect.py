"""`inspect` and `profile`. Nothing here depends on how long anything takes."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from real_models import each

import glassine
from bench import models

DIGITS = Path(__file__).parents[2] / "examples" / "digits"


def branching_graph(seed):
    """Tensors of many sizes, each read by any later node."""
    g = Graph(seed, symbolic=seed % 2 == 1)
    values = [(g.input([5, 8], fixed=[1]), 8)]
    for _ in range(40):
        (a, n), (b, m), k = g.pick(*values), g.pick(*values), g.pick(1, 8, 33, 100)
        kind = g.pick("product", "product", "softmax", "join")
        if kind == "join" and n + m < 300:
            values.append((g.op("Concat", a, b, axis=1), n + m))
        elif kind == "softmax":
            values.append((g.op("Softmax", a), n))
        else:
            values.append((g.op("MatMul", a, g.constant(g.random([n, k]))), k))
    return g.model(*(g.op("ReduceSum", name) for name, _ in values[::3]))


def check_arena(summary):
    memory = summary.memory
    for a, b in itertools.combinations(memory.buffers, 2):
        if a.first <= b.last and b.first <= a.last:
            assert a.offset + a.bytes <= b.offset or b.offset + b.bytes <= a.offset
    live = [
        sum(buffer.bytes for buffer in memory.buffers if buffer.first <= kernel <= buffer.last)
        for kernel in range(len(summary.kernels))
    ]
    assert memory.lower_bound_bytes == max(live)
    assert memory.lower_bound_bytes == sum(b.bytes for b in memory.buffers if b.at_peak)
    assert memory.arena_bytes >= max(buffer.offset + buffer.bytes for buffer in memory.buffers)


@pytest.mark.parametrize("seed", range(20))
def test_no_two_live_buffers_overlap(seed):
    check_arena(glassine.inspect(branching_graph(seed)))


@each(*models.MODELS)
def test_a_real_models_arena_is_near_its_bound(name):
    summary = glassine.inspect(models.fetch(name))
    check_arena(summary)
    assert summary.memory.arena_bytes <= 1.1 * summary.memory.lower_bound_bytes
    assert summary.memory.arena_bytes < 10e6


def test_counts_and_formulas():
    summary = glassine.InferenceSession(DIGITS / "digits.onnx").inspect(ir=True)
    assert summary.inputs[0].shape == ["batch", 1, 8, 8]
    assert summary.op_counts["BatchNormalization"] == summary.optimized_op_counts["Conv"] == 2
    assert "BatchNormalization" not in summary.optimized_op_counts
    assert summary.assumed_dims == {"batch": 1}
    assert summary.flops_formula == f"{summary.flops}*batch"
    assert "gl.launch" in summary.ir
    fixed = glassine.inspect(DIGITS / "digits.onnx", dims={"batch": 3})
    assert (fixed.flops, fixed.flops_formula) == (3 * summary.flops, None)


def test_a_model_that_cannot_be_compiled_shows_what_it_can():
    g = Graph()
    summary = glassine.inspect(g.model(g.op("NoSuchOp", g.op("Relu", g.input([2])))))
    assert summary.op_counts == {"NoSuchOp": 1, "Relu": 1}
    assert "NoSuchOp, in node 'n_t1'" in summary.unsupported
    assert "float32[2]" in str(summary)


def test_a_profile_has_every_kernel_and_rolls_them_up(tmp_path):
    session = glassine.InferenceSession(DIGITS / "digits.onnx", threads=1, cache=False)
    feeds, path = {"image": np.load(DIGITS / "seven.npy")}, tmp_path / "runs.json"
    profile = session.profile(feeds, runs=3, by="module", depth=1, trace_out=path)
    planned = session.inspect().kernels
    assert [(k.name, k.nodes) for k in profile.kernels] == [(k.name, k.nodes) for k in planned]
    for kernel, expected in zip(profile.kernels, planned, strict=True):
        assert kernel.gflops * kernel.ms * 1e6 == pytest.approx(expected.flops)
    assert {"block1", "block2", "fc"} <= {group.name for group in profile.groups}
    assert sum(g.ms for g in profile.groups) == pytest.approx(sum(k.ms for k in profile.kernels))
    assert profile.compile_ms > 0
    assert len(json.loads(path.read_text())["traceEvents"]) == 3 * (len(planned) + 1)


def test_a_profile_names_causes():
    g = Graph()
    # Only a kernel that wastes time gets a cause. One of four elements does so on any machine.
    tiny = g.feed(np.full([2, 2], 1e-41, np.float32))
    outputs = g.op("Abs", tiny), g.op("Transpose", g.input([32, 32])), g.op("Tan", g.input([32]))
    profile = glassine.InferenceSession(g.model(*outputs)).profile(g.feeds, runs=1, by="op")
    causes = {group.name: " ".join(group.causes) for group in profile.groups}
    assert "'x0' is denormal" in causes["Abs"]
    assert "copy" in causes["Transpose"]
    assert "C library" in causes["Tan"]
    plain = glassine.InferenceSession(g.model(outputs[2]), opt_level=0).profile(g.feeds, runs=1)
    assert plain.kernels[-1].causes == ["scalar loops"]


def test_a_profile_gives_shapes_and_a_cause_for_all_waste():
    g = Graph(symbolic=True)
    x = g.input([1, 3, 40, 50], fixed=[1])
    for shape, groups in ([12, 3, 3, 3], 1), ([12, 1, 5, 5], 12), ([64, 12, 1, 1], 1):
        x = g.op("Conv", x, g.constant(g.random(shape)), group=groups)
    profile = glassine.InferenceSession(g.model(g.op("Softmax", x))).profile(g.feeds, runs=3)
    assert profile.kernels[0].shapes == [[1, 3, 40, 50], [12, 3, 3, 3], [1, 12, 38, 48]]
    assert "1x3x40x50, 12x3x3x3 -> 1x12x38x48" in str(profile)
    wasteful = [kernel for kernel in profile.kernels if kernel.waste_ms >= kernel.ms / 3]
    assert wasteful
    assert all(kernel.causes and kernel.shapes for kernel in wasteful)


def test_a_kernel_has_the_number_of_its_step():
    """A copy comes before the first convolution, and a routine's step between the two."""
    g = Graph()
    x = g.op("Conv", g.input([1, 32, 16, 16]), g.constant(g.random([32, 32, 1, 1])))
    y = g.op("Conv", g.op("RandomNormalLike", x), g.constant(g.random([32, 32, 1, 1])))
    names = [kernel.name for kernel in glassine.inspect(g.model(x, y)).kernels]
    numbered = {step: name for step, name in enumerate(names) if name.startswith("k")}
    assert len(names) > len(numbered) > 2
    assert all(name.startswith(f"k{step}_") for step, name in numbered.items())
