"""ONNX Runtime's `IOBinding`: inputs and outputs that stay in place from one run to the next."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassine._errors import Error, InputError
from glassine._settings import RunOptions
from glassine._values import ElementType, OrtValue, dtype_of, require_cpu, unwrap

if TYPE_CHECKING:
    from glassine._interface import OrtInterface


def _array_at(
    name: str, address: int, element_type: ElementType, shape: Sequence[int]
) -> NDArray[Any]:
    dtype = dtype_of(element_type)
    if dtype.kind in "OSTU":
        raise InputError(f"{name!r} has strings, which cannot be bound by their address")
    if any(extent < 0 for extent in shape):
        raise InputError(f"{name!r} cannot have the shape {list(shape)}")
    if (size := math.prod(shape) * dtype.itemsize) == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InputError(f"{name!r} is bound to a null pointer")
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)


class IOBinding:
    """Holds the arguments of `run_with_iobinding`. Memory that is bound by address must outlive it.

    An output that is bound to memory is written there, and must have just that shape.
    """

    def __init__(self, session: "OrtInterface") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        #: None for an output that each run allocates.
        self._memory: dict[str, NDArray[Any] | None] = {}
        #: Of the last run. Until then, an output's memory stands for it.
        self._results: dict[str, Any] = {}
        inputs = session.get_inputs() + session.get_overridable_initializers()
        self._names = {
            "input": {port.name for port in inputs},
            "output": {port.name for port in session.get_outputs()},
        }

    @property
    def _iobinding(self) -> "IOBinding":
        """ONNX Runtime's class wraps another with the same methods, which packages reach for."""
        return self

    def _known(self, kind: str, name: str) -> str:
        if name not in self._names[kind]:
            choices = ", ".join(map(repr, sorted(self._names[kind])))
            raise InputError(f"the model has no {kind} {name!r}; it has {choices}")
        return name

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[self._known("input", name)] = unwrap(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, unwrap(ortvalue))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(name, buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._memory[self._known("output", name)] = self._results[name] = unwrap(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        memory = None
        if buffer_ptr is not None:
            if element_type is None or shape is None:
                raise ValueError(f"the memory for {name!r} needs an element_type and a shape")
            memory = _array_at(name, buffer_ptr, element_type, shape)
        self.bind_ortvalue_output(name, OrtValue(memory))

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._memory.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect, as the CPU has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """Has no effect, as the CPU has nothing to wait for."""

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return [OrtValue(result) for result in self._results.values()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [x.copy() if isinstance(x, np.ndarray) else x for x in self._results.values()]

    def _run_in(self, session: "OrtInterface", run_options: RunOptions | None) -> None:
        if session is not self._session:
            raise ValueError("the IOBinding belongs to another session")
        if not self._memory:
            raise Error("no output is bound\n  hint: call bind_output(name) for each that you want")
        out = {name: memory for name, memory in self._memory.items() if memory is not None}
        names = list(self._memory)
        results = dict(
            zip(names, session._glassine_run(names, self._inputs, run_options, out), strict=True)
        )
        for name, memory in out.items():
            if results[name].shape != memory.shape:
                raise InputError(
                    f"output {name!r} has the shape {list(results[name].shape)}, "
                    f"but is bound to memory of the shape {list(memory.shape)}"
                )
        self._results = results
