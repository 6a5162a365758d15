"""The session that a patched program gets when it asks for ONNX Runtime's."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from glassine import _native, _session
from glassine._arguments import Feeds, NativeValue, Options
from glassine._compat import replaced
from glassine._console import printable
from glassine._differences import difference
from glassine._errors import Error, InputError, InternalError, ModelError, RunError
from glassine._patched_options import glassine_settings
from glassine._settings import Provider, RunOptions, SessionOptions
from glassine._values import unwrap

#: Its threads would otherwise go on spinning, and take the cores from Glassine's run.
_STOP_SPINNING = "session.force_spinning_stop"


@functools.cache
def _say_once(message: str) -> None:
    """Not through `warnings`, whose filters are the program's."""
    print(f"glassine: warning: {printable(message)}", file=sys.stderr, flush=True)


@functools.cache
def _shared_error_class(ours: type) -> type:
    """Programs catch ONNX Runtime's exceptions, so this is also each that it may raise instead."""
    if not replaced:
        return ours
    from onnxruntime.capi import onnxruntime_pybind11_state as theirs

    others: tuple[type, ...] = (theirs.Fail, theirs.RuntimeException)
    if issubclass(ours, InputError):
        others = (ValueError,)
    elif issubclass(ours, ModelError):
        others = theirs.Fail, theirs.NoSuchFile, theirs.InvalidProtobuf, theirs.InvalidGraph
    members = {"__module__": "glassine", "__reduce__": lambda self: (ours, self.args)}
    return type(ours.__name__, (ours, theirs.InvalidArgument, *others), members)


def _answered_by_either(name: str) -> Any:  # noqa: ANN401
    ours = getattr(_session.InferenceSession, name)

    @functools.wraps(ours)
    def method(self: "InferenceSession", *arguments: object, **keywords: object) -> object:
        if self._glassine_fallback is None:
            return ours(self, *arguments, **keywords)
        return getattr(self._glassine_fallback, name)(*arguments, **keywords)

    return method


