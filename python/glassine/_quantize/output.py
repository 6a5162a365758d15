"""Writes the quantised model where the user wants it."""

import os
import tempfile
from pathlib import Path

from onnx import ModelProto, TensorProto, external_data_helper

from glassine import _native
from glassine._arguments import native_path
from glassine._errors import Error
from glassine._quantize.protos import all_tensors
from glassine._quantize.store import Store, inline

#: Protobuf refuses a message of 2 GiB.
_LARGEST_INLINE_BYTES = (1 << 31) - (1 << 24)


def data_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.data")


def reserve(output: Path) -> None:
    """Refuses now, and not after the work, an output that is an input or cannot be written."""
    for path in (output, data_path(output)) if output.name else ():
        _native.reserve_output(native_path(path))
    if output.suffix == ".onnxtxt":
        raise Error(f"cannot write '{output}': the model is written in binary, as an .onnx file")
    if output.is_dir():
        raise Error(f"cannot write '{output}': it is a folder")
    if not os.access(output.parent, os.W_OK | os.X_OK):
        raise Error(f"cannot write '{output}': its folder does not exist, or is not writable")


def write(proto: ModelProto, scratch: Path, output: Path, prefers_external: bool) -> Path | None:
    """Returns the path of the external data, if it has any. Older files stay if it fails."""
    tensors = [x for x in all_tensors(proto) if x.data_location == TensorProto.EXTERNAL]
    size = proto.ByteSize() + sum(
        external_data_helper.ExternalDataInfo(x).length or 0 for x in tensors
    )
    is_external = bool(tensors) and (prefers_external or size > _LARGEST_INLINE_BYTES)
    try:
        with tempfile.TemporaryDirectory(prefix=".glassine-", dir=output.parent) as staging:
            store = Store(data_path(Path(staging, output.name)))
            for tensor in tensors:
                inline(tensor, scratch)
                if is_external:
                    store.take(tensor)
            if not is_external:
                _native.write_file(native_path(output), proto.SerializeToString())
                return None
            # Neither older file is replaced until both new ones are whole.
            Path(staging, output.name).write_bytes(proto.SerializeToString())
            for path in (data_path(output), output):
                _native.move_file(native_path(Path(staging, path.name)), native_path(path))
    except OSError as error:
        raise Error(f"cannot write '{output}': {error.strerror}") from None
    return data_path(output)
