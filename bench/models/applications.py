"""Real inputs for the models that applications ship: text, a picture of it, and its sound."""

import argparse
import json
from pathlib import Path

import numpy as np

from bench import Feeds

SENTENCE = "She sells sea shells by the shore, and the shells that she sells are blue."
PHONEMES = "ʃiː sˈɛlz sˈiː ʃˈɛlz baɪ ðə ʃˈɔːɹ, ænd ðə ʃˈɛlz ðæt ʃiː sˈɛlz ɑːɹ blˈuː."  # noqa: RUF001
#: Silero reads 512 new samples at a time, after 64 old ones.
FRAME, HOP = 576, 512


def _read_json(path: Path) -> dict:
    return json.loads(path.read_bytes())


def source_file() -> Feeds:
    """Magika looks at a kilobyte from each end of a file."""
    text = np.frombuffer(Path(argparse.__file__).read_bytes().strip(), np.uint8)
    return {"bytes": np.int32([np.r_[text[:1024], text[-1024:]]])}


def printed_text(count: int, height: int, width: int) -> Feeds:
    """A page of lines, or a single large one if there is room for no more."""
    # Imported late, so that a benchmark's processes do not count it in their memory.
    from PIL import Image, ImageDraw

    page = Image.new("L", (width, height), 255)
    size = 24 if height > 64 else 32
    lines = "\n".join([SENTENCE] * max(height // (2 * size), 1))
    ImageDraw.Draw(page).multiline_text((8, 4), lines, 0, spacing=size, font_size=size)
    return {"x": np.tile(np.asarray(page, np.float32) / 127.5 - 1, (count, 3, 1, 1))}


def piper(config: Path) -> Feeds:
    """A pause follows each phoneme. Without noise, runs repeat."""
    numbers = _read_json(config)["phoneme_id_map"]
    ids = np.int64([[numbers[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]])
    return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}


def kokoro(tokenizer: Path) -> Feeds:
    """The first clause, in a made-up voice."""
    numbers = _read_json(tokenizer)["model"]["vocab"]
    clause = [numbers[symbol] for symbol in PHONEMES.partition(",")[0]]
    return {
        "input_ids": np.pad([clause], [(0, 0), (1, 1)]),
        "style": 0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }


def speak(voice: Path, phonemes: Feeds) -> np.ndarray:
    """Piper's sound, at 16 kHz."""
    import onnxruntime

    sound = onnxruntime.InferenceSession(voice).run(None, phonemes)[0].ravel()
    count = len(sound) * 16000 // 22050
    return np.float32(np.fft.irfft(np.fft.rfft(sound), count) * count / len(sound))


def voice_frame(speech: np.ndarray) -> Feeds:
    return {
        "input": speech[None, 16 * HOP :][:, :FRAME],
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000),
    }


def voice_frames(speech: np.ndarray) -> Feeds:
    frames = [speech[start : start + FRAME] for start in range(0, len(speech) - FRAME, HOP)]
    state = np.zeros((1, 1, 128), np.float32)
    return {"input": np.stack(frames), "h": state, "c": state}
