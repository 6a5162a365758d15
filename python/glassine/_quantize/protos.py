"""Small tools for ONNX's messages."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto


def graphs_in(node: NodeProto) -> Iterator[GraphProto]:
    """At any depth."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
            for inner in attribute.g.node:
                yield from graphs_in(inner)


def all_graphs(model: ModelProto) -> list[GraphProto]:
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    return [model.graph, *(graph for node in nodes for graph in graphs_in(node))]


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    for body in (*all_graphs(model), *model.functions):
        yield from getattr(body, "initializer", ())
        for node in body.node:
            yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def reads_of(node: NodeProto) -> set[str]:
    """Its inputs, and all that its graphs read."""
    names = set(node.input)
    for graph in graphs_in(node):
        names.update(name for inner in graph.node for name in inner.input)
        names.update(output.name for output in graph.output)
    return names


def names_in(model: ModelProto) -> set[str]:
    names: set[str] = set()
    for graph in all_graphs(model):
        names.update(item.name for item in (*graph.input, *graph.initializer, *graph.node))
        names.update(name for node in graph.node for name in node.output)
    return names


def is_standard(node: NodeProto) -> bool:
    return node.domain in ("", "ai.onnx")


class Names:
    """Gives new nodes and tensors names that start with the user's, and that are not taken."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = set(taken)

    def new(self, stem: str) -> str:
        name, count = stem, 1
        while name in self._taken:
            name = f"{stem}_{(count := count + 1)}"
        self._taken.add(name)
        return name
