"""Embeds 1,000 sentences with Kreuzberg, which calls ONNX Runtime through Rust's `ort` crate."""

import json
from pathlib import Path

from kreuzberg import EmbeddingConfig, EmbeddingModelType, embed_sync

model = EmbeddingModelType.custom("Xenova/all-MiniLM-L6-v2", 384)
config = EmbeddingConfig(model=model, batch_size=32, cache_dir="hub")
vectors = embed_sync(Path("sentences.txt").read_text().splitlines(), config)
print(json.dumps([vector[:8] for vector in vectors]))
