"""Edits a decoder's file, in memory, so that it gives the logits of the last token alone.

The compiler's `slice-early` rewrite then drops the other rows from the product with the vocabulary.
The edit works on protobuf's wire format, since parsing the model would copy its weights.
"""

import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LAST_LOGITS = "glassine.last_logits"

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
#: The fields that lead to tensors, by their numbers in onnx.proto, and their types.
_CHILDREN = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {},
}
#: A smaller tensor is copied, and a larger one is left in the file.
_LARGE_BYTES = 1024


class _Field(NamedTuple):
    """It spans `start` to `end` in the file, and its value starts at `body`."""

    number: int
    start: int
    body: int
    end: int


def with_last_logits(path: Path, logits: str) -> tuple[bytes, Path] | None:
    """A model with the output `LAST_LOGITS` in place of `logits`, and the folder of its data.

    Returns None for a file that this cannot edit, which a session can still open or refuse.
    """
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            editor = _Editor(data, path, logits)
            model = editor.message("model", 0, len(data))
    except (OSError, ValueError, IndexError, RecursionError):
        return None
    if not editor.found_logits:
        return None
    minus_one, minus_two = (1 << 64) - 1, (1 << 64) - 2
    row = f"{LAST_LOGITS}.row"
    int64_tensor, int_attribute = _field(2, 7), _field(20, 2)
    index = _field(1, 1) + int64_tensor + _field(7, minus_one) + _field(8, row)
    axis = _field(1, "axis") + _field(3, minus_two) + int_attribute
    node = _field(1, logits) + _field(1, row) + _field(2, LAST_LOGITS) + _field(3, LAST_LOGITS)
    node += _field(4, "Gather") + _field(5, axis)
    # Protobuf merges a second `graph` into the first.
    graph = _field(1, node) + _field(5, index) + _field(12, _field(1, LAST_LOGITS))
    return model + _field(7, graph), editor.target.parent


class _Editor:
    def __init__(self, data: mmap.mmap, path: Path, logits: str) -> None:
        self.data, self.path, self.logits = data, path, logits.encode()
        self.target = Path(os.path.realpath(path))
        self.found_logits = False
        self.locations: dict[bytes, bytes] = {}

    def message(self, kind: str, start: int, end: int, depth: int = 0) -> bytes:
        parts, reference = [], b""
        for field in self.fields(start, end):
            number, size = field.number, field.end - field.body
            child = _CHILDREN[kind].get(number)
            if child and (kind == "model" or size > _LARGE_BYTES or self.has_location(field)):
                parts.append(_field(number, self.message(child, field.body, field.end, depth + 1)))
            elif (kind, number, depth) == ("graph", 12, 1) and self.child(field, 1) == self.logits:
                self.found_logits = True
            elif (kind, number) == ("tensor", 9) and size > _LARGE_BYTES:
                reference = self.reference_to(field)
            elif (kind, number) == ("tensor", 13) and self.child(field, 1) == b"location":
                parts.append(_data_entry("location", self.relocated(self.child(field, 2))))
            else:
                parts.append(self.data[field.start : field.end])
        # The reference comes last, to override a `data_location` of DEFAULT.
        return b"".join(parts) + reference

    def has_location(self, field: _Field) -> bool:
        return self.data.find(b"location", field.body, field.end) >= 0

    def reference_to(self, raw_data: _Field) -> bytes:
        """External data that is a stretch of the model's own file."""
        return (
            _data_entry("location", os.fsencode(self.target.name))
            + _data_entry("offset", str(raw_data.body))
            + _data_entry("length", str(raw_data.end - raw_data.body))
            + _field(14, 1)
        )

    def relocated(self, location: bytes) -> bytes:
        """In a Hugging Face cache, the model and its data are links into one folder of blobs."""
        if location not in self.locations:
            name = Path(os.fsdecode(location))
            if name.is_absolute() or ".." in name.parts:
                raise ValueError("the data is outside the model's folder")
            target = Path(os.path.realpath(self.path.parent / name, strict=True))
            self.locations[location] = os.fsencode(target.relative_to(self.target.parent))
        return self.locations[location]

    def child(self, parent: _Field, number: int) -> bytes:
        fields = (f for f in self.fields(parent.body, parent.end) if f.number == number)
        return next((self.data[f.body : f.end] for f in fields), b"")

    def fields(self, start: int, end: int) -> Iterator[_Field]:
        while start < end:
            tag, body = self.varint(start)
            if tag & 7 == _BYTES:
                size, body = self.varint(body)
            elif tag & 7 == _VARINT:
                size = self.varint(body)[1] - body
            elif tag & 7 in (_FIXED32, _FIXED64):
                size = 4 if tag & 7 == _FIXED32 else 8
            else:
                raise ValueError("an unknown wire type")
            if tag >> 3 == 0 or body + size > end:
                raise ValueError("a malformed field")
            yield _Field(tag >> 3, start, body, body + size)
            start = body + size

    def varint(self, start: int) -> tuple[int, int]:
        """Its value, and where it ends."""
        value = 0
        for count in range(10):
            byte = self.data[start + count]
            value |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                return value, start + count + 1
        raise ValueError("a malformed number")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    body = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _BYTES) + _varint(len(body)) + body


def _data_entry(key: str, value: str | bytes) -> bytes:
    return _field(13, _field(1, key) + _field(2, value))
