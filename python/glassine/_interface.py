"""The rest of ONNX Runtime's session interface, in terms of one way to run."""

import abc
import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from glassine._arguments import Feeds
from glassine._binding import IOBinding
from glassine._compat import CPU_PROVIDER, ModelMetadata, NodeArg
from glassine._errors import GlassineWarning
from glassine._settings import Provider, RunOptions, missing_providers
from glassine._values import OrtValue

if TYPE_CHECKING:
    from concurrent.futures import Executor


@functools.cache
def _callers() -> "Executor":
    """The threads of `run_async`."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="glassine-run")


# A forked child has none of those threads.
os.register_at_fork(after_in_child=_callers.cache_clear)


class OrtInterface:
    """It has no metaclass, so that a user's subclass is free to have one."""

    @abc.abstractmethod
    def _glassine_run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        """As `run`, under a name that no user's subclass would take for a method of its own."""

    @abc.abstractmethod
    def get_inputs(self) -> list[NodeArg]: ...

    @abc.abstractmethod
    def get_outputs(self) -> list[NodeArg]: ...

    @abc.abstractmethod
    def get_overridable_initializers(self) -> list[NodeArg]: ...

    @abc.abstractmethod
    def get_modelmeta(self) -> ModelMetadata: ...

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = self._glassine_run(output_names, input_dict_ort_values, run_options, None)
        return [OrtValue(result) for result in results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread then calls `callback(outputs, user_data, error)`.

        The error is the message of a failure, or empty. The arrays must not change until then.
        """
        feeds = dict(input_feed)

        def work() -> None:
            try:
                results, message = self._glassine_run(output_names, feeds, run_options, None), ""
            except Exception as error:
                results, message = [], str(error) or type(error).__name__
            try:
                callback(results, user_data, message)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)

        _callers().submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run_in(self, run_options)

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any provider but the CPU."""
        for problem in missing_providers(providers or ()):
            warnings.warn(problem, GlassineWarning, stacklevel=2)

    def disable_fallback(self) -> None:
        """Has no effect, as there is no other provider to fall back on."""

    def enable_fallback(self) -> None:
        """Has no effect, as there is no other provider to fall back on."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Has no effect, as those only tune other providers."""

    def end_profiling(self) -> str:
        """Returns no file's name, as ONNX Runtime does when it has not profiled. See `profile`."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    # These are private in ONNX Runtime too, but packages read them. Some also assign to them.
    _inputs_meta = functools.cached_property(lambda self: self.get_inputs())
    _outputs_meta = functools.cached_property(lambda self: self.get_outputs())
    _model_meta = functools.cached_property(lambda self: self.get_modelmeta())
    _providers = functools.cached_property(lambda self: self.get_providers())
    _provider_options = functools.cached_property(lambda self: self.get_provider_options())
