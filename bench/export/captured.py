"""Exports networks for small images, each with a capture of PyTorch's run beside it."""

from collections.abc import Callable
from pathlib import Path

import exporters
import timm
import torch
import transformers
from exporters import Adapter, Signature
from torch import nn


def write(
    network: nn.Module, signature: Signature, path: Path, export: Callable[..., None]
) -> None:
    torch.manual_seed(0)
    image = torch.randn(1, *signature.examples[0].shape[1:])
    exporters.capture(network.eval(), image, path=path.with_suffix(".capture.npz"))
    export(network, signature, path, opset=20)


def dinov2(path: Path) -> None:
    """The image is not of the trained size, so the position embeddings are resized."""
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    signature = Signature(
        {"pixel_values": (torch.zeros(2, 3, 56, 70), {0: "batch", 2: "height", 3: "width"})},
        {"last_hidden_state": {0: "batch", 1: "tokens"}},
    )
    write(Adapter(model, signature), signature, path, exporters.torchscript)


def resnet50(path: Path) -> None:
    signature = Signature(
        {"image": (torch.zeros(2, 3, 64, 64), {0: "batch"})}, {"logits": {0: "batch"}}
    )
    network = timm.create_model("resnet50.a1_in1k", pretrained=True)
    write(network, signature, path, exporters.torchscript)


if __name__ == "__main__":
    exporters.main(dinov2, resnet50)
