"""Continues a text with a language model, and prints it as it comes.

    python generate_text.py FOLDER "The capital of France is"

FOLDER has a decoder, its tokenizer.json and its configuration: see docs/generate.md.
"""

import argparse

import glassine


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text.")
    parser.add_argument("folder")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32, help="the most to add (default: 32)")
    args = parser.parse_args()

    try:
        model = glassine.TextGenerator(args.folder)
        pieces = model.generate(args.prompt, raw=True, max_tokens=args.tokens, temperature=0)
        print(args.prompt, end="")
        for piece in pieces:
            print(piece, end="", flush=True)
        print()
    except glassine.Error as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
