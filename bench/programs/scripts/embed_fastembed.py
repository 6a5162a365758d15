"""Embeds 1,000 sentences, with FastEmbed. Prints the start of each vector."""

import json
from pathlib import Path

from fastembed import TextEmbedding

model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path="minilm")
vectors = model.embed(Path("sentences.txt").read_text().splitlines(), batch_size=32)
print(json.dumps([vector[:8].tolist() for vector in vectors]))
