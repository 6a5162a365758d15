"""Exports Whisper's two halves, and makes speech for it to hear."""

import subprocess
import tempfile
from pathlib import Path

import exporters
import numpy as np
import text
import torch
import transformers
from exporters import Adapter, Signature
from scipy import signal
from scipy.io import wavfile
from torch import nn

WHISPER = "openai/whisper-tiny"
SENTENCE = "The weather is very good today, and we are going to the park."


class Decoder(nn.Module):
    """Caches self-attention only, so that one graph serves the first step and the rest."""

    def __init__(self, whisper: transformers.WhisperForConditionalGeneration) -> None:
        super().__init__()
        self.decoder = whisper.model.decoder
        self.proj_out = whisper.proj_out

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, heard, *past = inputs
        cache = text.to_cache(past)
        hidden = self.decoder(
            input_ids=tokens,
            encoder_hidden_states=heard,
            past_key_values=transformers.EncoderDecoderCache(cache, transformers.DynamicCache()),
            use_cache=True,
        ).last_hidden_state
        return self.proj_out(hidden), *text.from_cache(cache)


def whisper_encoder(path: Path) -> None:
    signature = Signature(
        {"input_features": (torch.zeros(2, 80, 3000), {0: "batch"})},
        {"last_hidden_state": {0: "batch"}},
    )
    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    exporters.dynamo(Adapter(encoder, signature), signature, path)


def whisper_decoder(path: Path) -> None:
    signature = Signature(
        {
            "input_ids": (torch.ones(text.BATCH, text.LENGTH, dtype=torch.int64), text.TOKENS),
            "encoder_hidden_states": (torch.zeros(text.BATCH, 1500, 384), {0: "batch"}),
        },
        {"logits": text.TOKENS},
    )
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    signature = text.with_cache(signature, layers=4, heads=6, width=64)
    exporters.torchscript(Decoder(whisper), signature, path)


def spoken_sentence(path: Path) -> None:
    """Writes a sentence, and the log-mel features of espeak-ng saying it."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        try:
            subprocess.run(["espeak-ng", "-s", "140", "-w", file.name, SENTENCE], check=True)
        except FileNotFoundError:
            raise SystemExit("error: Whisper's test speech needs espeak-ng on PATH") from None
        rate, samples = wavfile.read(file.name)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    sound = signal.resample_poly(samples / 2**15, extractor.sampling_rate, rate)
    features = extractor(sound, sampling_rate=extractor.sampling_rate, return_tensors="np")
    np.savez_compressed(path, sentence=SENTENCE, input_features=features.input_features)


if __name__ == "__main__":
    exporters.main(whisper_encoder, whisper_decoder, spoken_sentence)
