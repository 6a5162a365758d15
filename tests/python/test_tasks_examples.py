"""The scripts in examples/, run as their users run them."""

import subprocess
import sys
from pathlib import Path

from real_models import each, needs, stop_sign, text_folder

from bench import models

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, name, companion, *arguments):
    files = models.fetch(name), models.companion(name, companion)
    command = [sys.executable, EXAMPLES / script, *files, *arguments]
    return subprocess.check_output(command, text=True).splitlines()


@needs("vit")
def test_classify_image(tmp_path):
    stop_sign().save(tmp_path / "sign.png")
    lines = run("classify_image.py", "vit", "config.json", tmp_path / "sign.png")
    assert len(lines) == 5
    assert lines[0].endswith("%  street sign")


def test_embed_sentences():
    sentences = ["Prices rose again.", "Knead the dough and put it in the oven.", "It may rain."]
    lines = run("embed_sentences.py", "minilm", "tokenizer.json", "How is bread made?", *sentences)
    assert len(lines) == 3
    assert lines[0].endswith(sentences[1])


@each("gpt2", "smollm2", "smollm2-int4")
def test_generate_text(name, tmp_path):
    arguments = text_folder(name, tmp_path), "Monday, Tuesday,", "--tokens=3"
    output = subprocess.check_output([sys.executable, EXAMPLES / "generate_text.py", *arguments])
    assert output == b"Monday, Tuesday, Wednesday, Thursday\n"
