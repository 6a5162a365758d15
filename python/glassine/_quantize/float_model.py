"""The user's model, with its weights in a scratch folder, and its layers in groups."""

from collections import Counter
from collections.abc import Iterator, Set
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper, inliner, version_converter

from glassine._errors import ModelError
from glassine._quantize.layers import Constant, Layer, attribute, layer_of
from glassine._quantize.protos import Names, all_tensors, graphs_in, is_standard, names_in, reads_of
from glassine._quantize.store import Store, array_of, inline

#: The first with a scale for each channel, and the IR version that goes with it.
_LEAST_OPSET, _LEAST_IR_VERSION = 13, 7

_PRODUCTS = "MatMul", "Gemm", "Conv"

#: Layers that get one format, since they share an input's conversion or their weights.
Group = tuple[Layer, ...]


class FloatModel:
    def __init__(
        self, proto: ModelProto, data_folder: Path, scratch: Path, fed: Set[str] = frozenset()
    ) -> None:
        """`fed` are the inputs that samples give, which are no constants even if they have one."""
        self.scratch = scratch
        self.had_external_data = False
        store = Store(scratch / "float.data")
        for tensor in all_tensors(proto):
            self.had_external_data |= tensor.data_location == TensorProto.EXTERNAL
            inline(tensor, data_folder)
            store.take(tensor)
        # A message never gives back the memory of a cleared field, but its copy does without.
        self.proto = ModelProto.FromString(proto.SerializeToString())
        names = Names(names_in(self.proto))
        for position, node in enumerate(self.proto.graph.node):
            node.name = node.name or names.new(f"{node.op_type}_{position}")
        _upgrade(self.proto, fed)
        self.names = names_in(self.proto)

        self._constants = self._find_constants(fed)
        #: Each node with weights, in order, as its layer or as the reason why it is none.
        self.weighted: list[tuple[str, Layer | str]] = []
        measured = _behind_float_outputs(self.proto)
        for position, node in enumerate(self.proto.graph.node):
            if is_standard(node) and (found := layer_of(node, position, self._constants)):
                unseen = "it reaches no float output, so its error cannot be measured"
                self.weighted.append((node.name, found if node.output[0] in measured else unseen))
            self.weighted += [(name, "it is inside a branch or a loop") for name in _inner(node)]
        for function in self.proto.functions:
            inside = (x.name or x.op_type for x in function.node if x.op_type in _PRODUCTS)
            self.weighted += [
                (name, f"it is inside the function {function.name!r}") for name in inside
            ]
        self.layers = [found for _, found in self.weighted if isinstance(found, Layer)]
        uses = Counter(layer.weight.source for layer in self.layers)
        #: Weights that several layers use, which must be rounded alike to be stored once.
        self.shared = {source for source, count in uses.items() if count > 1}

    def sources_read_beside(self, layers: list[Layer]) -> set[str]:
        """The stored weights that would stay in the model even if those layers were quantised."""
        graph, own = self.proto.graph, {layer.position for layer in layers}
        read = {port.name for port in graph.output}
        for position, node in enumerate(graph.node):
            if position not in own and not self._constants.keys() & set(node.output):
                read |= reads_of(node)
        return {self._constants[name].source for name in read & self._constants.keys()}

    def _find_constants(self, fed: Set[str]) -> dict[str, Constant]:
        def stored(name: str, tensor: TensorProto) -> Constant:
            read = partial(array_of, tensor, self.scratch)
            return Constant(name, tensor.data_type, tuple(tensor.dims), read)

        def transposed(old: Constant, order: list[int]) -> Constant:
            shape = tuple(old.shape[axis] for axis in order)
            return Constant(old.source, old.dtype, shape, lambda: np.transpose(old.read(), order))

        graph = self.proto.graph
        constants = {x.name: stored(x.name, x) for x in graph.initializer if x.name not in fed}
        for node in filter(is_standard, graph.node):
            old = constants.get(node.input[0]) if node.input else None
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                constants[node.output[0]] = stored(node.output[0], node.attribute[0].t)
            elif old and node.op_type == "Identity":
                constants[node.output[0]] = old
            elif old and node.op_type == "Transpose":
                order = attribute(node, "perm", list(reversed(range(len(old.shape)))))
                constants[node.output[0]] = transposed(old, order)
        return constants


def _inner(node: NodeProto) -> Iterator[str]:
    for graph in graphs_in(node):
        for inner in graph.node:
            if inner.op_type in _PRODUCTS:
                yield inner.name or f"{inner.op_type} in {node.name}"


def _behind_float_outputs(model: ModelProto) -> set[str]:
    """The tensors that a float output depends on. An output of no declared type may be one."""

    def may_have_floats(port: onnx.ValueInfoProto) -> bool:
        code = port.type.tensor_type.elem_type
        name = TensorProto.DataType.Name(code)
        return code == TensorProto.UNDEFINED or "FLOAT" in name or name == "DOUBLE"

    tensors = {port.name for port in model.graph.output if may_have_floats(port)}
    makers = {name: node for node in model.graph.node for name in node.output}
    waiting = list(tensors)
    while waiting:
        if (node := makers.get(waiting.pop())) is not None:
            waiting += (found := reads_of(node) - tensors)
            tensors |= found
    return tensors


def _upgrade(model: ModelProto, fed: Set[str]) -> None:
    standard = [entry for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if standard and standard[0].version < _LEAST_OPSET:
        try:
            # The converter would leave functions at their old opset.
            flat = inliner.inline_local_functions(model) if model.functions else model
            graph = version_converter.convert_version(flat, _LEAST_OPSET).graph
        except (RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise ModelError(
                f"cannot convert the model from opset {standard[0].version} to {_LEAST_OPSET}, "
                f"which quantising needs: {error}\n  hint: export it with a later opset"
            ) from None
        # The converter also rewrites the ports, from the shapes that it infers.
        for field in ("node", "initializer"):
            model.graph.ClearField(field)
            getattr(model.graph, field).extend(getattr(graph, field))
        model.ClearField("functions")
        standard[0].version = _LEAST_OPSET
    elif not standard:
        model.opset_import.append(helper.make_opsetid("", _LEAST_OPSET))
    # Before version 4, every initializer had to be listed as an input too.
    if model.ir_version < 4:
        weights = {tensor.name for tensor in model.graph.initializer} - fed
        for port in [port for port in model.graph.input if port.name in weights]:
            model.graph.input.remove(port)
    model.ir_version = max(model.ir_version, _LEAST_IR_VERSION)


def groups_of(layers: list[Layer]) -> list[Group]:
    """In the order of their first layers."""
    leaders = {layer: layer for layer in layers}

    def leader_of(layer: Layer) -> Layer:
        while leaders[layer] is not layer:
            layer = leaders[layer]
        return layer

    first: dict[object, Layer] = {}
    for layer in layers:
        for key in (layer.weight.source, *([] if layer.is_table else [layer.activation])):
            leaders[leader_of(layer)] = leader_of(first.setdefault(key, layer))
    groups: dict[Layer, list[Layer]] = {}
    for layer in layers:
        groups.setdefault(leader_of(layer), []).append(layer)
    return [tuple(group) for group in groups.values()]
