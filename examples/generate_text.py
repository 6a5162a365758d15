"""Continues a text with GPT-2 or SmolLM2, one token at a time, through a KV cache.

    python generate_text.py smollm2.onnx smollm2.tokenizer.json "The capital of France is"

`./dev models smollm2` makes the model and its tokenizer, and prints where.
"""

import argparse
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np
from tokenizers import Tokenizer

import glassine


def generate(session: glassine.InferenceSession, prompt: list[int]) -> Iterator[int]:
    """The likeliest next token, again and again. One compilation serves every length."""
    cache = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), dtype=np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_key_values")
    }
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in cache)]
    tokens, past = prompt, 0
    while True:
        total = past + len(tokens)
        feeds = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), dtype=np.int64),
            "position_ids": np.arange(past, total)[None],
        }
        logits, *present = session.run(outputs, feeds | cache)
        cache = dict(zip(cache, present, strict=True))
        tokens, past = [int(logits[0, -1].argmax())], total
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text.")
    parser.add_argument("model")
    parser.add_argument("tokenizer")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32, help="the most to add (default: 32)")
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    prompt = tokenizer.encode(args.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    ends = {tokenizer.token_to_id(end) for end in ("<|endoftext|>", "<|im_end|>")}
    tokens = islice(generate(glassine.InferenceSession(args.model), prompt), args.tokens)
    print(tokenizer.decode([*prompt, *takewhile(lambda token: token not in ends, tokens)]))


if __name__ == "__main__":
    main()
