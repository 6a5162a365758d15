"""`TextGenerator`: text, templates, sampling, and how each call ends."""

import re
import shutil
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from text_models import ANSWER, CHANCES, END, REPLY, scripted_folder, tokenizer, write_json

import glassine


@pytest.fixture
def folder(tmp_path):
    return scripted_folder(tmp_path / "model")


@pytest.fixture
def model(folder):
    return glassine.TextGenerator(folder, threads=1)


def prompt_of(folder, prompt, **options):
    steps = []
    list(glassine.TextGenerator(folder).generate(prompt, observe=steps.append, **options))
    names = {REPLY: b"<reply>", END: b"<end>"}
    return b"".join(names.get(token) or bytes([token]) for token in steps[0].ids).decode()


def test_pieces_are_whole_characters(model):
    assert list(model.generate("Hi")) == list(ANSWER)
    assert (model.last.ids, model.last.stop_reason) == (list(ANSWER.encode()), "stop")
    assert list(model.generate("Hi", max_tokens=4)) == ["é"]
    assert model.last.stop_reason == "max_tokens"
    assert list(model.generate("Hi", max_tokens=0)) == []


def test_a_continuation_keeps_its_first_space(folder):
    """SentencePiece's decoder strips the space that starts a text."""
    definition = tokenizer()
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    vocabulary |= {"<0x62>": 258, "<reply>": REPLY, "<end>": END}
    definition["model"] |= {"vocab": vocabulary | {"▁b": ord("b")}, "byte_fallback": True}
    definition["pre_tokenizer"] = None
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    definition["decoder"] = {"type": "Sequence", "decoders": steps}
    write_json(folder / "tokenizer.json", definition)
    model = glassine.TextGenerator(folder)
    assert "".join(model.generate("a", raw=True, max_tokens=2)) == " bc"
    assert list(model.generate("Hi")) == list(ANSWER)


def test_a_prompt_that_ends_in_a_replacement_character_is_not_repeated(model):
    pieces = model.generate("x\ufffd", raw=True, max_tokens=1, temperature=1e9, seed=2)
    assert list(pieces) == [chr(model.last.ids[0])]


def test_tokens_are_made_as_they_are_asked_for(model):
    assert next(model.generate_ids(np.array([ord("a")]))) == ord("b")
    assert (model.last.ids, model.last.stop_reason) == ([ord("b")], None)


def test_weights_stay_in_the_file(folder, model):
    assert (folder / "onnx/model.onnx").stat().st_size > 200_000
    assert len(model.session.__getstate__()["_model"]) < 1000


def test_stops(folder, model):
    assert list(model.generate_ids(b"a", stop_ids=[ord("a")])) == list(b"bc")
    assert list(model.generate_ids(b"!", max_tokens=2)) == [END, END]
    assert list(model.generate("a", raw=True, stop=["cx", "cab"])) == ["b"]
    assert model.last.stop_reason == "stop"
    assert list(model.generate("a", raw=True, stop="cx", max_tokens=5)) == ["b", "ca", "b", "c"]
    write_json(folder / "generation_config.json", {"eos_token_id": [END, ord("c")]})
    assert list(glassine.TextGenerator(folder).generate_ids(b"a")) == list(b"b")


def test_prompts_and_messages(folder):
    assert prompt_of(folder, "Hi") == "u:Hi<end><reply>"
    assert prompt_of(folder, "{{ 1 }}", system="Be") == "s:Be<end>u:{{ 1 }}<end><reply>"
    assert prompt_of(folder, "Hi", raw=True) == "Hi"
    chat = [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]
    assert prompt_of(folder, chat) == "u:1<end>a:2<end><reply>"


def test_the_sources_of_a_template(folder):
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "chat"}]
    write_json(folder / "tokenizer_config.json", {"chat_template": named, "eos_token": "<end>"})
    assert prompt_of(folder, "Hi") == "chat"
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}\n  {% generation %}{{ m.content | tojson }}{% endgeneration %}"
        "{% break %}{% endfor %}{{ strftime_now('%%') }}"
    )
    assert prompt_of(folder, "<é>") == '"<é>"%'


def test_a_model_without_a_template_continues_the_prompt(folder):
    write_json(folder / "tokenizer_config.json", {"eos_token": "<end>"})
    assert prompt_of(folder, "Hi") == "Hi"
    with pytest.raises(glassine.InputError, match="has no chat template"):
        prompt_of(folder, "Hi", system="Be")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "is malformed"),
    ],
)
def test_a_template_that_fails(folder, template, message):
    (folder / "chat_template.jinja").write_text(template)
    with pytest.raises(glassine.Error, match=message):
        prompt_of(folder, "Hi")


