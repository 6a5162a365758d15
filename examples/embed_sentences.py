"""Ranks sentences by how near they are in meaning to a query, with MiniLM.

    python embed_sentences.py minilm.onnx minilm.tokenizer.json "a query" "one answer" "another"

`./dev models minilm` downloads the model and its tokenizer, and prints where.
"""

import argparse

import numpy as np
from tokenizers import CompiledTokenizer, Padding, Tokenizer

import glassine


def embed(
    session: glassine.InferenceSession, tokenizer: CompiledTokenizer, sentences: list[str]
) -> np.ndarray:
    """A unit vector for each sentence: the direction of its tokens' mean."""
    encodings = tokenizer.encode_batch(sentences, padding=Padding())
    tokens = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
    [states] = session.run(["last_hidden_state"], feeds)
    sums = (states * mask[:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by nearness to a query.")
    parser.add_argument("model")
    parser.add_argument("tokenizer")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    args = parser.parse_args()

    session = glassine.InferenceSession(args.model)
    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    vectors = embed(session, tokenizer, [args.query, *args.sentences])
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.3f}  {args.sentences[index]}")


if __name__ == "__main__":
    main()
