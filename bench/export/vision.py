"""Exports image classifiers."""

from pathlib import Path

import exporters
import timm
import torch
import torchvision
import transformers
from exporters import Adapter, Signature
from torch import nn

IMAGE_SHAPE = (3, 224, 224)


def classifier(image: str) -> Signature:
    return Signature(
        {image: (torch.zeros(2, *IMAGE_SHAPE), {0: "batch"})}, {"logits": {0: "batch"}}
    )


def load_resnet50() -> nn.Module:
    return timm.create_model("resnet50.a1_in1k", pretrained=True)


def resnet50(path: Path) -> None:
    exporters.torchscript(load_resnet50(), classifier("image"), path)


def resnet50_dynamo(path: Path) -> None:
    exporters.dynamo(load_resnet50(), classifier("image"), path)


def resnet50_capture(path: Path) -> None:
    torch.manual_seed(0)
    exporters.capture(load_resnet50().eval(), torch.randn(1, *IMAGE_SHAPE), path=path)


def mobilenetv2(path: Path) -> None:
    """torchvision's architecture with random weights that behave like trained ones.

    As initialised, the network has unit scales, zero biases and activations that die away, so an
    engine could drop a bias or ReLU6's upper bound and still give the right answer.
    """
    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.uniform_(0.5, 2.0)
            layer.bias.normal_(1.0, 1.0)
            layer.momentum = 1.0  # The statistics become those of the one batch below.
        elif isinstance(layer, nn.Linear):
            layer.bias.normal_(0.0, 0.1)
    network.train()(torch.randn(16, *IMAGE_SHAPE))
    # ResNet-50 arrives folded, so this one keeps its BatchNormalization nodes for the engine.
    exporters.torchscript(network, classifier("image"), path, do_constant_folding=False)


def mobilenetv2_trained(path: Path) -> None:
    """The speed of 8-bit products depends on the weights, so those are measured on trained ones."""
    network = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True)
    exporters.torchscript(network, classifier("image"), path)


def vit(path: Path) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    signature = classifier("pixel_values")
    exporters.dynamo(Adapter(model, signature), signature, path)


if __name__ == "__main__":
    exporters.main(
        resnet50, resnet50_dynamo, resnet50_capture, mobilenetv2, mobilenetv2_trained, vit
    )
