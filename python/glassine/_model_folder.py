"""What the files beside a decoder say about it, as the hub or the model builder leaves them."""

import json
import os
from pathlib import Path
from typing import Any

from glassine._errors import Error, ModelError
from glassine._sampling import Sampling

#: The decoders that the hub's exports have, the most general first.
_USUAL_FILES = ("model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx")
#: The position at which the model builder's Phi models change their rotary frequencies.
_PHI_SHORT_CONTEXT = {"phi3": 4096, "phimoe": 4096, "phi3small": 8192}


class ModelFolder:
    def __init__(
        self, path: str | os.PathLike[str], model_file: str | os.PathLike[str] | None
    ) -> None:
        self.path = Path(path)
        if not self.path.is_dir():
            raise ModelError(
                f"'{self.path}' is not a folder\n  hint: give the folder that has the decoder, "
                "tokenizer.json, and genai_config.json or config.json"
            )
        genai, config = self.read_json("genai_config.json"), self.read_json("config.json")
        generation = self.read_json("generation_config.json")
        try:
            self._configure(genai, config | (config.get("text_config") or {}), generation)
        except (Error, AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"the configuration in '{self.path}' is malformed: {error}") from None
        self.model_file = self._find_decoder(model_file or self._built_file)

    def _configure(
        self, genai: dict[str, Any], config: dict[str, Any], generation: dict[str, Any]
    ) -> None:
        model = genai.get("model", {})
        decoder = model.get("decoder", {})
        self._built_file = str(decoder.get("filename", ""))
        #: The model's own names for its inputs and outputs, by the keys of genai_config.json.
        self.names: dict[str, str] = {
            **{name: name for name in ("input_ids", "attention_mask", "position_ids", "logits")},
            **decoder.get("inputs", {}),
            **decoder.get("outputs", {}),
        }
        self.context_length = _size(
            model | config, "context_length", "max_position_embeddings", "n_positions"
        )
        self.vocabulary_size = _size(config | model, "vocab_size")

        heads = _size(config | decoder, "num_attention_heads", "n_head")
        width = _size(config, "hidden_size", "n_embd")
        self.cache_heads = _size(config | decoder, "num_key_value_heads") or heads
        self.head_size = _size(config | decoder, "head_size", "head_dim")
        if self.head_size is None and heads and width:
            self.head_size = width // heads
        self.window = _size(decoder.get("sliding_window", {}), "window_size")

        #: With LongRoPE, all the keys of a text that is longer than this are rotated differently.
        self.short_context = _PHI_SHORT_CONTEXT.get(model.get("type"))
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        if "long_factor" in rope:
            self.short_context = _size(config | rope, "original_max_position_embeddings")

        self.stop_ids: set[int] = set()
        for source in (model, config, generation):
            ids = source.get("eos_token_id")
            ids = ids if isinstance(ids, list) else [] if ids is None else [ids]
            self.stop_ids.update(map(int, ids))
        self.sampling = Sampling.from_config(genai.get("search") or generation)

    def _find_decoder(self, name: str | os.PathLike[str]) -> Path:
        places = self.path, self.path / "onnx"
        files = [file for place in places for file in sorted(place.glob("*.onnx"))]
        for candidate in [name] if name else _USUAL_FILES:
            for place in places:
                if (place / candidate).is_file():
                    return place / candidate
        if not name and len(files) == 1:
            return files[0]
        listed = ", ".join(str(file.relative_to(self.path)) for file in files)
        hint = f"\n  hint: choose one of {listed} with --model-file or model_file=" if files else ""
        problem = f"no '{name}'" if name else "several models" if files else "no .onnx file"
        raise ModelError(f"'{self.path}' has {problem}{hint}")

    def read_text(self, name: str) -> str | None:
        try:
            return (self.path / name).read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return None
        except (OSError, UnicodeError) as error:
            raise ModelError(f"cannot read '{self.path / name}': {error}") from None

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        text = self.read_text(name)
        try:
            document = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"'{self.path / name}' is not JSON: {error}") from None
        if not isinstance(document, dict):
            raise ModelError(f"'{self.path / name}' is not a JSON object")
        return document


def _size(config: dict[str, Any], *keys: str) -> int | None:
    """The value of the first of the keys that has one."""
    for key in keys:
        if (value := config.get(key)) is not None:
            if not isinstance(value, int) or value <= 0:
                raise ValueError(f"'{key}' is {value!r}, and not a positive whole number")
            return value
    return None
