"""PyTorch's two ONNX exporters behind one signature, and the command line of the scripts here.

`bench.models` runs those scripts in the export environment.
"""

import argparse
import inspect
import runpy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

# A name for each dynamic axis, by its position.
Axes = dict[int, str]

# This environment lacks the package's native half, which that file does not need.
capture = runpy.run_path(str(Path(__file__).parents[2] / "python/glassine/torch.py"))["capture"]


@dataclass(frozen=True)
class Signature:
    """Inputs, in the order of the network's arguments, and outputs.

    Dynamo takes an axis of size 0 or 1 in an example for a constant, so examples avoid those.
    """

    inputs: dict[str, tuple[torch.Tensor, Axes]]
    outputs: dict[str, Axes]

    @property
    def examples(self) -> tuple[torch.Tensor, ...]:
        return tuple(example for example, _ in self.inputs.values())

    @property
    def names(self) -> dict[str, list[str]]:
        return {"input_names": list(self.inputs), "output_names": list(self.outputs)}

    @property
    def input_axes(self) -> dict[str, Axes]:
        return {name: axes for name, (_, axes) in self.inputs.items()}


class Adapter(nn.Module):
    """Calls a model of `transformers` by keyword, and returns the fields that a signature names."""

    def __init__(self, model: nn.Module, signature: Signature) -> None:
        super().__init__()
        self.model = model
        self.signature = signature

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.signature.inputs, inputs, strict=True)))
        return tuple(result[name] for name in self.signature.outputs)


def torchscript(
    network: nn.Module, signature: Signature, path: Path, *, opset: int = 17, **options: bool
) -> None:
    warnings.filterwarnings("ignore", "You are using the legacy TorchScript")
    torch.onnx.export(
        network.eval(),
        signature.examples,
        path,
        **signature.names,
        dynamic_axes=signature.input_axes | signature.outputs,
        opset_version=opset,
        dynamo=False,
        **options,
    )


def dynamo(
    network: nn.Module, signature: Signature, path: Path, *, opset: int = 20, **options: bool
) -> None:
    """By default, weights go in a file beside `path`."""
    axes = tuple(signature.input_axes.values())
    takes_any_number = inspect.getfullargspec(network.forward).varargs is not None
    torch.onnx.export(
        network.eval(),
        signature.examples,
        path,
        **signature.names,
        dynamic_shapes=(axes,) if takes_any_number else axes,
        opset_version=opset,
        dynamo=True,
        verbose=False,
        **options,
    )


def main(*writers: Callable[..., None]) -> None:
    """Calls the writer that the command line names, with the paths that follow."""
    by_name = {writer.__name__: writer for writer in writers}
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=by_name)
    parser.add_argument("output", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*")
    args = parser.parse_args()
    with torch.no_grad():
        by_name[args.name](args.output, *args.inputs)
