"""Seeded, valid inputs for each kind of model."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from bench import Feeds
from bench.export.table import make_rows


@dataclass(frozen=True)
class Sizes:
    """What a caller of `feeds` asks for. Each model reads the fields that apply to it."""

    batch: int
    length: int
    past: int
    image: tuple[int, int]
    padded: bool


def _normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def _mask(rng: Generator, sizes: Sizes, length: int) -> np.ndarray:
    """Ones, then the zeros of any padding."""
    mask = np.ones((sizes.batch, length), dtype=np.int64)
    if sizes.padded and length > 1:
        for row in mask:
            row[rng.integers(1, length) :] = 0
    return mask


def classifier(rng: Generator, sizes: Sizes, name: str = "image") -> Feeds:
    return {name: _normal(rng, sizes.batch, 3, 224, 224)}


def detr(rng: Generator, sizes: Sizes) -> Feeds:
    height, width = sizes.image
    mask = _mask(rng, sizes, height)[:, :, None] * _mask(rng, sizes, width)[:, None, :]
    return {"pixel_values": _normal(rng, sizes.batch, 3, height, width), "pixel_mask": mask}


def maskrcnn(rng: Generator, sizes: Sizes) -> Feeds:
    """Noise, since the boxes of a flat area would have equal scores."""
    return {"image": rng.random((3, *sizes.image), dtype=np.float32)}


def bert(rng: Generator, sizes: Sizes, vocabulary: int = 30522) -> Feeds:
    mask = _mask(rng, sizes, sizes.length)
    # Token 0 is [PAD].
    return {
        "input_ids": rng.integers(1, vocabulary, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": rng.integers(0, 2, mask.shape) * mask,
    }


@dataclass(frozen=True)
class Decoder:
    """A language model with a KV cache."""

    vocabulary: int
    layers: int
    heads: int
    width: int

    def __call__(self, rng: Generator, sizes: Sizes) -> Feeds:
        # Decoders pad on the left, so that every row's next token comes at the end.
        mask = _mask(rng, sizes, sizes.past + sizes.length)[:, ::-1].copy()
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, sizes.past :].copy()
        return self.tokens_and_cache(rng, sizes) | {
            "attention_mask": mask,
            "position_ids": positions,
        }

    def as_built(self, rng: Generator, sizes: Sizes) -> Feeds:
        """ONNX Runtime GenAI's models count their own positions, so they are given no padding."""
        if sizes.batch > 1 and sizes.length > 1:
            # ONNX Runtime continues only a single sequence by several tokens.
            sizes = replace(sizes, past=0)
        mask = np.ones((sizes.batch, sizes.past + sizes.length), dtype=np.int64)
        return self.tokens_and_cache(rng, sizes) | {"attention_mask": mask}

    def tokens_and_cache(self, rng: Generator, sizes: Sizes) -> Feeds:
        feeds = {"input_ids": rng.integers(0, self.vocabulary, (sizes.batch, sizes.length))}
        shape = (sizes.batch, self.heads, sizes.past, self.width)
        for layer in range(self.layers):
            for part in ("key", "value"):
                feeds[f"past_key_values.{layer}.{part}"] = _normal(rng, *shape)
        return feeds


def table(rng: Generator, sizes: Sizes) -> Feeds:
    return {"X": make_rows(rng, sizes.batch)}


def whisper_encoder(rng: Generator, sizes: Sizes) -> Feeds:
    return {"input_features": 0.5 * _normal(rng, sizes.batch, 80, 3000)}


def whisper_decoder(rng: Generator, sizes: Sizes) -> Feeds:
    feeds = Decoder(vocabulary=51865, layers=4, heads=6, width=64).tokens_and_cache(rng, sizes)
    return feeds | {"encoder_hidden_states": _normal(rng, sizes.batch, 1500, 384)}


def kokoro(rng: Generator, sizes: Sizes) -> Feeds:
    """One utterance, in a made-up voice. Token 0 marks both its ends, and these are the letters."""
    return {
        "input_ids": np.pad(rng.integers(43, 69, (1, sizes.length)), [(0, 0), (1, 1)]),
        "style": 0.1 * _normal(rng, 1, 256),
        "speed": np.ones(1, dtype=np.float32),
    }


def piper(rng: Generator, sizes: Sizes) -> Feeds:
    lengths = _mask(rng, sizes, sizes.length).sum(axis=1)
    return {
        # These phonemes are the letters.
        "input": rng.integers(14, 39, (sizes.batch, sizes.length)),
        "input_lengths": lengths,
        # Noise in the sound, slowness, and noise in the durations. Without noise, runs repeat.
        "scales": np.array([0, 1, 0], dtype=np.float32),
    }
