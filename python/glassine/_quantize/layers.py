"""The nodes that have weights, all seen as grouped products."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

#: Of float32, which the types of NumPy's operators do not keep track of.
Floats = NDArray[Any]


class Activation(NamedTuple):
    """A layer's input, and the axis of the channels that its weights multiply."""

    name: str
    axis: int


@dataclass(frozen=True)
class Constant:
    """A tensor that is known without a run. `source` names the stored one that it is a view of."""

    source: str
    dtype: int
    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Layer:
    """A MatMul, Gemm or Conv with constant weights, or a Gather from a table."""

    node: NodeProto
    #: The node's place in the graph.
    position: int
    weight: Constant
    constant_bias: Constant | None = None

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def is_conv(self) -> bool:
        return self.node.op_type == "Conv"

    @property
    def is_table(self) -> bool:
        return self.node.op_type == "Gather"

    @property
    def activation(self) -> Activation:
        return Activation(self.node.input[0], 1 if self.is_conv else -1)

    @property
    def size(self) -> int:
        return math.prod(self.weight.shape)

    @property
    def depth(self) -> int:
        """The number of terms in each sum, or the length of a table's rows."""
        rows_are_outputs = self.node.op_type != "MatMul" and (
            self.node.op_type != "Gemm" or attribute(self.node, "transB", 0)
        )
        return self.size // self.weight.shape[0] if rows_are_outputs else self.weight.shape[0]

    def rows(self) -> Floats:
        """The weights as [groups, outputs of a group, channels of a group, taps]."""
        weight = self.weight.read()
        if self.is_conv:
            groups = attribute(self.node, "group", 1)
            return weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
        if not self.is_table and not attribute(self.node, "transB", 0):
            weight = weight.T
        if (alpha := attribute(self.node, "alpha", 1.0)) != 1:
            weight = weight * np.float32(alpha)
        return np.ascontiguousarray(weight)[None, :, :, None]

    def bias(self) -> Floats | None:
        if self.constant_bias is None:
            return None
        bias: Floats = self.constant_bias.read() * np.float32(attribute(self.node, "beta", 1.0))
        return bias


def attribute(node: NodeProto, name: str, default: Any) -> Any:  # noqa: ANN401
    found = (helper.get_attribute_value(item) for item in node.attribute if item.name == name)
    return next(found, default)


def layer_of(node: NodeProto, position: int, constants: dict[str, Constant]) -> Layer | str | None:
    """The layer, or else why it cannot be quantised. None for a node that has no weights."""
    if node.op_type == "Gather":
        table = constants.get(node.input[0])
        is_table = table and table.dtype == TensorProto.FLOAT and len(table.shape) == 2
        if (
            not table
            or not is_table
            or node.input[1] in constants
            or attribute(node, "axis", 0) % 2
        ):
            return None
        return Layer(node, position, table) if all(table.shape) else None
    if node.op_type not in ("MatMul", "Gemm", "Conv", "ConvTranspose", "LSTM", "GRU", "RNN"):
        return None
    weight = constants.get(node.input[1])
    if node.input[0] in constants:
        return None if weight else "its weights are its first operand"
    if not weight or not all(weight.shape):
        return None
    if node.op_type not in ("MatMul", "Gemm", "Conv"):
        return f"{node.op_type} is not quantised"
    if weight.dtype != TensorProto.FLOAT:
        return "its weights are not float32"
    if node.op_type != "Conv" and len(weight.shape) != 2:
        return "its weights are not a matrix"
    if attribute(node, "transA", 0):
        return "it transposes its input"
    bias = node.input[2] if len(node.input) > 2 else ""
    if bias and bias not in constants:
        return "its bias is not a constant"
    return Layer(node, position, weight, constants.get(bias))
