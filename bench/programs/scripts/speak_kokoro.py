"""Speaks five sentences, with Kokoro.

Prints only their lengths. Rounding changes the made-up voice's sound, even between ONNX Runtime's
own optimisation levels.
"""

import json

from kokoro_onnx import Kokoro

kokoro = Kokoro("kokoro.onnx", "voices.npz")
texts = [f"She sells {7 * count} sea shells by the shore." for count in range(5)]
sounds = [kokoro.create(text, voice="made_up", trim=False)[0] for text in texts]
print(json.dumps([len(sound) for sound in sounds]))
