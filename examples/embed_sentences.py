"""Ranks sentences by how near they are in meaning to a query, with MiniLM.

    python embed_sentences.py minilm.onnx minilm.tokenizer.json "a query" "one answer" "another"

`./dev models minilm` downloads the model and its tokenizer, and prints where.
"""

import argparse

import numpy as np
from tokenizers import CompiledTokenizer, Padding, Tokenizer

import glassine


def encode(tokenizer: CompiledTokenizer, sentences: list[str]) -> dict[str, np.ndarray]:
    """The model's inputs, with each sentence padded to the longest."""
    encodings = tokenizer.encode_batch(sentences, padding=Padding())
    tokens = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def embed(session: glassine.InferenceSession, feeds: dict[str, np.ndarray]) -> np.ndarray:
    """A unit vector for each sentence: the direction of its tokens' mean."""
    [states] = session.run(["last_hidden_state"], feeds)
    sums = (states * feeds["attention_mask"][:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by nearness to a query.")
    parser.add_argument("model")
    parser.add_argument("tokenizer")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--save-inputs", metavar="FILE.npz", help="for glassine's -i")
    args = parser.parse_args()

    session = glassine.InferenceSession(args.model)
    tokenizer = Tokenizer.from_file(args.tokenizer).compile()
    feeds = encode(tokenizer, [args.query, *args.sentences])
    if args.save_inputs:
        np.savez(args.save_inputs, allow_pickle=False, **feeds)
    vectors = embed(session, feeds)
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.3f}  {args.sentences[index]}")


if __name__ == "__main__":
    main()
