"""DequantizePacked, against ONNX's reference on random bytes."""

import numpy as np
import pytest
from graphs import Graph, assert_close
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import glassine

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def packed(g, name, shape):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    return g.rng.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_every_format(name):
    g, shape = Graph(opset=29), [3, 7, 512]
    data = packed(g, name, shape).ravel()
    outputs = [
        g.op("DequantizePacked", x, format=name, shape=shape)
        for x in (g.feed(data), g.constant(data))
    ]
    expected = ReferenceEvaluator(g.model(*outputs)).run(None, g.feeds)
    np.testing.assert_array_equal(g.reference(*outputs), expected)
    np.testing.assert_array_equal(g.run(*outputs), expected)


@pytest.mark.parametrize("name", ["gguf:q4_0", "gguf:q8_0", "gguf:q4_k", "gguf:iq2_xs"])
def test_weights_stay_packed(name, tmp_path):
    g, shape = Graph(opset=29), [1024, 1024]
    data = packed(g, name, shape)
    data[:, :4] = np.float16([0.01, 0.02]).view(np.uint8)
    weights = g.op("DequantizePacked", g.constant(data.ravel()), format=name, shape=shape)
    y = g.op("Gemm", g.input([3, 1024]), weights, transB=1)
    glassine.compile(g.model(y), tmp_path / "m.so")
    assert (tmp_path / "m.weights").stat().st_size < 1.5 * data.size
    [actual] = glassine.InferenceSession(tmp_path / "m.so").run(None, g.feeds)
    assert_close(actual, ReferenceEvaluator(g.model(y)).run(None, g.feeds)[0], 1e-4)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("gguf:q4_0", [2, 32], "a vector of 36 bytes"),
        ("gguf:q4_0", [2, 16], "has blocks of 32"),
        ("gguf:q4_0", [-1, 32], "none is negative"),
        ("q4_0", [32], "gguf:q4_0"),
    ],
)
def test_refusals(name, shape, message):
    g = Graph(opset=29)
    y = g.op("DequantizePacked", g.feed(np.zeros(18, np.uint8)), format=name, shape=shape)
    with pytest.raises(glassine.ModelError, match=message):
        g.run(y)
