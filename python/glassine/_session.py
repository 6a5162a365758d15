"""Running models."""

import copy
import dataclasses
import operator
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from glassine import _native
from glassine._arguments import (
    Feeds,
    Model,
    NativeSamples,
    NativeValue,
    Options,
    Samples,
    as_value,
    each_sample,
    lasting_options,
    native_model,
    native_options,
    native_path,
)
from glassine._compat import ModelMetadata, NodeArg
from glassine._diff import Against, Diff, Extract, NameMap
from glassine._errors import Error, GlassineWarning, ModelError, RunError
from glassine._interface import OrtInterface
from glassine._onnxruntime import AllTensors, OrtLevel
from glassine._probes import CheckResult, ProbedTensors
from glassine._results import Profile, Report, Summary, Trace
from glassine._settings import (
    HINT_KEYWORDS,
    Provider,
    RunOptions,
    SessionOptions,
    file_requests,
    merge_settings,
    missing_providers,
    refuse_hidden_adapters,
    refuse_hidden_initializers,
)
from glassine._values import unwrap

#: The attributes that a pickle leaves out.
_REOPENED = ("_sess", "_model_bytes")


class Cache(NamedTuple):
    """An output that is an input with slices added or replaced, such as a decoder's keys."""

    past: str
    present: str
    axis: int
    #: Whether the output may be longer along the axis than the input.
    grows: bool


