"""A model of one node, and its inputs."""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from bench import Feeds

OPSETS = {"": 21, "ai.onnx.ml": 3, "com.microsoft": 1}


@dataclass(frozen=True)
class Random:
    """An operand of seeded numbers. Floats are normal, unless they have bounds."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    bounds: tuple[float, float] | None
    is_constant: bool

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.bounds:
            return rng.uniform(*self.bounds, self.shape).astype(self.dtype)
        scale = 0.1 if self.is_constant else 1
        return (scale * rng.standard_normal(self.shape, np.float32)).astype(self.dtype)


def fed(
    *shape: int, dtype: DTypeLike = np.float32, within: tuple[float, float] | None = None
) -> Random:
    return Random(shape, dtype, within, is_constant=False)


def stored(
    *shape: int, dtype: DTypeLike = np.float32, within: tuple[float, float] | None = None
) -> Random:
    return Random(shape, dtype, within, is_constant=True)


class Case:
    """An operand that is not `Random` is a constant, or `None` if it is left out."""

    def __init__(
        self,
        label: str,
        op: str,
        *operands: Random | ArrayLike | None,
        outputs: int = 1,
        **attributes: object,
    ) -> None:
        self.label, self.operands, self.outputs = label, operands, outputs
        self.domain, _, self.op = op.rpartition(".")
        self.attributes = attributes

    def build(self) -> tuple[onnx.ModelProto, Feeds]:
        rng = np.random.default_rng(0)
        feeds, constants, names = {}, [], []
        for number, operand in enumerate(self.operands):
            names.append("" if operand is None else f"x{number}")
            if isinstance(operand, Random) and not operand.is_constant:
                feeds[names[-1]] = operand.draw(rng)
            elif operand is not None:
                array = operand.draw(rng) if isinstance(operand, Random) else np.asarray(operand)
                constants.append(numpy_helper.from_array(array, names[-1]))
        results = [f"y{number}" for number in range(self.outputs)]
        node = helper.make_node(self.op, names, results, domain=self.domain, **self.attributes)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = list(map(helper.make_empty_tensor_value_info, results))
        model = helper.make_model(
            helper.make_graph([node], self.op, inputs, outputs, constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=10,
        )
        return model, feeds
