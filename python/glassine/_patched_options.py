"""ONNX Runtime's `SessionOptions` in a patched program, where either engine may get them."""

import functools
from collections.abc import Callable
from typing import Any

from glassine._errors import Error
from glassine._settings import SessionOptions, file_requests

#: The methods whose effects ONNX Runtime's class does not show.
_SETTERS = [name for name in vars(SessionOptions) if name.startswith(("add_", "register_", "set_"))]


def noting_calls(theirs: type) -> type:
    """A subclass of ONNX Runtime's class that lists the calls of those methods in `_calls`."""

    def noted(name: str) -> Callable[..., object]:
        method = getattr(theirs, name)

        @functools.wraps(method)
        def call(self: object, *arguments: object, **keywords: object) -> object:
            result = method(self, *arguments, **keywords)
            vars(self)["_calls"] = [*getattr(self, "_calls", ()), (name, arguments, keywords)]
            return result

        return call

    members = {name: noted(name) for name in _SETTERS if hasattr(theirs, name)}
    return type("SessionOptions", (theirs,), {**members, "_calls": (), "__module__": "onnxruntime"})


def glassine_settings(given: Any) -> Any:  # noqa: ANN401
    """The same options for Glassine. Raises `Error` if only ONNX Runtime can honour them."""
    if given is not None and (requests := file_requests(given)):
        raise Error(f"Glassine does not support {requests[0]}")
    if not hasattr(given, "_calls"):
        return given
    settings = SessionOptions(given.intra_op_num_threads)
    for name, arguments, keywords in given._calls:
        getattr(settings, name)(*arguments, *keywords.values())
    return settings
