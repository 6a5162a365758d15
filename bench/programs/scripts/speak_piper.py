"""Speaks twenty sentences, with Piper. Prints each one's length and loudness."""

import json

from piper import PiperVoice, SynthesisConfig

voice = PiperVoice.load("piper.onnx", "piper.json")
text = " ".join(f"She sells {7 * count} sea shells by the shore." for count in range(20))
chunks = voice.synthesize(
    text, SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False)
)
sounds = [chunk.audio_float_array for chunk in chunks]
print(json.dumps([[len(sound), float(sound.std())] for sound in sounds]))
