"""Lays out the files that the scripts read, in the folder where they run."""

import json
from pathlib import Path

import numpy as np
import onnx

from bench import models
from bench.generation.measure import folder_of
from bench.models import applications, sources

_MINILM = "Xenova/all-MiniLM-L6-v2"


def sentences(folder: Path) -> None:
    words, rng = applications.SENTENCE.split(), np.random.default_rng(0)
    lines = (" ".join(rng.choice(words, rng.integers(5, 40))) for _ in range(1000))
    (folder / "sentences.txt").write_text("\n".join(lines))


def minilm(folder: Path) -> None:
    sentences(folder)
    (folder / "minilm").mkdir()
    (folder / "minilm/model.onnx").symlink_to(models.fetch("minilm"))
    for name in ("tokenizer", "tokenizer_config", "special_tokens_map", "config"):
        kept = sources.folder() / f"minilm.{name}.json"
        source = sources.Hub(_MINILM, f"{name}.json")
        (folder / f"minilm/{name}.json").symlink_to(sources.obtain(source, kept))


def piper(folder: Path) -> None:
    (folder / "piper.onnx").symlink_to(models.fetch("piper"))
    (folder / "piper.json").symlink_to(models.companion("piper", "config.json"))


def speech(folder: Path) -> None:
    """A sentence, and then a second of silence."""
    phonemes = applications.piper(models.companion("piper", "config.json"))
    sound = applications.speak(models.fetch("piper"), phonemes)
    np.save(folder / "speech.npy", np.pad(sound, (0, 16000)))


def kokoro(folder: Path) -> None:
    (folder / "kokoro.onnx").symlink_to(models.fetch("kokoro"))
    style = applications.kokoro(models.companion("kokoro", "tokenizer.json"))["style"]
    # A voice has a style for each length of text.
    np.savez(folder / "voices.npz", made_up=np.tile(style, (510, 1, 1)))


def smollm2(folder: Path) -> None:
    (folder / "smollm2").symlink_to(folder_of("smollm2"))


def sherpa(folder: Path) -> None:
    """sherpa-onnx reads from a voice's metadata what Piper reads from its JSON."""
    (folder / "silero.onnx").symlink_to(models.fetch("silero"))
    config = json.loads(models.companion("piper", "config.json").read_bytes())
    tokens = (f"{symbol} {ids[0]}\n" for symbol, ids in config["phoneme_id_map"].items())
    (folder / "tokens.txt").write_text("".join(tokens), encoding="utf-8")
    voice = onnx.load(models.fetch("piper"))
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "has_espeak": 1}
    facts |= {"voice": config["espeak"]["voice"], "n_speakers": config["num_speakers"]}
    facts |= {"sample_rate": config["audio"]["sample_rate"]}
    onnx.helper.set_model_props(voice, {key: str(fact) for key, fact in facts.items()})
    onnx.save(voice, folder / "vits.onnx")
