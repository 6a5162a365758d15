"""A network so small that the call costs more than the arithmetic."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench import Feeds
from bench.models.inputs import Sizes


@dataclass(frozen=True)
class Mlp:
    """Gemm layers with a Relu between each two."""

    widths: tuple[int, ...]

    def write(self, target: Path) -> None:
        # Imported late, so that a benchmark's processes do not count it in their memory.
        from onnx import TensorProto, helper, numpy_helper, save

        rng = np.random.default_rng(0)
        nodes, weights, last = [], [], "x"
        for layer, (before, after) in enumerate(pairwise(self.widths)):
            if layer > 0:
                nodes.append(helper.make_node("Relu", [last], [last := f"relu{layer}"]))
            for name, shape in ((f"w{layer}", (after, before)), (f"b{layer}", (after,))):
                values = rng.standard_normal(shape, dtype=np.float32) / before**0.5
                weights.append(numpy_helper.from_array(values, name))
            operands = [last, f"w{layer}", f"b{layer}"]
            nodes.append(helper.make_node("Gemm", operands, [last := f"dense{layer}"], transB=1))
        x, y = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
            for name, width in (("x", self.widths[0]), (last, self.widths[-1]))
        )
        graph = helper.make_graph(nodes, "mlp", [x], [y], weights)
        save(
            helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]),
            target,
        )

    def feeds(self, rng: np.random.Generator, sizes: Sizes) -> Feeds:
        return {"x": rng.standard_normal((sizes.batch, self.widths[0]), dtype=np.float32)}
