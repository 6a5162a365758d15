"""What the machine can do, and how much a model asks of it."""

import math
from dataclasses import dataclass
from pathlib import Path

import onnx

import glassine
from bench import Feeds, models
from bench.measure import bytes_of

# Other work on the machine only ever lowers a rate.
ATTEMPTS = 3
PRODUCTS = ("MatMul", "MatMulInteger", "Gemm", "Conv")


@dataclass(frozen=True)
class Limits:
    """Float32 multiply-adds in registers, as two operations each, and reading from main memory."""

    threads: int
    gflops: float
    gbps: float


@dataclass(frozen=True)
class Demand:
    """Of the matrix products and convolutions in the file, whatever an engine makes of them."""

    operations: int
    weights_bytes: int


def measure(threads: int) -> Limits:
    session = glassine.InferenceSession(models.fetch("mlp"), threads=threads)
    profiles = [session.profile(models.feeds("mlp"), runs=1) for _ in range(ATTEMPTS)]
    return Limits(
        threads,
        max(profile.machine_gflops for profile in profiles),
        max(profile.machine_gbps for profile in profiles),
    )


def demand(model: Path, feeds: Feeds) -> Demand:
    graph = onnx.load(model, load_external_data=False).graph
    nodes = [node for node in graph.node if node.op_type in PRODUCTS]
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    stored = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "DequantizeLinear"}
    weights = {stored.get(name, name) for node in nodes for name in node.input[:2]} & shapes.keys()
    shapes |= {name: array.shape for name, array in feeds.items()}
    wanted = {name for node in nodes for name in (node.input[1], *node.output)} - shapes.keys()
    if wanted:
        glassine.InferenceSession(model).probe(
            sorted(wanted), feeds, each=lambda name, array: shapes.__setitem__(name, array.shape)
        )

    def terms(node: onnx.NodeProto) -> int:
        """The length of each output's sum."""
        right = shapes[node.input[1]]
        if node.op_type == "Conv":
            return math.prod(right[1:])
        is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
        return right[-1 if is_transposed or len(right) == 1 else -2]

    return Demand(
        sum(2 * math.prod(shapes[node.output[0]]) * terms(node) for node in nodes),
        bytes_of(tensor for tensor in graph.initializer if tensor.name in weights),
    )
