"""Files of tensors, which the many trial models refer to and so need not copy."""

import hashlib
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from onnx import TensorProto, external_data_helper, numpy_helper

#: Smaller tensors stay in the model, where shape inference can read them.
_LEAST_STORED_BYTES = 1024
_ALIGNMENT = 64


def data_of(tensor: TensorProto, folder: Path) -> bytes:
    """The bytes of a tensor that has external data. Glassine has already checked its location."""
    place = external_data_helper.ExternalDataInfo(tensor)
    with (folder / place.location).open("rb") as file:
        file.seek(place.offset or 0)
        return file.read(place.length or -1)


def inline(tensor: TensorProto, folder: Path) -> None:
    if tensor.data_location == TensorProto.EXTERNAL:
        tensor.raw_data = data_of(tensor, folder)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def array_of(tensor: TensorProto, folder: Path) -> NDArray[Any]:
    copy = TensorProto()
    copy.CopyFrom(tensor)
    inline(copy, folder)
    return numpy_helper.to_array(copy)


class Store:
    """One file of external data. It must not grow while a session of a model that uses it lives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = 0
        self._offsets: dict[bytes, int] = {}

    def take(self, tensor: TensorProto) -> TensorProto:
        """Moves a large tensor's bytes out of it. Equal tensors share theirs."""
        data = tensor.raw_data
        if len(data) < _LEAST_STORED_BYTES:
            return tensor
        digest = hashlib.sha256(data).digest()
        if digest not in self._offsets:
            self._offsets[digest] = self._size + -self._size % _ALIGNMENT
            with self.path.open("ab") as file:
                file.write(bytes(-self._size % _ALIGNMENT))
                file.write(data)
            self._size = self._offsets[digest] + len(data)
        offset = self._offsets[digest]
        external_data_helper.set_external_data(tensor, self.path.name, offset, len(data))
        tensor.ClearField("raw_data")
        return tensor
