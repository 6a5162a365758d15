"""What the shape rule of a custom op computes with: types, and sizes that depend on the run."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from glassine import _native

# These numbers, and a dim's two fields, are as in custom_ops.h.
_ADD, _SUBTRACT, _MULTIPLY, _FLOOR_DIVIDE, _MIN, _MAX = range(6)
_EQUAL, _AT_MOST = range(2)
_FROM_RUN = (-(2**63), 0)
Fields = tuple[int, int]
#: The name of an element type, the dims, and the values if they are known.
NativeType = tuple[str, list[Fields], list[Fields] | None]


class Size:
    """A size that depends on the run, such as a batch's.

    Arithmetic with `+`, `-`, `*`, `//`, `%`, `Size.min` and `Size.max` serves every run. A
    comparison that cannot be proved is assumed, and a run that breaks it compiles a variant.
    """

    __module__ = "glassine"

    def __init__(self, inference: _native.Inference, fields: Fields) -> None:
        self._inference, self._fields = inference, fields

    @staticmethod
    def min(a: "Size | int", b: "Size | int") -> "Size | int":
        return _combine(a, _MIN, b) if isinstance(a, Size) or isinstance(b, Size) else min(a, b)

    @staticmethod
    def max(a: "Size | int", b: "Size | int") -> "Size | int":
        return _combine(a, _MAX, b) if isinstance(a, Size) or isinstance(b, Size) else max(a, b)

    def __add__(self, other: "Size | int") -> "Size | int":
        return _combine(self, _ADD, other)

    def __sub__(self, other: "Size | int") -> "Size | int":
        return _combine(self, _SUBTRACT, other)

    def __rsub__(self, other: int) -> "Size | int":
        return _combine(other, _SUBTRACT, self)

    def __mul__(self, other: "Size | int") -> "Size | int":
        return _combine(self, _MULTIPLY, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Size | int":
        return 0 - self

    def __floordiv__(self, other: "Size | int") -> "Size | int":
        return _combine(self, _FLOOR_DIVIDE, other)

    def __rfloordiv__(self, other: int) -> "Size | int":
        return _combine(other, _FLOOR_DIVIDE, self)

    def __mod__(self, other: "Size | int") -> "Size | int":
        return self - self // other * other

    def __rmod__(self, other: int) -> "Size | int":
        return other - other // self * self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size | int | np.integer) and self._holds(self, _EQUAL, other)

    def __le__(self, other: "Size | int") -> bool:
        return self._holds(self, _AT_MOST, other)

    def __ge__(self, other: "Size | int") -> bool:
        return self._holds(other, _AT_MOST, self)

    def __lt__(self, other: "Size | int") -> bool:
        return not self >= other

    def __gt__(self, other: "Size | int") -> bool:
        return not self <= other

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> NoReturn:
        raise TypeError(f"the size {self} depends on the run, and so is no number yet")

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return self._inference.describe(self._fields)

    def _holds(self, a: SupportsIndex, relation: int, b: SupportsIndex) -> bool:
        own = self._inference
        return own.holds(_fields_of(own, a), relation, _fields_of(own, b))


def _fields_of(inference: _native.Inference, size: SupportsIndex) -> Fields:
    if isinstance(size, Size):
        if size._inference is not inference:
            raise ValueError("a size comes from another call of a shape rule")
        return size._fields
    if abs(number := operator.index(size)) >= 2**63:
        raise OverflowError(f"the size {number} does not fit 64 bits")
    return number, 0


def _size_of(inference: _native.Inference, fields: Fields) -> Size | int:
    value, formula = fields
    return Size(inference, fields) if formula else value


def _combine(a: Size | int, arithmetic: int, b: Size | int) -> Size | int:
    own = next(size._inference for size in (a, b) if isinstance(size, Size))
    return _size_of(own, own.combine(_fields_of(own, a), arithmetic, _fields_of(own, b)))


@dataclass(frozen=True, init=False)
class TensorType:
    """A tensor's element type and shape. Strings have the dtype `object`.

    In an output's shape, None is a size that only the op's function can tell.
    """

    __module__ = "glassine"

    dtype: np.dtype[Any]
    shape: tuple[Size | int | None, ...]
    #: The elements of a small input of integers, flattened, if they are known before the run.
    values: tuple[Size | int, ...] | None

    def __init__(
        self,
        dtype: DTypeLike,
        shape: Iterable[Size | int | None],
        values: Iterable[Size | int] | None = None,
    ) -> None:
        vars(self).update(
            dtype=_dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype),
            shape=tuple(shape),
            values=None if values is None else tuple(values),
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _dtype_named(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(object if name == "string" else name)
    except TypeError:
        # NumPy knows the names of the narrow types once their package is imported.
        import ml_dtypes  # noqa: F401

        return np.dtype(name)


def element_type_of(dtype: np.dtype[Any], index: int) -> str:
    """Glassine's name for the dtype of the output with that index."""
    name = "string" if dtype.kind in "OSTU" else dtype.name
    if not _native.is_element_type(name):
        raise TypeError(f"output {index} has the element type {dtype}, which is not supported")
    return name


def input_type(inference: _native.Inference, native: NativeType) -> TensorType:
    dtype, shape, values = native
    return TensorType(
        dtype,
        [_size_of(inference, dim) for dim in shape],
        None if values is None else [_size_of(inference, dim) for dim in values],
    )


def declare_outputs(inference: _native.Inference, answer: object) -> None:
    for index, output in enumerate(answer if isinstance(answer, tuple | list) else [answer]):
        if not isinstance(output, TensorType):
            raise TypeError(f"output {index} must be a glassine.TensorType, and is {output!r}")
        shape = [_FROM_RUN if dim is None else _fields_of(inference, dim) for dim in output.shape]
        inference.add_output(element_type_of(output.dtype, index), shape)
