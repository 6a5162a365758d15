import enum
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._arguments import NativeValue

version: str
claimed_ort_release: str

class WatchOptions:
    print_before: str | None
    print_after: str | None
    elide_larger_than: int
    dump_pass: str | None
    dump_function: str | None
    time_passes: bool
    remarks: str | None
    def set_scope(self, scope: str, /) -> None: ...
    def set_dump_folder(self, path: bytes, /) -> None: ...

class Specialization:
    dims: dict[str, int]
    kept_inputs: set[str]

class CodeOptions:
    cpu: str
    target: str
    disabled_rewrites: set[str]

class Options:
    specialization: Specialization
    code: CodeOptions
    threads: int
    cache: bool
    optional_dims: set[str]
    watch: WatchOptions
    def __init__(self) -> None: ...
    def set_data_folder(self, path: bytes, /) -> None: ...
    def set_fold_growth_limit(self, size: str, /) -> None: ...
    def set_memory_limit(self, size: str, /) -> None: ...
    def set_level(self, level: str, /) -> None: ...
    def set_backend(self, name: str, /) -> None: ...
    def set_shape(self, name: str, shape: list[int], /) -> None: ...
    def bind(self, name: str, array: NDArray[Any], /) -> None: ...

class Dim:
    value: int | None
    name: str

class Declaration:
    name: str
    type: str
    shape: list[Dim] | None
    held_shape: list[Dim]

class Signature:
    inputs: list[Declaration]
    overridable: list[Declaration]
    outputs: list[Declaration]

class Metadata:
    producer: str
    graph_name: str
    description: str
    graph_description: str
    domain: str
    version: int
    properties: dict[str, str]

class DiffOptions:
    map: dict[str, str]
    def read_map(self, path: bytes, /) -> None: ...
    def set_tolerance(self, relative: float | None, absolute: float | None, /) -> None: ...
    def set_repro_folder(self, path: bytes, /) -> None: ...
    def open(self, path: bytes, session: Session, /) -> None: ...
    def set_model(self, model: Session, /) -> None: ...
    def set_tensors(
        self, tensors: dict[str, NativeValue], title: str, by_value: bool, /
    ) -> None: ...
    def saved_inputs(self, session: Session, /) -> dict[str, Any]: ...

class FileLedger:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class Session:
    signature: Signature
    metadata: Metadata
    def note_files(self) -> None: ...
    def initializer_names(self) -> list[str]: ...
    def inspect(self, ir: bool, /) -> tuple[str, str]: ...
    def run_into(
        self,
        names: list[str],
        feeds: dict[str, NativeValue],
        out: dict[str, NDArray[Any]],
        check: Callable[[], None] | None,
        /,
    ) -> list[Any]: ...
    def caches(self) -> list[tuple[str, str, int, bool]]: ...
    def profile(
        self,
        feeds: dict[str, NativeValue],
        out: dict[str, NDArray[Any]],
        runs: int,
        warmup: int,
        by: str,
        depth: int,
        sort: str,
        trace_path: bytes,
        /,
    ) -> tuple[str, str]: ...
    @property
    def is_library(self) -> bool: ...
    @property
    def identity(self) -> str: ...
    def model(self) -> tuple[bytes, bool]: ...
    def diff(self, feeds: dict[str, NativeValue], options: DiffOptions, /) -> tuple[str, str]: ...
    def report(
        self,
        feeds: dict[str, NativeValue],
        path: bytes,
        runs: int,
        warmup: int,
        comparison: DiffOptions | None,
        /,
    ) -> tuple[str, str]: ...
    def trace(
        self,
        feeds: dict[str, NativeValue],
        node: str,
        at: list[int] | None,
        limit: int,
        optimized: bool,
        /,
    ) -> tuple[str, str]: ...

class Check(enum.Enum):
    NAN = ...
    EVERY_NAN = ...
    FLOAT16 = ...

class Observer:
    def __init__(self, session: Session, /) -> None: ...
    def run(
        self, names: list[str], feeds: dict[str, NativeValue], check: Callable[[], None] | None, /
    ) -> list[Any]: ...
    def probe(
        self,
        selectors: list[str],
        feeds: dict[str, NativeValue],
        receive: Callable[[str, NDArray[Any], bool], None],
        /,
    ) -> None: ...
    def check(self, kind: Check, feeds: dict[str, NativeValue], /) -> tuple[str, str]: ...

class ExecOptions:
    record_runs: int
    profile: bool
    check_nan: bool
    checks_every_nan: bool
    compare: bool
    fallback: bool
    @staticmethod
    def from_environment() -> ExecOptions: ...
    def set_record_folder(self, path: bytes, /) -> None: ...
    def set_record_limit(self, size: str, /) -> None: ...
    @property
    def monitors(self) -> bool: ...

class Launcher:
    def __init__(self, options: ExecOptions, /) -> None: ...
    def environment(self) -> dict[bytes, bytes]: ...
    def summary(self) -> str: ...

class Monitor:
    def run(
        self,
        session: Session,
        names: list[str],
        feeds: dict[str, NativeValue],
        out: dict[str, NDArray[Any]],
        check: Callable[[], None] | None,
        /,
    ) -> list[Any]: ...
    @staticmethod
    def last_overhead() -> int: ...
    def note_peer_start(self, nanoseconds: int, /) -> None: ...
    def note_comparison(
        self, own: int, peer: int, differences: list[tuple[str, float, float]], /
    ) -> None: ...

def open_monitor(session: Session, start_nanoseconds: int, /) -> Monitor | None: ...
def read_ort_config(look_up: Callable[[str], str | None], /) -> tuple[int, str | None]: ...
def dtype_of_code(code: int, /) -> np.dtype[Any]: ...
def onnx_type_of(dtype: np.dtype[Any], /) -> tuple[int, str]: ...
def read_feeds(session: Session, path: bytes, /) -> dict[str, Any]: ...
def stream_tensors(
    observer: Observer,
    names: list[str],
    feeds: dict[str, NativeValue],
    receive: Callable[[str, NDArray[Any]], None],
    /,
) -> None: ...
def selected_nodes(
    session: Session, selectors: list[str], feeds: dict[str, NativeValue], /
) -> set[str]: ...
def kernel_times(
    session: Session, feeds: dict[str, NativeValue], runs: int, /
) -> tuple[float, list[tuple[list[str], float]], int]: ...
def reserve_output(path: bytes, /) -> None: ...
def write_file(path: bytes, contents: bytes, /) -> None: ...
def move_file(source: bytes, target: bytes, /) -> None: ...
def list_passes() -> str: ...
def supported_ops() -> list[str]: ...
def open_session(model: bytes, is_path: bool, options: Options, /) -> Session: ...
def compile_library(
    model: bytes, is_path: bool, output: bytes, options: Options, /
) -> list[bytes]: ...
def inspect(model: bytes, is_path: bool, ir: bool, options: Options, /) -> tuple[str, str]: ...
def simplify(
    model: bytes, is_path: bool, output: bytes, options: Options, /
) -> tuple[tuple[dict[str, int], int, int], tuple[dict[str, int], int, int], bytes]: ...
def compile_text(
    model: bytes, is_path: bool, stage: str, output: bytes, options: Options, /
) -> str: ...
def from_dlpack(array: object, /) -> NDArray[Any]: ...
