"""How the time and memory of compiling grow from graphs of 5,000 nodes to graphs of 50,000.

Run it with `./dev exec python -m bench.scaling [GRAPH ...]`.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16


class Graph:
    """A graph under construction, whose inputs are all float32[batch, WIDTH]."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="graph")
        self.random = np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self.proto.node)

    def input(self) -> str:
        name = f"x{len(self.proto.input)}"
        info = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", WIDTH])
        self.proto.input.append(info)
        return name

    def weight(self, *shape: int) -> str:
        name = f"w{len(self.proto.initializer)}"
        values = self.random.uniform(-0.25, 0.25, shape).astype(np.float32)
        self.proto.initializer.append(numpy_helper.from_array(values, name))
        return name

    def node(self, op: str, *inputs: str, **attributes: int | onnx.GraphProto) -> str:
        name = f"t{len(self)}"
        self.proto.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def model(self, *outputs: str) -> onnx.ModelProto:
        self.proto.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return helper.make_model(self.proto, opset_imports=[helper.make_opsetid("", 21)])


def chain(nodes: int) -> onnx.ModelProto:
    """Elementwise ops in a row."""
    g = Graph()
    y = x = g.input()
    while len(g) < nodes:
        y = g.node("Relu", g.node("Sub", x, g.node("Mul", g.node("Abs", y), g.weight(WIDTH))))
    return g.model(y)


def mlp(nodes: int) -> onnx.ModelProto:
    g = Graph()
    y = g.input()
    while len(g) < nodes:
        y = g.node("MatMul", y, g.weight(WIDTH, WIDTH))
        y = g.node("Relu", g.node("Add", y, g.weight(WIDTH)))
    return g.model(y)


def residual(nodes: int) -> onnx.ModelProto:
    """Blocks of a norm and two layers, each added to its input."""
    g = Graph()
    x = g.input()
    while len(g) < nodes:
        y = g.node("LayerNormalization", x, g.weight(WIDTH), g.weight(WIDTH))
        y = g.node("Relu", g.node("Gemm", y, g.weight(WIDTH, WIDTH), g.weight(WIDTH)))
        x = g.node("Add", x, g.node("MatMul", y, g.weight(WIDTH, WIDTH)))
    return g.model(x)


def concat(nodes: int) -> onnx.ModelProto:
    """One input fans out to branches, which are all live until one Concat."""
    g = Graph()
    x, parts = g.input(), []
    while len(g) < nodes:
        parts.append(g.node("Relu", g.node("Add", x, g.weight(WIDTH))))
    return g.model(g.node("Concat", *parts, axis=1))


def fan_in(nodes: int) -> onnx.ModelProto:
    """The same with products, and one Sum."""
    g = Graph()
    x = g.input()
    parts = [g.node("MatMul", x, g.weight(WIDTH, WIDTH)) for _ in range(nodes)]
    return g.model(g.node("Sum", *parts))


def constants(nodes: int) -> onnx.ModelProto:
    """A chain that folds into one constant."""
    g = Graph()
    y, step = g.weight(WIDTH, WIDTH), g.weight(WIDTH)
    while len(g) < nodes:
        y = g.node("Transpose", g.node("Sin", g.node("Add", y, step)))
    return g.model(g.node("MatMul", g.input(), y))


def ports(nodes: int) -> onnx.ModelProto:
    """An input and an output for each node."""
    g = Graph()
    return g.model(*[g.node("Relu", g.input()) for _ in range(nodes)])


def shapes(nodes: int) -> onnx.ModelProto:
    """Nodes that change nothing, and shape arithmetic as exporters write it."""
    g = Graph()
    y = g.input()
    while len(g) < nodes:
        turned = g.node("Transpose", g.node("Transpose", g.node("Identity", y)))
        y = g.node("Reshape", turned, g.node("Shape", y))
    return g.model(g.node("Relu", y))


def aliases(nodes: int) -> onnx.ModelProto:
    """A chain of Identity nodes, each of which is an output."""
    g = Graph()
    outputs = [g.input()]
    while len(g) < nodes:
        outputs.append(g.node("Identity", outputs[-1]))
    return g.model(*outputs[1:])


def branches(nodes: int) -> onnx.ModelProto:
    """One If after another, each with a condition from data."""
    g = Graph()
    y, threshold = g.input(), g.weight()

    def branch(op: str) -> onnx.GraphProto:
        node = helper.make_node(op, [y], [f"b{len(g)}"])
        return helper.make_graph([node], op, [], [onnx.ValueInfoProto(name=node.output[0])])

    for _ in range(nodes // 5):
        holds = g.node("Less", g.node("ReduceMax", y, keepdims=0), threshold)
        y = g.node("If", holds, then_branch=branch("Abs"), else_branch=branch("Neg"))
    return g.model(y)


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    make.__name__: make
    for make in (chain, mlp, residual, concat, fan_in, constants, ports, shapes, aliases, branches)
}


def write(name: str, nodes: int, path: Path) -> None:
    onnx.save(GRAPHS[name](nodes), path)


def measure(name: str, nodes: int, folder: Path) -> tuple[float, float]:
    """The CPU seconds of all threads, and the peak megabytes."""
    model = folder / f"{name}.onnx"
    # In another process, since a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write, args=[name, nodes, model])
    writer.start()
    writer.join()
    command = ["glassine", "compile", str(model), "-o", str(model.with_suffix(".so"))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{name} did not compile with {nodes} nodes")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", metavar="GRAPH", help=", ".join(GRAPHS))
    parser.add_argument("--nodes", type=int, default=5000, help="of the smaller graph")
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts")
    args = parser.parse_args()
    print(f"{'graph':10}{'seconds':>16}{'ratio':>7}{'peak MB':>14}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.graphs or GRAPHS:
            (time, peak), (long, high) = (
                min(measure(name, nodes, Path(folder)) for _ in range(args.runs))
                for nodes in (args.nodes, 10 * args.nodes)
            )
            times = f"{time:8.2f}{long:8.2f}{long / time:7.1f}"
            print(f"{name:10}{times}{peak:7.0f}{high:7.0f}{high / peak:7.1f}", flush=True)


if __name__ == "__main__":
    main()
