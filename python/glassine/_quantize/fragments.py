"""The ONNX nodes that compute a layer in each format."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from glassine._quantize.formats import Format
from glassine._quantize.layers import Floats, Layer
from glassine._quantize.protos import Names
from glassine._quantize.rounding import BLOCK, Codes, packed
from glassine._quantize.store import Store


@dataclass
class Fragment:
    """Nodes that replace a layer's, and end in its output. One of them has the layer's name."""

    #: They prepare the layer's input, and are shared by the layers that have the same one.
    conversion: list[NodeProto] = field(default_factory=list)
    nodes: list[NodeProto] = field(default_factory=list)


@dataclass(frozen=True)
class QuantizedInput:
    nodes: list[NodeProto]
    #: The tensor that a product takes. For a dynamic format, its scale and zero point follow.
    tensors: list[str]


class Writer:
    """Makes fragments, and keeps the initializers that they need."""

    def __init__(self, names: Names, store: Store) -> None:
        self._names, self._store = names, store
        self.initializers: dict[str, TensorProto] = {}
        self._by_content: dict[tuple[object, ...], str] = {}

    def _constant(self, stem: str, value: ArrayLike) -> str:
        """Equal weights become one initializer, so that tied layers stay tied."""
        array = np.asarray(value, order="C")
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if array.ndim < 2 or key not in self._by_content:
            name = self._by_content[key] = self._names.new(stem)
            self.initializers[name] = self._store.take(numpy_helper.from_array(array, name))
        return self._by_content[key]

    def _add(
        self, nodes: list[NodeProto], op: str, inputs: list[str], stem: str, **attributes: int
    ) -> str:
        output = self._names.new(stem)
        nodes.append(helper.make_node(op, inputs, [output], self._names.new(f"{stem}_{op}")))
        nodes[-1].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return output

    def quantized_input(
        self,
        layer: Layer,
        divisors: Floats | None,
        static: tuple[np.float32, np.uint8] | None,
    ) -> QuantizedInput:
        nodes: list[NodeProto] = []
        stem = tensor = layer.activation.name
        if divisors is not None:
            factors = self._constant(f"{stem}_smoothing", _along_channels(layer, 1 / divisors))
            tensor = self._add(nodes, "Mul", [tensor, factors], f"{stem}_smoothed")
        if static is None:
            self._add(nodes, "DynamicQuantizeLinear", [tensor], f"{stem}_quantized")
            nodes[-1].output.extend(self._names.new(f"{stem}_{x}") for x in ("scale", "zero_point"))
            return QuantizedInput(nodes, list(nodes[-1].output))
        scale, zero = static
        both = [self._constant(f"{stem}_scale", scale), self._constant(f"{stem}_zero_point", zero)]
        tensor = self._add(nodes, "QuantizeLinear", [tensor, *both], f"{stem}_quantized")
        tensor = self._add(nodes, "DequantizeLinear", [tensor, *both], f"{stem}_dequantized")
        return QuantizedInput(nodes, [tensor])

    def by_channel(
        self,
        layer: Layer,
        form: Format,
        source: QuantizedInput,
        codes: Codes,
        scales: Floats,
        bias: Floats | None,
    ) -> Fragment:
        """With a row of codes and a scale for each output channel."""
        nodes: list[NodeProto] = []
        stem, result = layer.weight.source, layer.node.output[0]
        shaped = codes.reshape(layer.weight.shape) if layer.is_conv else codes.T
        weights = self._constant(f"{stem}_quantized", shaped)
        if form is Format.DYNAMIC:
            x, scale, zero = source.tensors
            op = "ConvInteger" if layer.is_conv else "MatMulInteger"
            sums = self._product(nodes, layer, op, [x, weights, zero])
            sums = self._add(nodes, "Cast", [sums], f"{result}_sums", to=TensorProto.FLOAT)
            own = self._constant(f"{stem}_scale", _along_channels(layer, scales))
            both = self._add(nodes, "Mul", [scale, own], f"{result}_scale")
            self._add(nodes, "Mul", [sums, both], f"{result}_scaled")
            return self._finish(Fragment(source.nodes, nodes), layer, bias)

        zeros = self._constant(f"{stem}_zero_point", np.zeros(len(scales), np.int8))
        inputs = [weights, self._constant(f"{stem}_scale", scales), zeros]
        axis = 0 if layer.is_conv else 1
        weights = self._add(nodes, "DequantizeLinear", inputs, f"{stem}_dequantized", axis=axis)
        if not layer.is_conv:
            self._product(nodes, layer, "MatMul", [*source.tensors, weights])
            return self._finish(Fragment(source.nodes, nodes), layer, bias)
        own_bias = [] if bias is None else [self._constant(f"{result}_bias", bias)]
        self._product(nodes, layer, "Conv", [*source.tensors, weights, *own_bias])
        return self._finish(Fragment(source.nodes, nodes), layer, None)

    def by_block(self, layer: Layer, bits: int, codes: Codes, scales: Floats) -> Fragment:
        nodes: list[NodeProto] = []
        stem, (count, depth) = layer.weight.source, codes.shape
        weights = self._constant(f"{stem}_quantized", packed(codes, bits))
        own_scales = self._constant(f"{stem}_scales", scales)
        if layer.is_table:
            self._look_up(nodes, layer, bits, weights, own_scales)
        else:
            inputs = [layer.node.input[0], weights, own_scales]
            form = {"K": depth, "N": count, "bits": bits, "block_size": BLOCK}
            # Level 4 lets an engine round the input to bytes too, block by block.
            self._product(nodes, layer, "MatMulNBits", inputs, **form, accuracy_level=4)
            nodes[-1].domain = "com.microsoft"
        return self._finish(Fragment([], nodes), layer, layer.bias())

    def _look_up(
        self, nodes: list[NodeProto], layer: Layer, bits: int, weights: str, scales: str
    ) -> None:
        """Decodes only the rows that it gathers.

        GatherBlockQuantized wants another shape than MatMulNBits, and OpenVINO refuses a Reshape
        between them, so with that op a tied table would be stored twice.
        """
        stem, indices = layer.node.output[0], layer.node.input[1]

        def op(name: str, *inputs: str | ArrayLike, **attributes: int) -> str:
            names = [
                x if isinstance(x, str) else self._constant(f"{stem}_number", x) for x in inputs
            ]
            return self._add(nodes, name, names, f"{stem}_{name.lower()}", **attributes)

        last = np.array([-1], np.int64)
        codes = op(
            "Cast", self._product(nodes, layer, "Gather", [weights, indices]), to=TensorProto.FLOAT
        )
        codes = op("Unsqueeze", codes, last)
        if bits == 4:
            high = op("Floor", op("Mul", codes, np.float32(1 / 16)))
            codes = op("Concat", op("Sub", codes, op("Mul", high, np.float32(16))), high, axis=-1)
        factors = op("Unsqueeze", op("Gather", scales, indices), np.array([-2, -1], np.int64))
        values = op("Mul", op("Sub", codes, np.float32(1 << bits - 1)), factors)
        padded = np.array([layer.depth + -layer.depth % BLOCK], np.int64)
        rows = op("Reshape", values, op("Concat", op("Shape", indices), padded, axis=0))
        if layer.depth % BLOCK:
            op("Slice", rows, np.array([0], np.int64), np.array([layer.depth], np.int64), last)

    def _product(
        self, nodes: list[NodeProto], layer: Layer, op: str, inputs: list[str], **attributes: int
    ) -> str:
        """The node that stands for the user's, with its name and what the exporter noted on it."""
        output = self._add(nodes, op, inputs, f"{layer.node.output[0]}_product", **attributes)
        nodes[-1].name, nodes[-1].doc_string = layer.name, layer.node.doc_string
        nodes[-1].metadata_props.extend(layer.node.metadata_props)
        if layer.is_conv:
            nodes[-1].attribute.extend(layer.node.attribute)
        return output

    def _finish(self, fragment: Fragment, layer: Layer, bias: Floats | None) -> Fragment:
        result = layer.node.output[0]
        if bias is not None:
            addend = self._constant(f"{result}_bias", _along_channels(layer, bias))
            self._add(fragment.nodes, "Add", [fragment.nodes[-1].output[0], addend], result)
        last = fragment.nodes[-1]
        last.output[0] = result
        # Tools show a tensor under the name of the node that makes it.
        if last.name != layer.name:
            last.name = self._names.new(f"{layer.name}_{last.op_type}")
        return fragment


def _along_channels(layer: Layer, values: Floats) -> Floats:
    """Shaped to broadcast over the layer's input or output."""
    return values.reshape(-1, *[1] * (len(layer.weight.shape) - 2)) if layer.is_conv else values