class InferenceSession(_session.InferenceSession):
    """Runs in Glassine, or in ONNX Runtime once Glassine has refused the model or its options."""

    #: ONNX Runtime's session, if that serves the runs.
    _glassine_fallback: Any = None
    # A copy from a pickle keeps these defaults.
    __monitor: _native.Monitor | None = None
    __peer: Any = None
    __has_run = False
    __path: str | None = None
    __arguments: tuple[Any, Any, Any, dict[str, Any]] = (None, None, None, {})

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **keywords: Any,  # noqa: ANN401
    ) -> None:
        start = time.perf_counter_ns()
        ours = {key: keywords.pop(key) for key in keywords.keys() & Options.__optional_keys__}
        settings = sess_options or sys.modules["onnxruntime"].SessionOptions()
        self.__arguments = settings, providers, provider_options, keywords
        if is_path := isinstance(path_or_bytes, str | os.PathLike):
            self.__path = os.path.join(os.getcwd(), os.fsdecode(path_or_bytes))
        # Programs lower the level to load sooner, and do not expect slower kernels for it.
        options = cast(Options, {"opt_level": 2} | ours)
        try:
            super().__init__(path_or_bytes, glassine_settings(settings), providers, **options)
        except (Error, InternalError) as refusal:
            self._model_path = os.fsdecode(path_or_bytes) if is_path else None
            self._model_bytes = None if is_path else cast(bytes, path_or_bytes)
            self.__fall_back(refusal)
        else:
            self.__monitor = _native.open_monitor(self._sess, time.perf_counter_ns() - start)
            if self.__monitor and replaced and _native.ExecOptions.from_environment().compare:
                self.__open_peer(path_or_bytes, self.__monitor)
        self._sess_options = settings

    def __open_theirs(self, model: object) -> Any:  # noqa: ANN401
        *arguments, keywords = self.__arguments
        return replaced["InferenceSession"](model, *arguments, **keywords)

    def __describe(self) -> str:
        return repr(self._model_path) if self._model_path else "a model from memory"

    def __fall_back(self, refusal: Exception, *run: Any) -> list[Any]:  # noqa: ANN401
        """Hands the model to ONNX Runtime, if that loads it and makes the `run` that is given."""
        if not replaced or not _native.ExecOptions.from_environment().fallback:
            if isinstance(refusal, ModelError):
                raise _shared_error_class(cast(type, ModelError))(*refusal.args) from None
            raise refusal
        # If it fails too, the program gets the exception that it expects.
        theirs = self.__open_theirs(self.__path or self._model_bytes)
        results = _run_theirs(theirs, *run) if run else []
        self._glassine_fallback = theirs
        _say_once(f"{self.__describe()} runs in ONNX Runtime instead: {refusal}")
        return results

    def __open_peer(self, model: object, monitor: _native.Monitor) -> None:
        settings = self.__arguments[0]
        try:
            settings.get_session_config_entry(_STOP_SPINNING)
        except RuntimeError:
            settings.add_session_config_entry(_STOP_SPINNING, "1")
        start = time.perf_counter_ns()
        try:
            self.__peer = self.__open_theirs(model)
        except Exception as error:
            _say_once(f"{self.__describe()} is not compared, as ONNX Runtime refuses it: {error}")
        monitor.note_peer_start(time.perf_counter_ns() - start)

    def _glassine_run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        if self._glassine_fallback is None:
            is_first, self.__has_run = not self.__has_run, True
            try:
                if self.__peer is None:
                    return super()._glassine_run(output_names, input_feed, run_options, out)
                return self.__compare(output_names, input_feed, run_options, out)
            except (InputError, RunError) as error:
                # ONNX Runtime overlooks some faults in a model, such as an input that is wrongly
                # declared a scalar. Later failures are the inputs' own, and must stay cheap.
                if is_first and not out:
                    with contextlib.suppress(Exception):
                        return self.__fall_back(error, output_names, input_feed, run_options)
                raise _shared_error_class(cast(type, type(error)))(*error.args) from error.__cause__
            except (Error, InternalError) as refusal:
                # Some models are compiled only once they have inputs.
                self.__fall_back(refusal)
        names = list(output_names or (port.name for port in self.get_outputs()))
        results = _run_theirs(self._glassine_fallback, names, input_feed, run_options)
        return [
            _written(name, result, out or {}) for name, result in zip(names, results, strict=True)
        ]

    def _glassine_execute(
        self,
        names: list[str],
        feeds: dict[str, NativeValue],
        arrays: dict[str, NDArray[Any]],
        check: Callable[[], None] | None,
    ) -> list[Any]:
        if self.__monitor is None:
            return super()._glassine_execute(names, feeds, arrays, check)
        return self.__monitor.run(self._sess, names, feeds, arrays, check)

    def __compare(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        monitor, expected = cast(_native.Monitor, self.__monitor), None
        # ONNX Runtime goes first, since Glassine's run may write over its inputs.
        start = time.perf_counter_ns()
        try:
            expected = _run_theirs(self.__peer, output_names, input_feed, run_options)
        except Exception as error:
            failure = f"{self.__describe()} has runs that are not compared: {type(error).__name__}"
        between = time.perf_counter_ns()
        results = super()._glassine_run(output_names, input_feed, run_options, out)
        own = time.perf_counter_ns() - between - monitor.last_overhead()
        if expected is None:
            _say_once(f"{failure} in ONNX Runtime")
        else:
            names = output_names or [port.name for port in self.__peer.get_outputs()]
            pairs = zip(names, results, expected, strict=True)
            differences = [(name, *difference(ours, theirs)) for name, ours, theirs in pairs]
            monitor.note_comparison(own, between - start, differences)
        return results

    get_inputs = _answered_by_either("get_inputs")
    get_outputs = _answered_by_either("get_outputs")
    get_overridable_initializers = _answered_by_either("get_overridable_initializers")
    get_modelmeta = _answered_by_either("get_modelmeta")
    get_providers = _answered_by_either("get_providers")
    get_provider_options = _answered_by_either("get_provider_options")
    set_providers = _answered_by_either("set_providers")
    end_profiling = _answered_by_either("end_profiling")
    get_profiling_start_time_ns = _answered_by_either("get_profiling_start_time_ns")


def _run_theirs(
    session: Any,  # noqa: ANN401
    names: Sequence[str] | None,
    input_feed: Feeds,
    run_options: RunOptions | None,
) -> list[Any]:
    feeds = {name: unwrap(value) for name, value in input_feed.items()}
    return list(session.run(names, feeds, run_options))


def _written(name: str, result: Any, out: Mapping[str, NDArray[Any]]) -> Any:  # noqa: ANN401
    """The output, as a view of its array in `out` if it has one."""
    if (memory := out.get(name)) is None:
        return result
    if (memory.dtype, memory.ndim) != (result.dtype, result.ndim) or any(
        np.greater(result.shape, memory.shape)
    ):
        raise InputError(
            f"output {name!r} is {result.dtype}{list(result.shape)}, which does not fit the "
            f"{memory.dtype}{list(memory.shape)} that it is to be written into"
        )
    index: tuple[Any, ...] = *map(slice, result.shape), ...
    corner = memory[index]
    corner[...] = result
    return corner
