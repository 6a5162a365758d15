"""Sparse tensors, old opsets, the names of inlined nodes, and the ops that are left out."""

import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close
from onnx import helper, numpy_helper

import glassine


def run(model, feeds):
    return glassine.InferenceSession(model, cache=False).run(None, feeds)


def sparse(name, values, indices, shape):
    parts = numpy_helper.from_array(values, name), numpy_helper.from_array(np.int64(indices))
    return helper.make_sparse_tensor(*parts, shape)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    g = Graph()
    words = sparse("words", np.array(["a", "bc"], object), indices, [2, 3])
    model = g.model(g.op("Add", g.input([2, 3]), "w"), g.op("Constant", sparse_value=words))
    model.graph.sparse_initializer.append(sparse("w", np.float32([2, 3]), indices, [2, 3]))
    y, texts = run(model, g.feeds)
    assert_close(y, g.feeds["x0"] + np.float32([[0, 2, 0], [0, 0, 3]]), 0)
    assert texts.tolist() == [["", "a", ""], ["", "", "bc"]]


@pytest.mark.parametrize(
    ("indices", "shape", "message"),
    [
        ([[0, 3]], [2, 3], "its index 3 is out of range"),
        ([-1], [2, 3], "its index -1 is out of range"),
        ([0, 1], [2, 3], r"its indices are int64\[2\], but must be int64\[1\]"),
        ([0], [1 << 20, 1 << 20], "over 1024 MiB when dense"),
    ],
)
def test_bad_sparse_tensors(indices, shape, message):
    g = Graph()
    model = g.model(g.op("Neg", "w"))
    model.graph.sparse_initializer.append(sparse("w", np.float32([2]), indices, shape))
    with pytest.raises(glassine.ModelError, match=f"sparse tensor 'w': .*{message}"):
        run(model, {})


def test_an_old_model_keeps_its_weights_and_names(tmp_path):
    g = Graph(symbolic=True, opset=4)
    x, bias, slope, w = g.random([2, 3, 3, 3]), g.random([3]), g.random([3]), g.random([27, 5])
    y = g.op("Add", g.feed(x), g.constant(bias), broadcast=1, axis=1, consumed_inputs=[0, 0])
    y = g.op("Reshape", g.op("PRelu", y, g.constant(slope)), shape=[0, 27])
    y = g.op("Gemm", y, g.constant(w), g.constant(np.float32([1] * 5)), broadcast=1)
    y = g.op("Cast", g.op("Relu", y, consumed_inputs=[0]), to="DOUBLE")
    g.nodes[4].ClearField("name")
    onnx.save(g.model(y), tmp_path / "old.onnx")

    x = x + bias[:, None, None]
    x = np.where(x < 0, x * slope[:, None, None], x).reshape(2, 27)
    assert_close(run(tmp_path / "old.onnx", g.feeds)[0], np.maximum(x @ w + 1, 0).astype("d"), 1e-5)
    nodes = {n for k in glassine.inspect(tmp_path / "old.onnx").kernels for n in k.nodes}
    assert {"n_t0", "n_t1", "n_t3", "Relu_4", "n_t5"} <= nodes


def test_an_old_op_that_cannot_be_converted_is_named():
    g = Graph(opset=1)
    with pytest.raises(glassine.ModelError, match=r"converted from opset 1 to 7: .*Pad"):
        g.run(g.op("Pad", g.input([2]), paddings=[1, 1]))


def test_inlined_nodes_are_named_after_their_callers():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        g (float[4] x) => (float[4] y) { t = own.Block(x)  y = own.Block(t) }
        <domain: "own", opset_import: ["" : 21, "own" : 1]>
        Block (a) => (b) { [first] t = own.Inner(a)  b = Softmax(t) }
        <domain: "own", opset_import: ["" : 21]>
        Inner (a) => (b) { [act] b = Tanh(a) }
    """)
    model.graph.node[0].name = "/encoder/Block"
    model.graph.node[1].metadata_props.add(
        key="pkg.torch.onnx.name_scopes", value="['', 'head', 'f']"
    )
    nodes = {n for kernel in glassine.inspect(model).kernels for n in kernel.nodes}
    callers, inner = ("/encoder/Block", "Block_1"), ("first/act", "Softmax_1")
    assert nodes == {f"{caller}/{name}" for caller in callers for name in inner}
    assert '"Block_1/first/act" in "head"' in glassine.compile(model, emit="graph")


@pytest.mark.parametrize(
    ("op", "domain", "message"),
    [
        ("ImageDecoder", "", "ImageDecoder, in node 'n_t0'\n.* no image codecs"),
        ("Adam", "ai.onnx.preview.training", "training.Adam, in node 'n_t0'\n.* does not train"),
    ],
)
def test_ops_that_are_left_out_say_why(op, domain, message):
    g = Graph()
    with pytest.raises(glassine.ModelError, match=message):
        g.run(g.op(op, g.input([4], np.uint8), domain=domain))
