"""Embeds 1,000 sentences, with Optimum. Prints the start of each one's first vector."""

import json
from pathlib import Path

from optimum.onnxruntime import ORTModelForFeatureExtraction
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("minilm")
sentences, vectors = Path("sentences.txt").read_text().splitlines(), []
# The second way has the session write into PyTorch's tensors.
for half, binds in ((sentences[:500], False), (sentences[500:], True)):
    model = ORTModelForFeatureExtraction.from_pretrained("minilm", use_io_binding=binds)
    for start in range(0, len(half), 32):
        batch = tokenizer(half[start : start + 32], padding=True, return_tensors="pt")
        vectors += model(**batch).last_hidden_state[:, 0, :8].tolist()
print(json.dumps(vectors))
