"""ONNX Runtime's `OrtValue`, as a wrapper of what `run` takes and returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glassine import _native
from glassine._errors import Error, InputError

#: A NumPy type, or the number of one in ONNX's `TensorProto.DataType`.
ElementType = DTypeLike | int


def dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if isinstance(element_type, int):
        return _native.dtype_of_code(element_type)
    return np.dtype(element_type)


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise Error(f"Glassine runs on the CPU, so it cannot use the memory of {device_type!r}")


def unwrap(value: object) -> Any:  # noqa: ANN401
    """What an `OrtValue` of either engine holds. Anything else is returned as it is."""
    if isinstance(value, OrtValue):
        return value._held
    return value.numpy() if type(value).__name__ == "OrtValue" else value  # type: ignore[attr-defined]


def _notation(held: object) -> str:
    if isinstance(held, np.ndarray):
        return _native.onnx_type_of(held.dtype)[1]
    if isinstance(held, list):
        return f"seq({_notation(held[0]) if held else 'undefined'})"
    if isinstance(held, dict):
        key = "string" if isinstance(next(iter(held), 0), str) else "int64"
        item = next(iter(held.values()), 0.0)
        kind = "string" if isinstance(item, str) else "int64" if isinstance(item, int) else "float"
        return f"map({key},tensor({kind}))"
    return "optional(undefined)"


class OrtValue:
    """A tensor, sequence, map or empty optional. A tensor shares the memory of its array."""

    def __init__(self, held: object) -> None:
        self._held = held

    @classmethod
    def ortvalue_from_numpy(
        cls,
        array: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """An array that is not C-contiguous is copied."""
        require_cpu(device_type)
        return cls(np.asarray(array, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, array: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        """Takes the array's bits for elements of that type, as uint16 may carry bfloat16."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != array.itemsize:
            raise InputError(f"the bits of {array.dtype} cannot be taken for {dtype}")
        return cls(np.asarray(array, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> Self:
        require_cpu(device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, tensor: object, /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(tensor))  # type: ignore[arg-type]

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._held, np.ndarray):
            raise Error(f"the value is not a tensor, but {self.data_type()}")
        return self._held

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:  # noqa: ANN401
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, source: "NDArray[Any] | OrtValue") -> None:
        own, new = self.numpy(), np.asarray(unwrap(source))
        if (new.dtype, new.size) != (own.dtype, own.size):
            raise InputError(
                f"{own.dtype}{list(own.shape)} cannot be updated with {new.dtype}{list(new.shape)}"
            )
        np.copyto(own, new.reshape(own.shape))

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        """In ONNX's notation, such as "tensor(float)"."""
        return _notation(self._held)

    def element_type(self) -> int:
        """The number in ONNX's `TensorProto.DataType`."""
        first = self._held[0] if isinstance(self._held, list) and self._held else self._held
        return _native.onnx_type_of(OrtValue(first).numpy().dtype)[0]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._held is not None

    def is_tensor(self) -> bool:
        return isinstance(self._held, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._held, list) and not any(isinstance(x, dict) for x in self._held)

    @cached_property
    def _ortvalue(self) -> object:
        """ONNX Runtime's own functions, such as `add_initializer`, look for their value here."""
        from onnxruntime.capi.onnxruntime_inference_collection import OrtValue as Theirs

        return Theirs.ortvalue_from_numpy(self.numpy())._ortvalue
