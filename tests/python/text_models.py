"""A language model whose next token depends only on the last one, so that tests can script it."""

import json
from itertools import pairwise

import numpy as np
import onnx
from onnx import numpy_helper

#: Each byte is a token, and these two follow.
REPLY, END = 256, 257
ANSWER = "é京😀!"
TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}:{{ message.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}<reply>{% endif %}"
)
#: The logits after "?" give the digits from 0 on these chances.
CHANCES = [0.5, 0.3, 0.15, 0.05]

GRAPH = """
<ir_version: 10, opset_import: ["" : 20]>
scripted (int64[batch, sequence] input_ids, float[batch, 1, past, 1] "past_key_values.0.key")
    => (float[batch, sequence, 258] logits, float[batch, 1, total, 1] "present.0.key") {
    [lookup] squares = Gather(table, input_ids)
    [root] logits = Sqrt(squares)
    numbers = Cast<to = 1>(input_ids)
    axes = Constant<value_ints = [1, 3]>()
    keys = Unsqueeze(numbers, axes)
    "present.0.key" = Concat<axis = 2>("past_key_values.0.key", keys)
}
"""


def table():
    """The reply is ANSWER, "abc" repeats without end, and "n" leads to "o" and then to a NaN."""
    logits = np.zeros((258, 258), np.float32)
    logits[:, END] = 1
    for chain in ([REPLY, *ANSWER.encode(), END], b"abca", b"no", b"e\x1b"):
        for token, following in pairwise(chain):
            logits[token, following] = 50
    logits[ord("?"), ord("0") : ord("4")] = 50 + np.log(CHANCES)
    squares = logits**2
    squares[ord("o"), 7] = -1
    return squares


def tokenizer():
    """GPT-2's byte-level alphabet shows each byte as a printable character."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    vocabulary = {chr(byte): byte for byte in plain}
    vocabulary |= {chr(256 + index): byte for index, byte in enumerate(others)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    bytes_ = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": token, "content": text, "special": True, **flags}
            for token, text in ((REPLY, "<reply>"), (END, "<end>"))
        ],
        "pre_tokenizer": bytes_,
        "decoder": bytes_,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def write_json(path, document):
    path.write_text(json.dumps(document))


def scripted_folder(folder, context=64):
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(table(), "table"))
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx")
    write_json(folder / "config.json", {"max_position_embeddings": context, "vocab_size": 258})
    write_json(folder / "tokenizer.json", tokenizer())
    settings = {"chat_template": TEMPLATE, "eos_token": {"content": "<end>"}}
    write_json(folder / "tokenizer_config.json", settings)
    return folder
