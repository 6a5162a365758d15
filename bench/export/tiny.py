"""Writes the tiny exports that the tests keep, so that they need no PyTorch.

In the export environment: python bench/export/tiny.py tiny_exports tests/exports
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import exporters
import onnx
import text
import torch
import transformers
from exporters import Adapter, Signature
from torch import nn
from torchvision import ops

Case = tuple[nn.Module, Signature]

TRANSFORMER = {
    "vocab_size": 40,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "max_position_embeddings": 48,
}
IMAGE = {0: "batch", 2: "height", 3: "width"}


def bert() -> Case:
    signature = text.encoder_signature()
    model = transformers.BertModel(transformers.BertConfig(**TRANSFORMER))
    return Adapter(model, signature), signature


def llama() -> Case:
    config = transformers.LlamaConfig(**TRANSFORMER, num_key_value_heads=2)
    return text.Decoder(transformers.LlamaForCausalLM(config)), text.decoder_signature(config)


class Segmenter(nn.Module):
    """Goes down and up again, to the size of its image."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.down = nn.Sequential(
            nn.MaxPool2d(3, 2, 1), nn.Conv2d(8, 8, 3, 2, 1, groups=8), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.up = nn.ConvTranspose2d(8, 4, 2, 2)
        self.head = nn.Conv2d(12, 3, 3, padding=1, padding_mode="reflect")

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        fine = self.stem(inputs[0])
        coarse = self.down(fine)
        enlarged = nn.functional.interpolate(self.up(coarse), fine.shape[2:], mode="bilinear")
        return self.head(torch.cat([fine, enlarged], 1)).softmax(1), coarse.mean((2, 3))


def cnn() -> Case:
    image = {"image": (torch.randn(2, 3, 20, 28), IMAGE)}
    return Segmenter(), Signature(image, {"classes": IMAGE, "summary": {0: "batch"}})


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 5, num_layers=2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(10, 7, batch_first=True)
        self.head = nn.Linear(7, 3)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        steps, (_, cell) = self.lstm(inputs[0])
        return self.head(self.gru(steps)[0]), cell


def recurrent() -> Case:
    steps = {"steps": (torch.randn(2, 9, 6), text.TOKENS)}
    return Recurrent(), Signature(steps, {"tags": text.TOKENS, "cell": {1: "batch"}})


class Scripted(nn.Module):
    """A counted loop that branches and fills a list, then a loop whose tensor grows."""

    def __init__(self) -> None:
        super().__init__()
        self.rise = nn.Linear(6, 6)
        self.fall = nn.Linear(6, 6)
        self.head = nn.Linear(6, 3)

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        state = torch.zeros(6)
        states: list[torch.Tensor] = []
        for i in range(rows.size(0)):
            if bool(rows[i].sum() > 0):
                state = self.rise(state + rows[i]).tanh()
            else:
                state = self.fall(state - rows[i]).sigmoid()
            states.append(state)
        grown = rows
        while bool(grown.abs().sum() < 100):
            grown = torch.cat([grown, grown.abs() + 1])
        return self.head(torch.stack(states)), grown


ROWS = {0: "rows"}


def scripted() -> Case:
    rows = {"rows": (torch.randn(4, 6), ROWS)}
    return torch.jit.script(Scripted()), Signature(rows, {"states": ROWS, "grown": {0: "grown"}})


class Conditional(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rise = nn.Linear(6, 6)
        self.fall = nn.Linear(6, 6)
        self.head = nn.Linear(6, 3)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        chosen = torch.cond(
            inputs[0].sum() > 0,
            lambda rows: self.rise(rows).tanh(),
            lambda rows: self.fall(rows).sigmoid(),
            inputs,
        )
        return self.head(chosen)


def cond() -> Case:
    return Conditional(), Signature({"rows": (torch.randn(4, 6), ROWS)}, {"chosen": ROWS})


class Detector(nn.Module):
    """Keeps the best boxes of a feature map, however many pass, and classifies each."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 6, 3, 2, 1)
        self.propose = nn.Conv2d(6, 5, 1)
        self.head = nn.Linear(6 * 2 * 2, 3)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = self.stem(inputs[0]).tanh()
        proposals = self.propose(features)[0].flatten(1).t()
        scores, best = proposals[:, 0].topk(12)
        passed = (scores > 0.3).nonzero()[:, 0]
        scores, shapes = scores[passed], (proposals[best[passed], 1:] * 5).sigmoid() * 9
        boxes = torch.cat([shapes[:, :2], shapes[:, :2] + shapes[:, 2:] + 1], 1)
        kept = ops.nms(boxes, scores, 0.3)
        regions = torch.cat([torch.zeros_like(boxes[kept, :1]), boxes[kept]], 1)
        pooled = ops.roi_align(features, regions, (2, 2), 0.5, sampling_ratio=2, aligned=True)
        return boxes[kept], scores[kept], self.head(pooled.flatten(1))


def detector() -> Case:
    image = {"image": (torch.randn(1, 3, 20, 28), {2: "height", 3: "width"})}
    found = {0: "detections"}
    return Detector(), Signature(image, {"boxes": found, "scores": found, "classes": found})


def randomized(make: Callable[[], Case]) -> Case:
    """Initial weights include zero biases and unit scales, which an engine could drop unseen."""
    torch.manual_seed(0)
    network, signature = make()
    for parameter in network.parameters():
        parameter.normal_(0.0, 0.3)
    return network, signature


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def frames(trace: str) -> list[str]:
    """A trace's lines that name a file, with paths from the checkout or from `site-packages`."""
    root = re.escape(str(Path(__file__).resolve().parents[2]))
    lines = [line for line in trace.splitlines() if re.search(r'\.py(", line |\(\d+\): )', line)]
    return [re.sub(rf'{root}/|[^"]*/(?=site-packages/)', "", line) for line in lines]


def trim(path: Path) -> None:
    """Cuts each node's notes down to its module and its innermost frames, for size."""
    model = onnx.load(path)
    for node in all_nodes(model.graph):
        node.doc_string = "\n".join(frames(node.doc_string)[:1])
        notes = {note.key: note.value for note in node.metadata_props}
        del node.metadata_props[:]
        if scopes := notes.get(key := "pkg.torch.onnx.name_scopes"):
            node.metadata_props.add(key=key, value=scopes)
        if trace := notes.get(key := "pkg.torch.onnx.stack_trace"):
            node.metadata_props.add(key=key, value="\n".join(frames(trace)[-2:]))
    del model.graph.metadata_props[:]
    onnx.save(model, path)


def tiny_exports(folder: Path) -> None:
    for make in (bert, llama, cnn, recurrent, scripted, detector):
        path = folder / f"{make.__name__}-torchscript.onnx"
        # Only a verbose export keeps source lines.
        exporters.torchscript(*randomized(make), path, verbose=True)
        trim(path)
    for make, opset in ((bert, 20), (llama, 23), (cnn, 20), (cond, 20), (detector, 20)):
        path = folder / f"{make.__name__}-dynamo.onnx"
        exporters.dynamo(*randomized(make), path, opset=opset, external_data=False)
        trim(path)
    tiny_captures(folder)


def tiny_captures(folder: Path) -> None:
    for make in (bert, cnn, recurrent):
        network, signature = randomized(make)
        exporters.capture(network.eval(), signature.examples, path=folder / f"{make.__name__}.npz")


if __name__ == "__main__":
    exporters.main(tiny_exports, tiny_captures)