class InferenceSession(OrtInterface):
    """A compiled model, which any number of threads may run at once.

    The model is the path of an `.onnx` or `.onnxtxt` file or of a compiled library, the bytes of
    an `.onnx` file, or an `onnx.ModelProto`. Keywords take precedence over `sess_options`.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._sess_options = sess_options or SessionOptions()
        unmet = [f"{option} has no effect" for option in file_requests(self._sess_options)]
        for problem in missing_providers(providers or ()) + unmet:
            warnings.warn(problem, GlassineWarning, stacklevel=2)
        model, is_path = native_model(path_or_bytes)
        keywords = cast(Options, {k: x for k, x in options.items() if k not in HINT_KEYWORDS})
        merged = merge_settings(self._sess_options, keywords, is_path)
        self._options = lasting_options(merged)
        native = native_options(merged | self._options)
        # ONNX Runtime's own `SessionOptions` serves too, but does not show its overrides.
        self._overrides = dict(getattr(self._sess_options, "dims", {}))
        native.optional_dims = self._overrides.keys() - native.specialization.dims.keys()
        native.specialization.dims = self._overrides | native.specialization.dims
        self._model_path = os.fsdecode(model) if is_path else None
        self._path = os.path.join(os.getcwdb(), model) if is_path else None
        self._sess = _native.open_session(model, is_path, native)
        if not isinstance(self._sess_options, SessionOptions) and not self._sess.is_library:
            refuse_hidden_initializers(self._sess_options, self._sess.initializer_names)
        # These names are mangled, so that a subclass is free to use them.
        self.__observer = _native.Observer(self._sess)
        signature = self._sess.signature
        self.__types = {port.name: port.type for port in signature.inputs + signature.overridable}
        self.__outputs = frozenset(port.name for port in signature.outputs)

    def __getstate__(self) -> dict[str, Any]:
        """A model from a file is pickled as its path, and one from memory as its bytes."""
        state = {
            key: item
            for key, item in vars(self).items()
            if key not in _REOPENED and not key.startswith("_InferenceSession__")
        }
        state["_model"] = os.fsdecode(self._path) if self._path else self._sess.model()[0]
        state["_identity"] = self._identity()
        # ONNX Runtime's own class does not pickle, and `_options` has its relevant settings.
        if not isinstance(self._sess_options, SessionOptions):
            state["_sess_options"] = SessionOptions()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        rest = dict(state)
        model, identity = rest.pop("_model"), rest.pop("_identity")
        settings = SessionOptions(dims=rest["_overrides"])
        InferenceSession.__init__(self, model, settings, **rest["_options"])
        if self._identity() != identity:
            raise ModelError(f"{model!r} has changed since the session was pickled")
        vars(self).update(rest)

    @cached_property
    def _model_bytes(self) -> bytes | None:
        return None if self._model_path else self._sess.model()[0]

    def _identity(self) -> str | None:
        return None if self._sess.is_library else self._sess.identity

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None = None,
        *,
        out: Mapping[str, NDArray[Any]] | None = None,
    ) -> list[Any]:
        """Returns the tensors that are named, which need not be outputs, or else all outputs.

        The outputs in `out` are written into those arrays, which may be larger, and are returned as
        views of them. A cache whose input is such a view is extended in place.
        """
        return self._glassine_run(output_names, input_feed, run_options, out)

    def _glassine_run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names, such as [{output_names!r}]")
        check = None
        if run_options is not None:
            check = _termination_check(run_options)
            if not isinstance(run_options, RunOptions):
                refuse_hidden_adapters(self._sess.signature.overridable)
        names, feeds = list(output_names or ()), self._native_feeds(input_feed)
        return self._glassine_execute(
            names, feeds, {} if out is None else _destinations(out), check
        )

    def _glassine_execute(
        self,
        names: list[str],
        feeds: dict[str, NativeValue],
        arrays: dict[str, NDArray[Any]],
        check: Callable[[], None] | None,
    ) -> list[Any]:
        if not arrays:
            return self.__observer.run(names, feeds, check)
        if self.__outputs.issuperset(names):
            return self._sess.run_into(names, feeds, arrays, check)
        # Inner tensors take an observed run of their own, before the inputs are written to.
        tensors = dict(zip(names, self.__observer.run(names, feeds, check), strict=True))
        written = self._sess.run_into(list(arrays), feeds, arrays, check)
        tensors.update(zip(arrays, written, strict=True))
        return [tensors[name] for name in names]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """The scope of a call that writes files, none of which may be one that it reads."""
        with _native.FileLedger():
            self._sess.note_files()
            yield

    def probe(
        self,
        selectors: str | Sequence[str],
        input_feed: Feeds,
        each: Callable[[str, NDArray[Any]], object] | None = None,
    ) -> ProbedTensors:
        """Runs the model, and returns the inputs and outputs of the selected nodes.

        With `each`, they are passed to it as they come to exist, and are not kept.
        """
        tensors, recomputed = ProbedTensors(), set()

        def receive(name: str, array: NDArray[Any], is_recomputed: bool) -> None:
            if is_recomputed:
                recomputed.add(name)
            (each or tensors.__setitem__)(name, array)

        listed = [selectors] if isinstance(selectors, str) else list(selectors)
        self.__observer.probe(listed, self._native_feeds(input_feed), receive)
        tensors.recomputed = frozenset(recomputed)
        return tensors

    def check_nan(self, input_feed: Feeds, all: bool = False) -> CheckResult:
        """Finds the first node that makes a NaN or an infinity. `all` counts harmless ones too."""
        kind = _native.Check.EVERY_NAN if all else _native.Check.NAN
        return CheckResult._parse(*self.__observer.check(kind, self._native_feeds(input_feed)))

    def check_fp16(self, input_feed: Feeds) -> CheckResult:
        """Lists where the run would overflow float16, and the nodes to keep in float32."""
        return CheckResult._parse(
            *self.__observer.check(_native.Check.FLOAT16, self._native_feeds(input_feed))
        )

    def inspect(self, *, ir: bool = False) -> Summary:
        """The operators, kernels and memory layout, without a run."""
        return Summary._parse(*self._sess.inspect(ir))

    def profile(
        self,
        input_feed: Feeds,
        *,
        runs: int = 20,
        warmup: int = 3,
        by: Literal["kernel", "op", "module"] = "kernel",
        depth: int = 0,
        sort: Literal["time", "waste"] = "time",
        trace_out: str | os.PathLike[str] | None = None,
        out: Mapping[str, NDArray[Any]] | None = None,
    ) -> Profile:
        """Times each kernel. `trace_out` gets the runs for Perfetto, and `out` is as in `run`."""
        path, feeds = native_path(trace_out or ""), self._native_feeds(input_feed)
        with self._writing():
            result = self._sess.profile(
                feeds, _destinations(out), runs, warmup, by, depth, sort, path
            )
        return Profile._parse(*result)

    def trace(
        self,
        node: str,
        input_feed: Feeds,
        *,
        at: Sequence[int] | None = None,
        limit: int = 1000,
        optimized: bool = False,
    ) -> Trace:
        """Logs the statements of one node's loops, or those that the element `at` depends on."""
        indices = None if at is None else [operator.index(index) for index in at]
        feeds = self._native_feeds(input_feed)
        return Trace._parse(*self._sess.trace(feeds, node, indices, limit, optimized))

    def diff(
        self,
        input_feed: Feeds | None = None,
        against: "Against | InferenceSession" = "reference",
        *,
        samples: Samples | None = None,
        map: NameMap | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        save_repro: str | os.PathLike[str] | None = None,
        ort_level: OrtLevel = "all",
    ) -> Diff:
        """Finds the first node whose numbers are wrong, and whose fault that is.

        `against` is "reference" for the float64 interpreter, "onnxruntime" for that at `ort_level`,
        tensors by name or the path of their `.npz` file, or another model. `samples` is a folder of
        `.npz` files or an iterable of feeds. Without those or `input_feed`, the inputs are the ones
        saved with the tensors, as `glassine.torch.capture` does.
        """
        with self._writing(), self._comparison(against, map, rtol, atol, ort_level) as options:
            options.set_repro_folder(native_path(save_repro or ""))
            if input_feed is None and samples is None:
                input_feed = options.saved_inputs(self._sess)
            given = self._native_samples(input_feed, samples)
            return Diff._parse(*_native.diff(self._sess, given, options))

    @contextmanager
    def _comparison(
        self,
        against: "Against | InferenceSession",
        names: NameMap | None,
        rtol: float | None,
        atol: float | None,
        ort_level: OrtLevel,
    ) -> Iterator[_native.DiffOptions]:
        if not all(bound is None or bound >= 0 for bound in (rtol, atol)):
            raise Error(f"rtol and atol must be 0 or more, not {rtol} and {atol}")
        options = _native.DiffOptions()
        options.set_tolerance(rtol, atol)
        if isinstance(names, Mapping):
            options.map = dict(names)
        elif names is not None:
            options.read_map(native_path(names))

        with ExitStack() as stack:
            if isinstance(against, Mapping):
                types = {port.name: port.type for port in self._sess.signature.outputs}
                types |= self.__types
                options.set_tensors(
                    {key: as_value(key, item, types.get(key, "")) for key, item in against.items()}
                )
            elif against == "onnxruntime":
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                engine = AllTensors(*self._sess.model(), ort_level, folder)
                options.set_engine(engine, "ONNX Runtime")
            elif isinstance(against, str | os.PathLike):
                options.open(native_path(against), self._sess)
            else:
                if not isinstance(against, InferenceSession):
                    against = InferenceSession(against, custom_ops=self._options["custom_ops"])
                options.set_model(against._sess)
            yield options

    def report(
        self,
        path: str | os.PathLike[str],
        input_feed: Feeds | None = None,
        against: "Against | InferenceSession | None" = None,
        *,
        samples: Samples | None = None,
        runs: int | None = None,
        warmup: int | None = None,
        map: NameMap | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        ort_level: OrtLevel = "all",
    ) -> Report:
        """Writes the graph, time, memory, passes and ranges as one page, even if the run fails.

        With `against`, it has the error along the network too, as `diff` finds it. A notebook shows
        the result as the page itself.
        """
        if against is None and (map, rtol, atol) != (None, None, None):
            raise Error("there is nothing to compare with\n  hint: pass `against`")
        # A report goes through them several times, and an iterator may reuse their arrays.
        if isinstance(samples, Iterator):
            samples = [copy.deepcopy(feeds) for feeds in samples]
        file, given = native_path(path), self._native_samples(input_feed, samples)
        with self._writing(), ExitStack() as stack:
            options = None
            if against is not None:
                options = stack.enter_context(self._comparison(against, map, rtol, atol, ort_level))
            result = Report._parse(*_native.report(self._sess, given, file, runs, warmup, options))
        return dataclasses.replace(result, _file=Path(path).absolute())

    def extract(
        self,
        folder: str | os.PathLike[str],
        input_feed: Feeds,
        *,
        outputs: str | Sequence[str],
        inputs: str | Sequence[str] = (),
    ) -> Extract:
        """Writes the nodes between the tensors as a model, with the values that its inputs have."""
        starts, ends = ([x] if isinstance(x, str) else list(x) for x in (inputs, outputs))
        feeds = self._native_feeds(input_feed)
        with self._writing():
            written = _native.extract(self._sess, feeds, starts, ends, native_path(folder))
        return Extract._parse(*written)

    def _native_samples(self, input_feed: Feeds | None, samples: Samples | None) -> NativeSamples:
        if samples is None:
            return self._native_feeds(input_feed or {})
        if input_feed is not None:
            raise Error("give either `input_feed` or `samples`, and not both")
        if isinstance(samples, str | os.PathLike):
            return native_path(samples)
        return lambda: (self._native_feeds(feeds) for feeds in each_sample(samples))

    def _native_feeds(self, input_feed: Feeds) -> dict[str, NativeValue]:
        return {
            name: value
            if isinstance(value, np.ndarray)
            else as_value(name, unwrap(value), self.__types.get(name, ""))
            for name, value in input_feed.items()
        }

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that must be fed."""
        return _node_args(self._sess.signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._sess.signature.outputs)

    def get_caches(self) -> list[Cache]:
        """The outputs that `run` can extend in place."""
        return [Cache(*fields) for fields in self._sess.caches()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return _node_args(self._sess.signature.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._sess.metadata
        return ModelMetadata(
            producer_name=metadata.producer,
            graph_name=metadata.graph_name,
            domain=metadata.domain,
            description=metadata.description,
            graph_description=metadata.graph_description,
            version=metadata.version,
            custom_metadata_map=metadata.properties,
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options


def _destinations(out: object) -> dict[str, NDArray[Any]]:
    if out is not None and not isinstance(out, Mapping):
        raise TypeError("out is a dict from the names of outputs to arrays")
    return dict(out or {})


def _termination_check(run_options: RunOptions) -> Callable[[], None]:
    def check() -> None:
        if run_options.terminate:
            raise RunError("the run was stopped, since RunOptions.terminate is set")

    check()
    return check


def _node_args(ports: list[_native.Declaration]) -> list[NodeArg]:
    return [
        NodeArg(
            port.name,
            port.type,
            [
                (dim.name or None) if dim.value is None else dim.value
                for dim in (
                    port.held_shape if port.type.startswith("optional") else port.shape or ()
                )
            ],
        )
        for port in ports
    ]
