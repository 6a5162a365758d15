"""Small models after each of ONNX Runtime's quantisers and optimisers, against ONNX Runtime.

`python -m bench.conversions` does the same with the real models.
"""

from functools import partial

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import RTNWeightOnlyQuantConfig

import glassine
from bench.agreement import at_full_accuracy
from bench.conversions import compare, tools

pytestmark = pytest.mark.filterwarnings("ignore:::onnxruntime")

# Each is a graph, and the shapes of its weights. Between them they have every op that a quantiser
# or a fusion for the CPU replaces.
NETWORKS = {
    "image": (
        """(float[n, 3, 12, 12] x) => (float[n, 10] y, int64[n, 1] best) {
          c1 = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
          r1 = Relu(c1)
          p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
          c2 = Conv<pads = [1, 1, 1, 1], group = 16>(p1, w2)
          r2 = LeakyRelu(c2)
          c3 = Conv(r2, w3, b1)
          sum = Add(c3, p1)
          gate = Sigmoid(sum)
          gated = Mul(gate, r2)
          both = Concat<axis = 1>(gated, sum)
          c4 = Conv(both, w4)
          h4 = HardSwish(c4)
          twice = Constant<value = float[4] {1, 1, 2, 2}>()
          large = Resize(h4, , twice)
          border = Constant<value = int64[8] {0, 0, 1, 0, 0, 0, 1, 2}>()
          padded = Pad(large, border)
          p2 = AveragePool<kernel_shape = [3, 3], strides = [2, 2]>(padded)
          up = ConvTranspose(p2, w3)
          normal = InstanceNormalization(up, b1, b2)
          left, right = Split<axis = 3, num_outputs = 2>(normal)
          larger = Greater(left, right)
          chosen = Where(larger, right, left)
          peak = Relu(chosen)
          p3 = GlobalAveragePool(peak)
          flat = Flatten(p3)
          logits = Gemm<transB = 1>(flat, w5, b5)
          y = Softmax(logits)
          best = ArgMax<axis = 1>(logits)
        }""",
        {"w1": [16, 3, 3, 3], "w2": [16, 1, 3, 3], "w3": [16, 16, 1, 1], "w4": [16, 32, 1, 1]}
        | {"w5": [10, 16], "b1": [16], "b2": [16], "b5": [10]},
    ),
    "text": (
        """(int32[n, t] ids) => (float[n, t, 24] y) {
          rows = Gather(words, ids)
          normal = LayerNormalization(rows, gamma, beta)
          q = MatMul(normal, w1)
          k = Transpose<perm = [0, 2, 1]>(normal)
          scores = MatMul(q, k)
          root = Constant<value = float {8}>()
          scaled = Div(scores, root)
          weights = Softmax(scaled)
          mixed = MatMul(weights, normal)
          m2 = MatMul(mixed, w2)
          a2 = Add(m2, beta)
          active = Gelu(a2)
          sum = Add(active, rows)
          again = LayerNormalization(sum, gamma, beta)
          gate = Sigmoid(again)
          swish = Mul(again, gate)
          y = MatMul(swish, w3)
        }""",
        {"words": [20, 64], "w1": [64, 64], "w2": [64, 64], "w3": [64, 24]}
        | {"gamma": [64], "beta": [64]},
    ),
    "fused": (
        """(int32[n, t] ids) => (float[n, t, 64] y) {
          zero = Sub(ids, ids)
          one = Sign(ids)
          rows, ends = com.microsoft.EmbedLayerNormalization(
              ids, zero, words, places, places, gamma, beta, one)
          mixed = com.microsoft.Attention<num_heads = 4>(rows, w, b, ends)
          y = com.microsoft.SkipLayerNormalization(mixed, rows, gamma, beta)
        }""",
        {"words": [20, 64], "places": [9, 64], "gamma": [64], "beta": [64]}
        | {"w": [64, 192], "b": [192]},
    ),
    "recurrent": (
        """(float[t, n, 12] x) => (float[t, 2, n, 8] y) {
          y = LSTM<hidden_size = 8, direction = "bidirectional">(x, w, r, b)
        }""",
        {"w": [2, 32, 12], "r": [2, 32, 8], "b": [2, 64]},
    ),
}

TOOLS = tools.TOOLS | {
    "float16-all": tools.chain(tools.float16, tools.portable),
    "dynamic-u8": partial(tools.dynamic, weight_type=QuantType.QUInt8),
    "dynamic-channels": partial(tools.dynamic, per_channel=True),
    "dynamic-all": tools.chain(partial(tools.dynamic, per_channel=True), tools.portable),
    "qoperator-s8": partial(tools.qoperator, activation_type=QuantType.QInt8, per_channel=True),
    "qoperator-all": tools.chain(tools.qoperator, tools.portable),
    "qdq-s8-all": tools.chain(tools.qdq, tools.portable),
    "qdq-16": partial(tools.qdq, activation_type=QuantType.QInt16, weight_type=QuantType.QInt16),
    "nbits-tables": partial(tools.few_bits, op_types_to_quantize=("MatMul", "Gather")),
    "nbits-2": partial(tools.few_bits, bits=2),
    "nbits-8": partial(tools.few_bits, bits=8, is_symmetric=True),
    "nbits-qdq": partial(tools.few_bits, quant_format=QuantFormat.QDQ),
    "nbits-qdq-all": tools.chain(
        partial(tools.few_bits, quant_format=QuantFormat.QDQ), tools.portable
    ),
    "nbits-rtn": partial(tools.few_bits, algo_config=RTNWeightOnlyQuantConfig()),
    "bnb4-fp4": partial(tools.bitsandbytes, kind=0),
}

