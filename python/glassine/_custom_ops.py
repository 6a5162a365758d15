"""Ops that users write, and those that are registered for the whole process."""

import inspect
import os
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from glassine import _native
from glassine._errors import Error
from glassine._shape_rules import (
    NativeType,
    TensorType,
    declare_outputs,
    element_type_of,
    input_type,
)

ShapeRule = Callable[..., TensorType | Sequence[TensorType]]
Function = TypeVar("Function", bound=Callable[..., Any])
#: The opset, the number of outputs, and each attribute's name, kind and value.
NativeNode = tuple[int, int, list[tuple[str, int, NDArray[Any]]]]

# Two of custom_ops.h's kinds of attributes.
_STRING, _TENSOR = 3, 4
#: The runtime cuts a whole message at 4,095 bytes.
_MAX_MESSAGE_BYTES = 2000


class CustomNode(NamedTuple):
    """What a function or a shape rule gets for its parameter `node`, if it has one."""

    #: The version of the op's domain that the model imports.
    opset: int
    output_count: int


@dataclass(frozen=True, eq=False)
class CustomOp:
    """An op that a Python function computes.

    `function` takes the node's inputs as arrays and its attributes as keywords, and returns an
    array or a tuple of them. `shape_rule` does the same with a `TensorType` for each array. An
    input that is left out is None. `is_random` says that equal inputs may give different outputs.
    """

    __module__ = "glassine"

    domain: str
    op_type: str
    function: Callable[..., Any]
    shape_rule: ShapeRule
    _: KW_ONLY
    is_random: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.domain, str) or not isinstance(self.op_type, str):
            raise TypeError("a custom op's domain and op type are strings")
        if not callable(self.function) or not callable(self.shape_rule):
            raise TypeError("a custom op's function and shape rule must be callable")

    def __deepcopy__(self, memo: object) -> Self:
        """A copy of a session calls the same functions, and so shares their state."""
        return self

    @cached_property
    def _take_node(self) -> tuple[bool, bool]:
        return _takes_node(self.shape_rule), _takes_node(self.function)

    def _infer(
        self, inference: _native.Inference, inputs: list[NativeType | None], node: NativeNode
    ) -> None:
        types = [native and input_type(inference, native) for native in inputs]
        declare_outputs(inference, self.shape_rule(*types, **_keywords(node, self._take_node[0])))

    def _compute(self, inputs: list[NDArray[Any] | None], node: NativeNode) -> list[NDArray[Any]]:
        result = self.function(*inputs, **_keywords(node, self._take_node[1]))
        outputs = result if isinstance(result, tuple | list) else [result]
        return [_as_output(index, output) for index, output in enumerate(outputs)]


#: An op, or the path of a shared library of ops.
OpSource = CustomOp | str | os.PathLike[str]
CustomOps = OpSource | Sequence[OpSource]

#: By domain and op type, or by a library's path. The latest comes last.
_registered: dict[object, OpSource] = {}


def _takes_node(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # Some built-in functions have no signature.
        parameter = inspect.signature(function).parameters.get("node")
        return parameter is not None and parameter.kind == parameter.KEYWORD_ONLY
    return False


def _keywords(node: NativeNode, takes_node: bool) -> dict[str, Any]:
    opset, output_count, attributes = node
    keywords: dict[str, Any] = {"node": CustomNode(opset, output_count)} if takes_node else {}
    for name, kind, value in attributes:
        if kind == _STRING:
            keywords[name] = value.tobytes().decode(errors="surrogateescape")
        else:
            keywords[name] = value if kind == _TENSOR else value.tolist()
    return keywords


def _as_output(index: int, output: object) -> NDArray[Any]:
    if output is None:
        raise TypeError(f"output {index} is None")
    array = np.asarray(output)
    if element_type_of(array.dtype, index) == "string":
        for text in array.flat:
            if not isinstance(text, str | bytes):
                raise TypeError(f"output {index} holds objects, and {text!r} is not a string")
            if b"\0" in (text.encode() if isinstance(text, str) else text):
                raise ValueError(f"output {index} has a string with a null character")
    return array


def describe_failure(culprit: str, error: Exception) -> str:
    """The message with which the native module fails a node for an exception."""
    text = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0]
    encoded = text.strip().replace("\0", r"\0").encode(errors="backslashreplace")
    return f"{culprit} failed with {encoded[:_MAX_MESSAGE_BYTES].decode(errors='ignore')}"


def op_sources(ops: CustomOps | None) -> list[OpSource]:
    """The ops as a list, with absolute paths."""
    if not isinstance(ops, Sequence) or isinstance(ops, str):
        ops = [] if ops is None else [ops]
    sources: list[OpSource] = []
    for source in ops:
        if not isinstance(source, CustomOp | str | os.PathLike):
            raise TypeError(
                f"a custom op is a glassine.CustomOp or a library's path, not {source!r}"
            )
        sources.append(source if isinstance(source, CustomOp) else os.path.abspath(source))
    return sources


def _add(options: _native.Options, source: OpSource) -> None:
    if isinstance(source, CustomOp):
        _native.add_custom_op(options, source)
    elif b"\0" in (path := os.fsencode(source)):
        raise Error(f"the path {source!r} has a null character")
    else:
        _native.load_custom_ops(options, path)


def add_custom_ops(options: _native.Options, own: CustomOps | None) -> None:
    """Adds the environment's ops, the registered ones, and `own`, which the caller keeps alive."""
    _native.set_custom_ops_from_environment(options)
    for source in list(_registered.values()):
        _add(options, source)
    # The garbage collector cannot see a native reference, and so could never free an object whose
    # session calls one of its methods.
    for source in op_sources(own):
        _add(options, weakref.proxy(source) if isinstance(source, CustomOp) else source)


def _key_of(source: OpSource) -> object:
    return (source.domain, source.op_type) if isinstance(source, CustomOp) else source


def register_custom_ops(*ops: OpSource) -> None:
    """Gives ops, or libraries of them, to every session and compilation that starts from now on."""
    for source in op_sources(ops):
        # A wrong op fails here, and not in each later session.
        _add(_native.Options(), source)
        _registered.pop(_key_of(source), None)
        _registered[_key_of(source)] = source


def unregister_custom_ops() -> None:
    """Forgets all that is registered. Sessions that are open keep their ops."""
    _registered.clear()


def custom_op(
    domain: str, op_type: str, shape_rule: ShapeRule, *, is_random: bool = False
) -> Callable[[Function], Function]:
    """A decorator that registers a function as a `CustomOp`, and leaves it as it is."""

    def register(function: Function) -> Function:
        register_custom_ops(CustomOp(domain, op_type, function, shape_rule, is_random=is_random))
        return function

    return register


def get_include() -> str:
    """The folder to give a C compiler, so that it finds `glassine/custom_ops.h`."""
    return str(Path(_native.__file__).with_name("include"))