def digits(model, count, **options):
    draws = (next(model.generate_ids(b"?", seed=seed, **options)) for seed in range(count))
    counts = Counter(draws)
    return [counts[token] / count for token in b"0123"]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [1, 0, 0, 0]),
        ({"temperature": 1}, CHANCES),
        ({"temperature": 0.5}, np.square(CHANCES)),
        ({"temperature": 1e-30}, [1, 0, 0, 0]),
        ({"top_k": 2}, [5, 3, 0, 0]),
        ({"top_p": 0.9}, [50, 30, 15, 0]),
        ({"top_p": 1e-9}, [1, 0, 0, 0]),
        ({"top_k": 2, "top_p": 0.6}, [1, 0, 0, 0]),
        ({"temperature": 0, "top_k": 3}, [1, 0, 0, 0]),
    ],
)
def test_sampling(model, options, weights):
    shares, expected = digits(model, 1000, **options), np.divide(weights, sum(weights))
    np.testing.assert_allclose(shares, expected, atol=0.04)
    assert [share > 0 for share in shares] == list(expected > 0)


def test_a_seed_repeats(model):
    def sample(seed):
        return list(
            model.generate_ids(b"?", temperature=100, max_tokens=20, seed=seed, stop_ids=b"o")
        )

    assert sample(1) == sample(1) != sample(2)


def test_the_folders_sampling_is_the_default(folder):
    settings = {"do_sample": True, "top_k": 2, "repetition_penalty": 1.5}
    write_json(folder / "generation_config.json", settings)
    model = glassine.TextGenerator(folder)
    assert [share > 0 for share in digits(model, 100)] == [True, True, False, False]
    assert next(model.generate_ids(b"0?", top_k=1)) == ord("1")
    assert next(model.generate_ids(b"0?", temperature=0)) == ord("0")


def test_a_full_context(model):
    with pytest.warns(glassine.GlassineWarning, match="context of 64 tokens is full"):
        assert len(list(model.generate_ids(b"abc"))) == 61
    assert model.last.stop_reason == "context"
    with pytest.raises(glassine.InputError, match=r"64 tokens, which leaves no room .* of 64"):
        model.generate_ids(b"a" * 64)


def test_a_nan_is_not_a_token(model):
    with pytest.raises(glassine.RunError, match=r"(?s)token 7 is nan.*--check-nan"):
        list(model.generate_ids(b"n"))


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([], {}, "the prompt is empty"),
        ([258], {}, "token 258 is not in"),
        ([-1], {}, "token -1 is not in"),
        ([1], {"temperature": float("nan")}, "temperature must be 0 or more"),
        ([1], {"top_p": 0}, "top_p must be above 0"),
        ([1], {"top_k": -1}, "top_k must be 0 or more"),
        ([1], {"max_tokens": -1}, "max_tokens must be 0 or more"),
    ],
)
def test_a_bad_call_is_refused_at_once(model, ids, options, message):
    with pytest.raises(glassine.Error, match=message):
        model.generate_ids(ids, **options)


def test_ids_need_no_tokenizer(folder):
    (folder / "tokenizer.json").unlink()
    model = glassine.TextGenerator(folder)
    assert list(model.generate_ids(b"a", max_tokens=2)) == list(b"bc")
    with pytest.raises(glassine.ModelError, match=r"has no tokenizer\.json"):
        model.generate("Hi")


@pytest.mark.parametrize("package", ["tokenizers", "jinja2"])
def test_a_missing_extra(model, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(glassine.Error, match=rf"(?s)'{package}'.*pip install 'glassine\[text\]'"):
        model.generate("Hi")
    assert next(model.generate_ids(b"a")) == ord("b")


def test_choosing_a_file(folder):
    shutil.copy(folder / "onnx/model.onnx", folder / "onnx/model_q4.onnx")
    (folder / "onnx/model.onnx").rename(folder / "onnx/model_int8.onnx")
    with pytest.raises(glassine.ModelError, match=r"onnx/model_int8\.onnx, onnx/model_q4\.onnx"):
        glassine.TextGenerator(folder)
    for name in ("model_q4.onnx", "onnx/model_q4.onnx", folder / "onnx/model_q4.onnx"):
        assert next(glassine.TextGenerator(folder, model_file=name).generate_ids(b"a")) == ord("b")
    with pytest.raises(glassine.ModelError, match=r"has no 'model\.onnx'"):
        glassine.TextGenerator(folder, model_file="model.onnx")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("config.json", "{", "config.json' is not JSON"),
        ("config.json", '{"vocab_size": "many"}', "'vocab_size' is 'many'"),
        ("genai_config.json", '{"model": 3}', "is malformed"),
        ("tokenizer.json", "{}", "tokenizer.json'"),
        ("onnx/model.onnx", "", "model.onnx"),
        ("onnx/model.onnx", "version https://git-lfs.github.com/spec/v1\n", "model.onnx"),
    ],
)
def test_a_damaged_file_is_named(folder, file, text, message):
    (folder / file).write_text(text)
    with pytest.raises(glassine.ModelError, match=re.escape(message)):
        glassine.TextGenerator(folder).generate("Hi")


def test_an_input_that_cannot_be_fed_is_named(folder):
    proto = onnx.load(folder / "onnx/model.onnx")
    proto.graph.input.append(onnx.helper.make_tensor_value_info("encoder_states", 1, [1, 2, 3]))
    onnx.save(proto, folder / "onnx/model.onnx")
    with pytest.raises(glassine.ModelError, match="has the input 'encoder_states'"):
        glassine.TextGenerator(folder)
