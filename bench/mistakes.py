"""Plants small mistakes in real exports, and shows where `diff` finds each against PyTorch's run.

    ./dev exec python -m bench.mistakes [dinov2] [resnet50]

It exits with 1 if a mistake is missed or blamed on another module, or a correct export has a fault.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import glassine
from bench.models import sources

Plant = Callable[[onnx.GraphProto, onnx.NodeProto], None]


def attributes(**values: object) -> Plant:
    def plant(_: onnx.GraphProto, node: onnx.NodeProto) -> None:
        kept = [attribute for attribute in node.attribute if attribute.name not in values]
        del node.attribute[:]
        node.attribute.extend([*kept, *(helper.make_attribute(*item) for item in values.items())])

    return plant


def weights(index: int, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Plant:
    """Gives the node a changed copy of a constant input, which other nodes may share."""

    def plant(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
        constants = {tensor.name: tensor for tensor in graph.initializer}
        constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
        old = numpy_helper.to_array(constants[node.input[index]])
        node.input[index] += ".planted"
        new = np.asarray(change(old), old.dtype)
        graph.initializer.append(numpy_helper.from_array(new, node.input[index]))

    return plant


def replaced_by(op: str, **values: object) -> Plant:
    def plant(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
        node.op_type = op
        del node.attribute[:]
        attributes(**values)(graph, node)

    return plant


def left_out(kept: int) -> Plant:
    """Removes the node, and puts one of its inputs in its place."""

    def plant(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
        for reader in graph.node:
            reader.input[:] = [node.input[kept] if n == node.output[0] else n for n in reader.input]
        graph.node.remove(node)

    return plant


def halved(x: NDArray[Any]) -> NDArray[Any]:
    return x.astype(np.float16)


def one_element_off(x: NDArray[Any]) -> NDArray[Any]:
    x = x.copy()
    x.flat[np.abs(x).argmax()] *= 1.01
    return x


@dataclass(frozen=True)
class Mistake:
    title: str
    node: str
    plant: Plant


def _block(number: int, node: str) -> str:
    return f"/model/encoder/layer.{number}/{node}"


_NORM, _GELU = "LayerNormalization", "mlp/activation_fn/Gelu"
_RESIZE = "/model/embeddings/Resize"

MISTAKES = {
    "dinov2": [
        Mistake("tanh GELU", _block(5, _GELU), attributes(approximate="tanh")),
        Mistake("tanh GELU, last block", _block(11, _GELU), attributes(approximate="tanh")),
        Mistake("epsilon 1e-5 for 1e-6", _block(9, f"norm2/{_NORM}"), attributes(epsilon=1e-5)),
        Mistake("epsilon 1e-12 for 1e-6", _block(4, f"norm1/{_NORM}"), attributes(epsilon=1e-12)),
        Mistake("epsilon 1e-5, last norm", f"/model/layernorm/{_NORM}", attributes(epsilon=1e-5)),
        Mistake(
            "attention scale 1% off", _block(6, "attention/Mul"), weights(1, lambda x: x * 1.01)
        ),
        Mistake("softmax over queries", _block(10, "attention/Softmax"), attributes(axis=-2)),
        Mistake("query bias dropped", _block(2, "attention/q_proj/Add"), left_out(1)),
        Mistake("key bias dropped", _block(7, "attention/k_proj/Add"), left_out(1)),
        Mistake("output bias zeroed", _block(8, "mlp/fc2/Add"), weights(0, np.zeros_like)),
        Mistake("layer scale left out", _block(3, "layer_scale1/Mul"), left_out(0)),
        Mistake("float16 layer scale", _block(1, "layer_scale2/Mul"), weights(1, halved)),
        Mistake("float16 weights", _block(7, "mlp/fc1/MatMul"), weights(1, halved)),
        Mistake("float16 norm weights", _block(6, f"norm1/{_NORM}"), weights(1, halved)),
        Mistake(
            "one weight 1% off", _block(4, "attention/v_proj/MatMul"), weights(1, one_element_off)
        ),
        Mistake("maximum for residual sum", _block(8, "Add"), replaced_by("Max")),
        Mistake("bilinear for bicubic", _RESIZE, attributes(mode="linear")),
        Mistake("cubic coefficient -0.5", _RESIZE, attributes(cubic_coeff_a=-0.5)),
        Mistake(
            "corners aligned", _RESIZE, attributes(coordinate_transformation_mode="align_corners")
        ),
    ],
    "resnet50": [
        Mistake(
            "padding at the end only", "/layer2/layer2.0/conv2/Conv", attributes(pads=[0, 0, 1, 1])
        ),
        Mistake("pool padded at the end only", "/maxpool/MaxPool", attributes(pads=[0, 0, 1, 1])),
        Mistake(
            "ReLU leaks 0.1%", "/layer3/layer3.2/act1/Relu", replaced_by("LeakyRelu", alpha=1e-3)
        ),
        Mistake("float16 weights", "/layer3/layer3.4/conv2/Conv", weights(1, halved)),
        Mistake(
            "float16 shortcut weights",
            "/layer4/layer4.0/downsample/downsample.0/Conv",
            weights(1, halved),
        ),
        Mistake(
            "folded bias 1% off", "/layer1/layer1.1/conv3/Conv", weights(2, lambda x: x * 1.01)
        ),
        Mistake(
            "kernel transposed",
            "/layer4/layer4.1/conv2/Conv",
            weights(1, lambda x: x.swapaxes(2, 3)),
        ),
        Mistake(
            "max for mean pooling",
            "/global_pool/pool/GlobalAveragePool",
            replaced_by("GlobalMaxPool"),
        ),
        Mistake("classifier bias dropped", "/fc/Gemm", attributes(beta=0.0)),
    ],
}


def module_of(node: str) -> str:
    """TorchScript repeats the name of a list of modules before each element's."""
    parts = node.split("/")[1:-1]
    pairs = zip(parts, [*parts[1:], ""], strict=True)
    return ".".join(part for part, inner in pairs if not inner.startswith(f"{part}."))


