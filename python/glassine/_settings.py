"""ONNX Runtime's options. Each one works, is a hint that changes no result, or is refused."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from glassine import _native
from glassine._arguments import Options
from glassine._compat import CPU_PROVIDER, unpatched_onnxruntime
from glassine._errors import Error

Provider = str | tuple[str, Mapping[str, Any]]

#: Keywords of ONNX Runtime's `InferenceSession` that tune only its own optimiser and providers.
HINT_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")

#: Programs pass on all that ONNX Runtime says it has, and the second runs no model by itself.
_PLAIN_PROVIDERS = (CPU_PROVIDER, "AzureExecutionProvider")
_REPLACING_HINT = "make the initializer an input of the model, and pass bind={name: array}"


class GraphOptimizationLevel(enum.IntEnum):
    """`ORT_DISABLE_ALL` is `opt_level=0`, and every other level is 2."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refuse(option: str, hint: str = "") -> NoReturn:
    raise Error(f"Glassine does not support {option}" + (hint and f"\n  hint: {hint}"))


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise _NoSuchEntry(f"the configuration has no entry {key!r}")
    return entries[key]


class _NoSuchEntry(KeyError, RuntimeError):
    """ONNX Runtime raises `RuntimeError` for it."""


@dataclass(slots=True)
class SessionOptions:
    """The first two fields count. The rest tune only ONNX Runtime."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL

    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    # These ask for files that a session does not write, so it warns of them.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    dims: dict[str, int] = field(default_factory=dict)
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    profile_file_prefix: str = "onnxruntime_profile_"
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """Fixes the dimension, if the model has it."""
        self.dims[name] = value

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def has_providers(self) -> bool:
        return False

    def add_free_dimension_override_by_denotation(self, denotation: str, value: int) -> None:
        """A hint: the dimension stays open, and so takes this size too."""

    def set_provider_selection_policy(self, policy: object) -> None:
        """A hint: there is only the CPU to select."""

    def set_provider_selection_policy_delegate(self, delegate: object) -> None:
        """A hint: there is only the CPU to select."""

    def clear_ep_context_data_read_func(self) -> None:
        """Has no effect, as none can be set."""

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        if name != CPU_PROVIDER:
            _refuse(f"SessionOptions.add_provider for {name!r}", "it runs on the CPU")

    def add_provider_for_devices(self, *arguments: object) -> NoReturn:
        _refuse("SessionOptions.add_provider_for_devices", "it runs on the CPU")

    def add_initializer(self, name: str, value: object) -> NoReturn:
        _refuse(f"SessionOptions.add_initializer, which is given {name!r}", _REPLACING_HINT)

    def add_external_initializers(self, *arguments: object) -> NoReturn:
        _refuse("SessionOptions.add_external_initializers", _REPLACING_HINT)

    def add_external_initializers_from_files_in_memory(self, *arguments: object) -> NoReturn:
        _refuse(
            "SessionOptions.add_external_initializers_from_files_in_memory",
            "write the files to a folder, and pass it as external_data_folder",
        )

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse("SessionOptions.register_custom_ops_library")

    def set_ep_context_data_read_func(self, *arguments: object, **keywords: object) -> NoReturn:
        _refuse("SessionOptions.set_ep_context_data_read_func")

    def set_load_cancellation_flag(self, cancels: bool) -> None:
        if cancels:
            _refuse("SessionOptions.set_load_cancellation_flag", "Ctrl-C stops a compilation")


@dataclass(slots=True)
class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that have these options."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        _refuse("RunOptions.add_active_adapter", "feed the adapter's tensors as inputs")


def _config_entry(settings: SessionOptions, key: str) -> str | None:
    try:
        return settings.get_session_config_entry(key)
    except RuntimeError:
        return None


def merge_settings(settings: SessionOptions, options: Options, is_path: bool) -> Options:
    """The keywords, and what the settings add to them, apart from dimensions."""
    threads, data_folder = _native.read_ort_config(lambda key: _config_entry(settings, key))
    merged = options.copy()
    if merged.get("threads") is None:
        merged["threads"] = settings.intra_op_num_threads or threads
    level = int(settings.graph_optimization_level)
    if merged.get("opt_level") is None and level == GraphOptimizationLevel.ORT_DISABLE_ALL:
        merged["opt_level"] = 0
    if merged.get("external_data_folder") is None and not is_path:
        merged["external_data_folder"] = data_folder
    return merged


def missing_providers(providers: Sequence[Provider]) -> list[str]:
    """A warning for each provider that a model cannot run on."""
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers]
    return [
        f"the provider {name!r} is not available, so the model runs on the CPU"
        for name in names
        if name not in _PLAIN_PROVIDERS
    ]


def file_requests(settings: SessionOptions) -> list[str]:
    """The options that are set and that ask for files, which only ONNX Runtime writes."""
    options = "enable_profiling", "optimized_model_filepath"
    return [f"SessionOptions.{option}" for option in options if getattr(settings, option)]


@contextmanager
def _writing_no_files(settings: SessionOptions) -> Iterator[None]:
    saved = settings.enable_profiling, settings.optimized_model_filepath
    settings.enable_profiling, settings.optimized_model_filepath = False, ""
    try:
        yield
    finally:
        settings.enable_profiling, settings.optimized_model_filepath = saved


def refuse_hidden_initializers(settings: SessionOptions, names: Callable[[], list[str]]) -> None:
    """For ONNX Runtime's own `SessionOptions`, which does not show the weights that it replaces.

    It does refuse to replace one twice. So each of the model's `names` is tried on a copy of the
    settings, which only a session can make.
    """
    from onnxruntime.datasets import get_example

    onnxruntime = unpatched_onnxruntime()
    try:
        with _writing_no_files(settings):
            tiny = onnxruntime.InferenceSession(get_example("mul_1.onnx"), settings, [CPU_PROVIDER])
    except Exception as error:
        if "initializer" not in str(error).lower():
            raise Error(f"ONNX Runtime refuses these SessionOptions: {error}") from error
        _refuse("SessionOptions.add_external_initializers", _REPLACING_HINT)
    copy = tiny.get_session_options()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(1, np.float32))
    for name in dict.fromkeys(names()):
        try:
            copy.add_initializer(name, value)
        except Exception:
            SessionOptions().add_initializer(name, value)


def refuse_hidden_adapters(overridable: list[_native.Declaration]) -> None:
    """For ONNX Runtime's own `RunOptions`, which does not show its LoRA adapters.

    An adapter feeds inputs with a default and an open dimension, so other models can have none.
    """
    for port in overridable:
        if any(dim.value is None for dim in port.shape or ()):
            _refuse(
                f"onnxruntime.RunOptions here, since add_active_adapter may set {port.name!r}",
                "use glassine.RunOptions, and feed an adapter's tensors as inputs",
            )
