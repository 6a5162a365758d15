"""Models with real samples, and each task's own measure of agreement with the original."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pydoc_data.topics import topics

import numpy as np
from PIL import Image, ImageDraw
from tokenizers import CompiledTokenizer, Tokenizer

from bench import Feeds, models
from bench.models import sources

#: Photographs in scikit-image's package, all in the public domain or under CC0.
_PHOTOGRAPHS = "astronaut.png chelsea.png coffee.png rocket.jpg motorcycle_left.png camera.png"

Outputs = Sequence[np.ndarray]


@dataclass(frozen=True)
class Task:
    model: str
    samples: Callable[[], Iterator[Feeds]]
    measure: str
    #: From the first output of each sample, for a model and then for the original.
    agreement: Callable[[Outputs, Outputs], float]


def sentences() -> list[str]:
    """Those of Python's language reference, in a fixed random order."""
    prose = " ".join(" ".join(topics.values()).split())
    found = sorted(set(re.findall(r"[A-Z][a-z][A-Za-z ,()-]{40,300}\.", prose)))
    return [found[number] for number in np.random.default_rng(0).permutation(len(found))]


def _tokenizer(model: str) -> CompiledTokenizer:
    return Tokenizer.from_file(str(models.companion(model, "tokenizer.json"))).compile()


def texts() -> Iterator[Feeds]:
    tokenizer = _tokenizer("minilm")
    for sentence in itertools.cycle(sentences()):
        encoding = tokenizer.encode(sentence)
        ids = np.int64([encoding.ids[: sum(encoding.attention_mask)]])
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def crops() -> Iterator[Feeds]:
    pictures, rng = [], np.random.default_rng(0)
    for name in _PHOTOGRAPHS.split():
        source = sources.Wheel("scikit-image==0.26.0", f"skimage/data/{name}")
        pictures.append(Image.open(sources.obtain(source, sources.folder() / name)).convert("RGB"))
    for picture in itertools.cycle(pictures):
        side = int(min(picture.size) * rng.uniform(0.5, 1))
        left, top = (rng.integers(size - side + 1) for size in picture.size)
        crop = picture.crop((left, top, left + side, top + side)).resize((224, 224))
        pixels = (np.asarray(crop) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


def printed_lines() -> Iterator[Feeds]:
    rng = np.random.default_rng(0)
    for sentence in sentences():
        line = Image.new("L", (320, 48), int(rng.integers(190, 256)))
        ink, size = int(rng.integers(0, 70)), int(rng.integers(24, 33))
        ImageDraw.Draw(line).text((6, 6), sentence[:18], ink, font_size=size)
        pixels = np.asarray(line) + rng.normal(0, 4, (1, 3, 48, 320))
        yield {"x": np.float32(pixels.clip(0, 255) / 127.5 - 1)}


def passages(length: int = 128) -> Iterator[np.ndarray]:
    """Token ids of running text, for SmolLM2."""
    ids = _tokenizer("smollm2").encode(" ".join(sentences())).ids
    for start in range(0, len(ids) - length, length):
        yield np.int64([ids[start : start + length]])


def same_neighbour(actual: Outputs, expected: Outputs) -> float:
    def nearest(outputs: Outputs) -> np.ndarray:
        vectors = np.array([hidden[0].mean(0) for hidden in outputs])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(1)

    return float(np.mean(nearest(actual) == nearest(expected)))


def same_class(actual: Outputs, expected: Outputs) -> float:
    return float(np.mean([a.argmax() == b.argmax() for a, b in zip(actual, expected, strict=True)]))


def same_text(actual: Outputs, expected: Outputs) -> float:
    def read(scores: np.ndarray) -> list[int]:
        """CTC's decoding: a repeat is one character, and 0 is none."""
        return [symbol for symbol, _ in itertools.groupby(scores[0].argmax(1)) if symbol]

    return float(np.mean([read(a) == read(b) for a, b in zip(actual, expected, strict=True)]))


TASKS = {
    "minilm": Task("minilm", texts, "nearest neighbour", same_neighbour),
    "mobilenetv2": Task("mobilenetv2-trained", crops, "top-1", same_class),
    "ocr": Task("ocr-rec", printed_lines, "text", same_text),
}