# For each network, its tools and ops that they must write, which shows that the test reaches those.
CASES = {
    "image": {
        **{tool: "FusedConv" for tool in ("extended", "all-portable", "float16-all")},
        **{tool: "QuantizeLinear" for tool in ("qdq", "qdq-16", "qdq-16-4")},
        "basic": "HardSigmoid",
        "float16": "Cast",
        "dynamic": "ConvInteger MatMulInteger",
        "dynamic-u8": "ConvInteger",
        "qoperator": "QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearLeakyRelu",
        "qoperator-s8": "QLinearConv QLinearMul QLinearSigmoid QLinearSoftmax",
        "qoperator-all": "NhwcMaxPool",
        "qdq-all": "QLinearGlobalAveragePool QLinearWhere",
        "qdq-s8-all": "QLinearConv",
    },
    "text": {
        **{tool: "MatMulNBits" for tool in ("nbits-2", "nbits-8", "nbits-rtn", "nbits-qdq-all")},
        **{tool: "QLinearMatMul" for tool in ("qoperator", "qoperator-s8", "qdq-all")},
        **{tool: "QuantizeLinear" for tool in ("qdq", "qdq-16", "qdq-16-4")},
        "all": "BiasGelu FusedMatMul QuickGelu SkipLayerNormalization",
        "fused": "BiasGelu SkipLayerNormalization",
        "float16": "Cast",
        "float16-all": "FusedMatMul",
        "dynamic": "MatMulInteger",
        "dynamic-all": "DynamicQuantizeMatMul MatMulIntegerToFloat",
        "nbits": "MatMulNBits",
        "nbits-tables": "GatherBlockQuantized",
        "nbits-qdq": "DequantizeLinear",
        "bnb4": "MatMulBnb4",
        "bnb4-fp4": "MatMulBnb4",
    },
    "fused": {
        **{tool: "QAttention" for tool in ("dynamic", "dynamic-u8", "dynamic-channels")},
        "float16": "Cast",
        "qoperator": "QEmbedLayerNormalization",
    },
    "recurrent": {
        **{tool: "DynamicQuantizeLSTM" for tool in ("dynamic", "dynamic-u8", "dynamic-channels")},
        "float16": "Cast",
    },
}


def convert(network, tool, folder):
    """The converted file, and inputs for it."""
    (text, shapes), rng = NETWORKS[network], np.random.default_rng(0)
    header = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} {network} {text}")
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    for name, shape in shapes.items():
        weights = rng.standard_normal(shape, np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, folder / "float.onnx")
    shape = {"image": (2, 3, 12, 12), "recurrent": (5, 2, 12)}.get(network)
    feeds = (
        {"x": rng.standard_normal(shape, "f")}
        if shape
        else {"ids": rng.integers(1, 20, (2, 7), "i")}
    )
    TOOLS[tool](folder / "float.onnx", folder / "converted.onnx", feeds)
    return folder / "converted.onnx", feeds


def ops_of(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize(("network", "tool"), [(n, tool) for n in CASES for tool in CASES[n]])
def test_agrees_with_onnx_runtime(network, tool, tmp_path):
    path, feeds = convert(network, tool, tmp_path)
    assert set(CASES[network][tool].split()) <= ops_of(path)
    path = at_full_accuracy(path, tmp_path)
    result = compare(path, feeds, tools.session(path).run(None, feeds))
    assert result.agrees, result


def test_a_wrong_piece_is_found(tmp_path, monkeypatch):
    path, feeds = convert("text", "qoperator", tmp_path)
    honest = glassine.InferenceSession

    def faulty(path, **options):
        model = onnx.load(path)
        next(n for n in model.graph.node if n.op_type == "QLinearMul").op_type = "QLinearAdd"
        return honest(model, **options)

    monkeypatch.setattr(glassine, "InferenceSession", faulty)
    [fault] = compare(path, feeds, tools.session(path).run(None, feeds)).faults
    assert fault.startswith("swish")


def test_one_machines_layouts_are_refused_with_the_way_to_save_the_model(tmp_path):
    path, _ = convert("image", "all", tmp_path)
    assert "ReorderOutput" in ops_of(path)
    with pytest.raises(glassine.ModelError, match=r"(?s)nchwc.*ORT_ENABLE_EXTENDED"):
        glassine.InferenceSession(path)
