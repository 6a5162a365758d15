"""Finds the speech in five minutes of sound, with Silero."""

import json

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad

sound = torch.from_numpy(np.resize(np.load("speech.npy"), 300 * 16000))
print(json.dumps(get_speech_timestamps(sound, load_silero_vad(onnx=True))))
