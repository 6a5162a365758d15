"""Speaks ten sentences and finds them again, with sherpa-onnx, which is linked to ONNX Runtime."""

import json

import numpy as np
import sherpa_onnx as sherpa
from piper.phonemize_espeak import EspeakPhonemizer

phonemizer = EspeakPhonemizer()
voice = sherpa.OfflineTtsVitsModelConfig(
    "vits.onnx", tokens="tokens.txt", noise_scale=0, noise_scale_w=0
)
speaker = sherpa.OfflineTts(
    sherpa.OfflineTtsConfig(sherpa.OfflineTtsModelConfig(vits=voice, num_threads=2))
)
detection = sherpa.VadModelConfig(sherpa.SileroVadModelConfig("silero.onnx"), sample_rate=16000)
results = []
for count in range(10):
    sentences = phonemizer.phonemize("en-us", f"She sells {7 * count} sea shells by the shore.")
    request = sherpa.GenerationConfig()
    request.phoneme_codepoints = [list(map(ord, phonemes)) for phonemes in sentences]
    audio = speaker.generate("-", request)
    times = np.arange(0, len(audio.samples), audio.sample_rate / 16000)
    sound = np.pad(np.interp(times, np.arange(len(audio.samples)), audio.samples), 16000)
    detector = sherpa.VoiceActivityDetector(detection, buffer_size_in_seconds=30)
    for start in range(0, len(sound), 512):
        detector.accept_waveform(sound[start : start + 512])
    detector.flush()
    results.append(
        [len(sound), float(sound.std()), detector.front.start, len(detector.front.samples)]
    )
print(json.dumps(results))
