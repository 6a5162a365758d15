"""Records a PyTorch run, for `diff` to compare an exported model with.

    glassine.torch.capture(network.eval(), (image,), path="pytorch.npz")

This file needs only NumPy and PyTorch, so it can be copied to where the network is.
"""

import inspect
import os
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch


class Capture(dict[str, NDArray[Any]]):
    """Arrays in the order in which they came to exist.

    An input is `#input:NAME`. A module's output is `PATH#CALL`, where calls count from 0 and the
    outermost path is empty. One of several outputs has its key or index too: `encoder#0:1`.
    The first argument of a module with weights is `PATH#CALL.input`, unless it is there already.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.npz` file."""
        # `numpy.savez` would append to a name that lacks its extension.
        with zipfile.ZipFile(path, "w") as archive:
            for name, array in self.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array)


def capture(
    module: "torch.nn.Module",
    args: object = (),
    kwargs: Mapping[str, object] | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
) -> Capture:
    """Calls the module, and returns its inputs and the outputs of it and of each submodule.

    `args` is a tuple, a single argument, or a mapping of keywords. With `path`, the result is also
    saved there.
    """
    import torch

    if isinstance(args, Mapping):
        kwargs = {**args, **(kwargs or {})}
        args = ()
    positional = tuple(args) if isinstance(args, tuple | list) else (args,)
    if any(part.training for part in module.modules() if _behaves_by_mode(part)):
        warnings.warn(
            "the module is in training mode, and exports are not: call .eval() first", stacklevel=2
        )

    record, calls = Capture(), Counter[str]()
    bound = inspect.signature(module.forward).bind(*positional, **(kwargs or {}))
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        # The TorchScript exporter makes inputs of numbers too, even of defaults.
        if isinstance(value, int | float):
            record[f"#input:{name}"] = np.asarray(value)
        is_keywords = isinstance(value, dict) and value.keys() <= (kwargs or {}).keys()
        for key, array in _arrays(value, "" if is_keywords else name):
            record[f"#input:{key}"] = array

    seen = set(map(_fingerprint, record.values()))

    def keep(name: str, _module: object, _inputs: object, output: object) -> None:
        for key, array in _arrays(output, ""):
            record[f"{name}#{calls[name]}{':' if key else ''}{key}"] = array
            seen.add(_fingerprint(array))
        calls[name] += 1

    # Without these, a mistake between two modules, as in a residual sum, would show in the next.
    def keep_input(name: str, _module: object, inputs: tuple[object, ...]) -> None:
        if inputs and isinstance(inputs[0], torch.Tensor) and inputs[0].is_floating_point():
            for _, array in _arrays(inputs[0], ""):
                if _fingerprint(array) not in seen:
                    record[f"{name}#{calls[name]}.input"] = array
                    seen.add(_fingerprint(array))

    hooks = []
    try:
        for name, part in module.named_modules():
            hooks.append(part.register_forward_hook(partial(keep, name)))
            if name and next(part.parameters(recurse=False), None) is not None:
                hooks.append(part.register_forward_pre_hook(partial(keep_input, name)))
        with torch.no_grad():
            module(*positional, **(kwargs or {}))
    finally:
        for hook in hooks:
            hook.remove()
    if path is not None:
        record.save(path)
    return record


def _fingerprint(array: NDArray[Any]) -> int:
    return hash((array.shape, array.tobytes()))


def _behaves_by_mode(module: "torch.nn.Module") -> bool:
    return any(kind in type(module).__name__ for kind in ("Dropout", "BatchNorm"))


def _arrays(value: object, key: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """The tensors within a value, as copies, since a later op may write over them in place."""
    import torch

    if isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        if tensor.is_quantized:
            tensor = tensor.dequantize()
        if tensor.is_complex():
            tensor = torch.view_as_real(tensor)
        # NumPy has no bfloat16 or float8.
        if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64):
            tensor = tensor.float()
        if not tensor.is_nested:
            yield key, tensor.to_dense().numpy().copy()
    elif isinstance(value, Mapping | tuple | list):
        for part, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _arrays(item, f"{key}.{part}" if key else str(part))