def what_is_named(result: glassine.Diff, node: str) -> str | None:
    """The node itself, or exactly its module."""
    first, module = result.first, module_of(node)
    if not first or first.glassine_at_fault:
        return None
    if first.node == node:
        return "node"
    if first.missing_modules == [module]:
        return "missing module"
    return "module" if first.module == module else None


def try_all(name: str) -> bool:
    path = sources.folder() / "captured" / f"{name}.onnx"
    sources.obtain(sources.Export("captured.py", name), path)

    def diff(model: onnx.ModelProto) -> glassine.Diff:
        session = glassine.InferenceSession(model, cache=False, threads=1)
        return session.diff(against=path.with_suffix(".capture.npz"))

    result = diff(onnx.load(path))
    passes = result.match and not any(output.far for output in result.outputs)
    print(f"| {name} | none | | {'no finding' if passes else 'A FINDING'} |", flush=True)
    for mistake in MISTAKES[name]:
        model = onnx.load(path)
        mistake.plant(model.graph, next(n for n in model.graph.node if n.name == mistake.node))
        result = diff(model)
        named = what_is_named(result, mistake.node)
        level = result.outputs[0].total.sqnr_db if result.outputs[0].total else np.nan
        verdict = named or (f"WRONG: {result.first.node}" if result.first else "MISSED")
        print(f"| {name} | {mistake.title} | {level:.0f} | {verdict} |", flush=True)
        passes &= named is not None
    return passes


if __name__ == "__main__":
    print("| Model | Mistake | Output SQNR, dB | `diff` names |\n|---|---|--:|---|")
    outcomes = [try_all(name) for name in sys.argv[1:] or MISTAKES]
    sys.exit(not all(outcomes))
