"""float16 and bfloat16 models get the kernels that float32 ones do, and round as written."""

import re

import numpy as np
import pytest
from graphs import BFLOAT16, Graph, assert_close, onnx_type
from test_integer_products import assert_same, emitted, run_loops_of


def spelled_out_norm(g, x, dtype, by_reciprocal):
    def mean(terms):
        return g.op("ReduceMean", terms, g.integers([-1]))

    centred = g.op("Sub", x, mean(x))
    variance = mean(g.op("Pow", centred, g.constant(2, dtype)))
    spread = g.op("Sqrt", g.op("Add", variance, g.constant(1e-3, dtype)))
    if by_reciprocal:
        return g.op("Mul", centred, g.op("Reciprocal", spread))
    return g.op("Div", centred, spread)


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=str)
@pytest.mark.parametrize("options", [{}, {"disable_rewrite": "vectorize"}, {"backend": "interp"}])
@pytest.mark.parametrize("by_reciprocal", [False, True])
def test_a_16_bit_norm_is_one_kernel_that_still_rounds_each_step(dtype, options, by_reciprocal):
    """Sums of these few small integers are exact in any order. Squares of 300 overflow float16."""
    g = Graph(opset=22)
    x = g.rng.integers(-4, 5, (5, 19)) * np.array([[1], [2], [4], [8], [128]])
    y = spelled_out_norm(g, g.feed(x.astype(dtype)), dtype, by_reciprocal)
    assert emitted(g, [y]).count("gl.launch") == 1
    assert_same(g.run(y, **options), g.reference(y))


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=str)
@pytest.mark.parametrize("is_softmax_wide", [False, True])
@pytest.mark.parametrize("queries", [3, 37])
def test_16_bit_attention_is_one_kernel(dtype, is_softmax_wide, queries):
    g = Graph(opset=22)
    scores = g.op("MatMul", g.input([2, queries, 12], dtype), g.input([2, 12, 21], dtype))
    shares = g.op("Cast", scores, to=onnx_type(np.float32 if is_softmax_wide else dtype))
    shares = g.op("Cast", g.op("Softmax", shares), to=onnx_type(dtype))
    y = g.op("MatMul", shares, g.input([2, 21, 19], dtype))
    assert emitted(g, [y]).count("gl.launch") == 1
    assert_close(g.run(y)[0], g.reference(y)[0], 4e-3 if dtype is np.float16 else 3e-2)


def test_16_bit_weights_of_a_float32_product_are_packed_as_they_are():
    g = Graph()
    w = g.op("Cast", g.constant(g.random([300, 200], np.float16)), to=onnx_type(np.float32))
    y = g.op("Gemm", g.input([5, 200]), w, transB=1)
    assert re.search(r"#gl.panels.*buffer<f16>", emitted(g, [y]))
    assert_close(g.run(y)[0], g.reference(y)[0], 2e-5)


@pytest.mark.parametrize("depth", [64, 37])
def test_bfloat16_uses_its_dot_product(depth, tmp_path):
    g = Graph(opset=22)
    y = g.op("MatMul", g.input([13, depth], BFLOAT16), g.constant(g.random([depth, 70], BFLOAT16)))
    assert "vdpbf16ps" in emitted(g, [y], "asm", cpu="znver4")
    assert_close(run_loops_of("znver4", g, [y], tmp_path)[0], g.reference(y)[0], 1e-2)
