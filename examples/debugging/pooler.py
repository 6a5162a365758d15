"""Writes pooler.onnx, an export with a length traced into it, and pooler.npz. Needs PyTorch."""

import torch
from torch import nn

import glassine


class MeanPool(nn.Module):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens.sum(0) / len(tokens)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode, self.pool, self.head = nn.Linear(4, 8), MeanPool(), nn.Linear(8, 2)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.pool(self.encode(tokens)))


torch.manual_seed(0)
network = Classifier().eval()
torch.onnx.export(
    network,
    (torch.randn(7, 4),),
    "pooler.onnx",
    input_names=["tokens"],
    dynamic_axes={"tokens": {0: "length"}},
    dynamo=False,
)
glassine.torch.capture(network, torch.randn(12, 4), path="pooler.npz")
