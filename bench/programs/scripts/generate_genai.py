"""Generates tokens with onnxruntime-genai, whose C++ library opens ONNX Runtime's by its path."""

import json
import sys

import onnxruntime_genai as genai

# By default, it has SmolLM2 go on from "1, 2, 3, 4,".
folder, count, *tokens = sys.argv[1:] or (
    "smollm2",
    256,
    33,
    28,
    216,
    34,
    28,
    216,
    35,
    28,
    216,
    36,
    28,
)
prompt = [int(token) for token in tokens]
model = genai.Model(folder)
settings = genai.GeneratorParams(model)
length = len(prompt) + int(count)
settings.set_search_options(do_sample=False, min_length=length, max_length=length)
generator = genai.Generator(model, settings)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(json.dumps(generator.get_sequence(0)[len(prompt) :].tolist()))
