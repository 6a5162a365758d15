"""The arguments that sessions and compilations share: a model, options and arrays."""

import copy
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassine import _native
from glassine._custom_ops import CustomOps, add_custom_ops, op_sources
from glassine._errors import Error, InputError


class ModelProto(Protocol):
    """An `onnx.ModelProto`, without needing the package."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | bytearray | memoryview | ModelProto
#: An array-like for a tensor, a list for a sequence, a dict for a map, None for an empty optional.
Feeds = Mapping[str, Any]
#: A map is its keys and its values.
NativeValue = NDArray[Any] | list[Any] | tuple[NDArray[Any], NDArray[Any]] | None
#: A folder with one .npz file for each run, or their feeds.
Samples = str | os.PathLike[str] | Iterable[Feeds]
#: The feeds of one run, a folder's path, or a function that starts an iteration over feeds.
NativeSamples = dict[str, NativeValue] | bytes | Callable[[], Iterator[dict[str, NativeValue]]]


class Options(TypedDict, total=False):
    """The keywords of `InferenceSession` and `compile`. None means the default."""

    opt_level: Literal[0, 2] | None
    backend: Literal["native", "interp"] | None
    threads: int | None
    cpu: str | None
    cache: bool | None
    memory_limit: int | str | None
    external_data_folder: str | os.PathLike[str] | None
    dims: Mapping[str, int] | None
    shapes: Mapping[str, Sequence[int]] | None
    bind: Mapping[str, ArrayLike] | None
    custom_ops: CustomOps | None
    keep_inputs: Iterable[str] | None
    disable_rewrite: str | Iterable[str] | None
    fold_growth_limit: int | str | None
    list_passes: bool | None
    print_ir_before: str | None
    print_ir_after: str | None
    print_ir_scope: Literal["module", "function"] | None
    elide_larger_than: int | None
    dump_dir: str | os.PathLike[str] | None
    dump_pass: str | None
    dump_func: str | None
    time_passes: bool | None
    remarks: bool | str | None


#: The options that only show a compilation.
_WATCHING = {
    "list_passes", "print_ir_before", "print_ir_after", "print_ir_scope", "elide_larger_than",
    "dump_dir", "dump_pass", "dump_func", "time_passes", "remarks",
}  # fmt: skip


def native_model(model: Model) -> tuple[bytes, bool]:
    """Returns a path or a serialised model, and whether it is a path."""
    if isinstance(model, str | os.PathLike):
        return native_path(model), True
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString(), False
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")


def native_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"the path {os.fspath(path)!r} has a null character")
    return encoded


def native_options(options: Options) -> _native.Options:
    for name in options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise TypeError(f"there is no option {name!r}; the options are {known}")

    native = _native.Options()
    if (level := options.get("opt_level")) is not None:
        native.set_level(str(level))
    if (backend := options.get("backend")) is not None:
        native.set_backend(backend)
    if (threads := operator.index(options.get("threads") or 0)) < 0:
        raise Error(f"the number of threads cannot be {threads}")
    native.threads = threads
    native.code.cpu = options.get("cpu") or ""
    if (cache := options.get("cache")) is not None:
        native.cache = bool(cache)
    if (data_folder := options.get("external_data_folder")) is not None:
        native.set_data_folder(native_path(data_folder) or b".")
    native.specialization.dims = {
        name: operator.index(size) for name, size in (options.get("dims") or {}).items()
    }
    for name, shape in (options.get("shapes") or {}).items():
        native.set_shape(name, [operator.index(size) for size in shape])
    for name, value in (options.get("bind") or {}).items():
        native.bind(name, as_array(name, value))
    native.specialization.kept_inputs = set(options.get("keep_inputs") or ())
    rewrites = options.get("disable_rewrite") or ()
    native.code.disabled_rewrites = {rewrites} if isinstance(rewrites, str) else set(rewrites)
    if (limit := options.get("fold_growth_limit")) is not None:
        native.set_fold_growth_limit(str(limit))
    if (limit := options.get("memory_limit")) is not None:
        native.set_memory_limit(str(limit))
    add_custom_ops(native, options.get("custom_ops"))
    _set_watch(native.watch, options)
    if options.get("list_passes"):
        print(_native.list_passes(), end="")
    return native


def lasting_options(options: Options) -> Options:
    """Those that make the same session again, and that no later change to the originals reaches."""
    kept: dict[str, Any] = {name: x for name, x in options.items() if name not in _WATCHING}
    for name in ("keep_inputs", "disable_rewrite"):
        if isinstance(kept.get(name), Iterator):
            kept[name] = list(kept[name])
    if kept.get("external_data_folder") is not None:
        kept["external_data_folder"] = os.path.abspath(kept["external_data_folder"])
    kept["custom_ops"] = op_sources(kept.get("custom_ops"))
    kept["bind"] = {name: as_array(name, x) for name, x in (kept.get("bind") or {}).items()}
    return cast(Options, copy.deepcopy(kept))


def _set_watch(watch: _native.WatchOptions, options: Options) -> None:
    if (regex := options.get("print_ir_before")) is not None:
        watch.print_before = regex
    if (regex := options.get("print_ir_after")) is not None:
        watch.print_after = regex
    if (scope := options.get("print_ir_scope")) is not None:
        watch.set_scope(scope)
    if (count := options.get("elide_larger_than")) is not None:
        if operator.index(count) < 0:
            raise Error(f"elide_larger_than cannot be {count}")
        watch.elide_larger_than = operator.index(count)
    if (folder := options.get("dump_dir")) is not None:
        watch.set_dump_folder(native_path(folder) or b".")
    if (regex := options.get("dump_pass")) is not None:
        watch.dump_pass = regex
    if (regex := options.get("dump_func")) is not None:
        watch.dump_function = regex
    watch.time_passes = bool(options.get("time_passes"))
    if remarks := options.get("remarks"):
        watch.remarks = remarks if isinstance(remarks, str) else ".*"


def as_value(name: str, value: Any, onnx_type: str) -> NativeValue:  # noqa: ANN401
    """An input of any ONNX type, as the native module takes it."""
    kind, _, inner = onnx_type.removesuffix(")").partition("(")
    if kind == "optional":
        return None if value is None else as_value(name, value, inner)
    if kind == "seq" and isinstance(value, list | tuple):
        return [as_value(name, item, inner) for item in value]
    if kind == "map":
        if not isinstance(value, Mapping):
            raise InputError(f"input {name!r} must be a dict, since it is a {onnx_type}")
        key_type, _, value_type = inner.partition(",")
        keys = as_array(name, list(value.keys()), key_type)
        return keys, as_array(name, list(value.values()), value_type)
    return as_array(name, value, onnx_type)


def as_array(name: str, value: ArrayLike, onnx_type: str = "") -> NDArray[Any]:
    """Python's own numbers have no element type, so they take the input's kind where they can."""
    try:
        is_wanted = "bfloat16" in onnx_type or not hasattr(value, "__array__")
        if is_wanted and hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return _native.from_dlpack(value)
        array = np.asarray(value, dtype=object if "string" in onnx_type else None)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"input {name!r} is not an array: {error}") from error
    if onnx_type and "string" not in onnx_type and type(value) in (list, tuple, int, bool):
        wants_floats = "float" in onnx_type or "double" in onnx_type
        if wants_floats and array.dtype.kind in "iub":
            return array.astype(np.float64)
        if not wants_floats and array.size == 0:
            return array.astype(np.int64)
    return array


def each_sample(samples: Iterable[Feeds]) -> Iterator[Feeds]:
    """Refuses what is no list of feeds."""
    if isinstance(samples, Mapping):
        raise InputError("the samples are a list of dicts of inputs, and not one such dict")
    for number, feeds in enumerate(samples):
        if not isinstance(feeds, Mapping):
            kind = type(feeds).__name__
            raise InputError(f"sample {number} is a {kind}, and not a dict of inputs by name")
        yield feeds
