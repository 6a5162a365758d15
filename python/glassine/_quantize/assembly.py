"""Whole models, made of the float model and the fragments of its layers."""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from glassine._quantize.fitting import Fits
from glassine._quantize.float_model import FloatModel, Group
from glassine._quantize.formats import Format
from glassine._quantize.protos import Names, all_graphs, reads_of

#: A format for each group that is not to stay in float.
Choice = Mapping[Group, Format]


def quantized_model(model: FloatModel, fits: Mapping[Format, Fits], choice: Choice) -> ModelProto:
    replacements, converted = {}, set[str]()
    placed = [(layer, form) for group, form in choice.items() for layer in group]
    for layer, form in sorted(placed, key=lambda pair: pair[0].position):
        fragment = fits[form].fragments[layer]
        conversion = [node for node in fragment.conversion if node.name not in converted]
        converted.update(node.name for node in conversion)
        replacements[layer.position] = [*conversion, *fragment.nodes]
    return _with_replacements(model, fits, replacements)


def switchable_model(
    model: FloatModel, fits: Mapping[Format, Fits], options: Mapping[Group, Sequence[Format]]
) -> tuple[ModelProto, str]:
    """A model in which one more input chooses the formats, so that one compilation tries them all.

    That input, whose name is returned, has a number for each group in `options`: 0 for float, and
    otherwise the place of its format there, from 1. Each layer becomes a nest of Ifs.
    """
    made = {name for fit in fits.values() for name in fit.initializers}
    made.update(
        name
        for fit in fits.values()
        for fragment in fit.fragments.values()
        for node in (*fragment.conversion, *fragment.nodes)
        for name in node.output
    )
    names = Names(model.names | made)
    switches, replacements = names.new("formats"), {}

    def number(nodes: list[NodeProto], value: int) -> str:
        tensor = numpy_helper.from_array(np.array(value, np.int64))
        nodes.append(helper.make_node("Constant", [], [names.new(f"number_{value}")], value=tensor))
        return str(nodes[-1].output[0])

    def branch(nodes: Sequence[NodeProto]) -> GraphProto:
        result = helper.make_tensor_value_info(
            names.new(nodes[-1].output[0]), TensorProto.FLOAT, None
        )
        graph = helper.make_graph(nodes, result.name, [], [result])
        graph.node[-1].output[0] = result.name
        return graph

    for index, (group, forms) in enumerate(options.items()):
        tests: list[NodeProto] = []
        own, conditions = names.new(f"format_{index}"), []
        tests.append(helper.make_node("Gather", [switches, number(tests, index)], [own]))
        for place in range(1, len(forms) + 1):
            conditions.append(names.new(f"{own}_is_{place}"))
            tests.append(helper.make_node("Equal", [own, number(tests, place)], conditions[-1:]))
        for layer in group:
            node = layer.node
            for form, condition in zip(forms, conditions, strict=True):
                fragment = fits[form].fragments[layer]
                chosen, other = branch([*fragment.conversion, *fragment.nodes]), branch([node])
                node = helper.make_node(
                    "If", [condition], node.output, then_branch=chosen, else_branch=other
                )
            replacements[layer.position] = [*(tests if layer is group[0] else ()), node]
    proto = _with_replacements(model, fits, replacements)
    proto.graph.input.append(
        helper.make_tensor_value_info(switches, TensorProto.INT64, [len(options)])
    )
    return proto, switches


def _with_replacements(
    model: FloatModel, fits: Mapping[Format, Fits], replacements: Mapping[int, list[NodeProto]]
) -> ModelProto:
    """Replaces nodes by their positions, and drops the constants that only those had read."""
    old = model.proto.graph
    nodes = [new for place, node in enumerate(old.node) for new in replacements.get(place, [node])]
    were_read = {name for node in old.node for name in reads_of(node)}
    read, kept = {port.name for port in old.output}, []
    for node in reversed(nodes):
        is_view = node.op_type in ("Constant", "Identity", "Transpose")
        if not is_view or node.output[0] in read or node.output[0] not in were_read:
            read |= reads_of(node)
            kept.append(node)
    dropped = were_read - read

    proto = ModelProto()
    proto.CopyFrom(model.proto)
    graph = proto.graph
    for field in ("node", "initializer", "input", "value_info"):
        graph.ClearField(field)
    graph.node.extend(reversed(kept))
    for field in ("initializer", "input", "value_info"):
        getattr(graph, field).extend(x for x in getattr(old, field) if x.name not in dropped)
    for fit in fits.values():
        graph.initializer.extend(x for name, x in fit.initializers.items() if name in read)
    domains = {node.domain for inner in all_graphs(proto) for node in inner.node}
    if "com.microsoft" in domains - {entry.domain for entry in proto.opset_import}:
        proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return proto
