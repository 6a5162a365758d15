"""Writes the tiny decoders that the tests keep, and the tokens that PyTorch generates.

In the export environment: python bench/export/decoders.py tiny_decoders tests/exports/decoders
"""

import json
import shutil
import tempfile
from pathlib import Path

import builder
import exporters
import tokenizers
import torch
import transformers

SIZES = {
    "vocab_size": 40,
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 48,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
CONFIGS = {
    "llama": transformers.LlamaConfig(**SIZES),
    "qwen": transformers.Qwen3Config(**SIZES, head_dim=16),
    # One layer sees a window, which the prompts and the tokens after them outgrow.
    "gemma": transformers.Gemma2Config(
        **SIZES | {"num_hidden_layers": 2},
        head_dim=16,
        query_pre_attn_scalar=16,
        sliding_window=8,
        tie_word_embeddings=False,
    ),
    "phi": transformers.Phi3Config(**SIZES, original_max_position_embeddings=48),
    # Once a text has more than 16 tokens, all its keys are rotated by other frequencies.
    "phi-long": transformers.Phi3Config(
        **SIZES,
        original_max_position_embeddings=16,
        rope_parameters={
            "rope_type": "longrope",
            "type": "longrope",
            "short_factor": [1.0] * 8,
            "long_factor": [3.0] * 8,
        },
    ),
}
PROMPTS = [[1], [1, 7, 30, 12, 5], [1, *range(39, 19, -1)]]

QUESTIONS = [
    "Why is the sky blue?",
    "Write a short story about a lighthouse keeper.",
    "Write a Python function that reverses a linked list.",
    "Explain the difference between a cold and the flu.",
    "List five things to see in Kyoto (京都), with a sentence on each.",
]


def greedy(
    model: transformers.PreTrainedModel, prompt: list[int], count: int, cached: bool
) -> list[int]:
    """Goes on past any stop token."""
    model.generation_config = transformers.GenerationConfig(
        do_sample=False, max_new_tokens=count, pad_token_id=0, use_cache=cached
    )
    ids = torch.tensor([prompt])
    return model.generate(ids, attention_mask=torch.ones_like(ids))[0, len(prompt) :].tolist()


def write_runs(path: Path, runs: list[dict[str, object]]) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(run) for run in runs) + "\n]\n")


def tiny_decoders(folder: Path) -> None:
    for name, config in CONFIGS.items():
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        for parameter in model.eval().parameters():
            parameter.normal_(0.0, 0.3 if parameter.ndim > 1 else 1.0)
        (folder / name).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as built:
            model.save_pretrained(source)
            # The builder insists on a tokenizer.
            words = tokenizers.models.WordLevel({"?": 0}, unk_token="?")
            tokenizer = tokenizers.Tokenizer(words)
            transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(source)
            builder.build(["--input", source], built, "fp32")
            for file in ("model.onnx", "model.onnx.data", "genai_config.json"):
                shutil.copy(Path(built, file), folder / name)
            if name == "phi-long":
                shutil.copy(Path(source, "config.json"), folder / name)
        runs = [{"prompt": ids, "tokens": greedy(model, ids, 24, cached=False)} for ids in PROMPTS]
        write_runs(folder / name / "greedy.json", runs)


def smollm2_greedy(path: Path) -> None:
    model = transformers.LlamaForCausalLM.from_pretrained(builder.SMOLLM2, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(builder.SMOLLM2)
    runs = []
    for question in QUESTIONS:
        chat = [{"role": "user", "content": question}]
        ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        runs.append(
            {"question": question, "prompt": ids, "tokens": greedy(model, ids, 64, cached=True)}
        )
    write_runs(path, runs)


if __name__ == "__main__":
    exporters.main(tiny_decoders, smollm2_greedy)
