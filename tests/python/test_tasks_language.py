"""Language and speech models at their own tasks, beside ONNX Runtime."""

import json
import shutil
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
from real_models import Pair, count_compilations, each, encode, load_tokenizer, needs

import glassine
from bench import models
from bench.conversions import compare, tools


def encoder_feeds(tokenizer, texts):
    tokens, mask = encode(tokenizer, texts)
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def nearest_others(vectors):
    return (vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(axis=1).tolist()


PARAPHRASES = [
    "A man is playing the guitar.",
    "Someone strums a musical instrument on the stage.",
    "The train was late.",
    "There were long delays on the railway this morning.",
]


def sentence_vectors(states, feeds):
    return unit((states * feeds["attention_mask"][:, :, None]).sum(axis=1))


@each("minilm", "minilm-fp16", "minilm-q4", "minilm-fused")
def test_minilm_pairs_paraphrases(name):
    feeds = encoder_feeds(load_tokenizer(name), PARAPHRASES)
    [states] = Pair.named(name).run(feeds)
    assert nearest_others(sentence_vectors(states, feeds)) == [1, 0, 3, 2]


def test_int8_minilm_pairs_paraphrases():
    pair = Pair.named("minilm-int8")
    feeds = encoder_feeds(load_tokenizer("minilm-int8"), PARAPHRASES)
    actual, expected = (
        sentence_vectors(engine.run(None, feeds)[0], feeds) for engine in (pair.session, pair.peer)
    )
    assert nearest_others(actual) == [1, 0, 3, 2]
    # ONNX Runtime differs from itself by up to 14% on this file, which is a cosine of 0.99. This
    # allows 20%, the whole effect of quantising.
    assert (actual * expected).sum(axis=1).min() > 0.98


@each("bert", "bert-dynamo")
def test_bert_tells_the_senses_of_a_word_apart(name):
    texts = [
        "She paid the cheque into the bank.",
        "The bank raised the interest on all of its loans.",
        "They fished from the bank of the river.",
        "Reeds grow along the muddy bank of the stream in summer.",
    ]
    tokenizer = load_tokenizer(name)
    feeds = encoder_feeds(tokenizer, texts)
    states, _ = Pair.named(name).run(feeds)
    banks = states[feeds["input_ids"] == tokenizer.token_to_id("bank")]
    assert nearest_others(unit(banks)) == [1, 0, 3, 2]


def empty_cache(name, batch):
    feeds = models.feeds(name, batch=batch, past=0)
    return {key: value for key, value in feeds.items() if key.startswith("past_key_values")}


def masked(mask):
    """A function from the counts of old and new tokens to a language model's other inputs."""

    def other_feeds(past, length):
        grown = np.pad(mask, [(0, 0), (0, past + length - mask.shape[1])], constant_values=1)
        positions = np.maximum(grown.cumsum(axis=1) - 1, 0)[:, past:]
        return {"attention_mask": grown, "position_ids": positions}

    return other_feeds


def greedy(session, name, tokens, other_feeds):
    """Yields each row's next token, without end. The session feeds on its own cache."""
    cache, past = empty_cache(name, len(tokens)), 0
    while True:
        feeds = {"input_ids": tokens, **other_feeds(past, tokens.shape[1]), **cache}
        names = [key.replace("past_key_values", "present") for key in cache]
        logits, *present = session.run(["logits", *names], feeds)
        cache, past = dict(zip(cache, present, strict=True)), past + tokens.shape[1]
        tokens = logits[:, -1:].argmax(axis=2)
        yield tokens[:, 0]


def generate(pair, compilations, steps, *task):
    """Rows of tokens that both engines choose, with nothing compiled after the second step."""
    ours, theirs = greedy(pair.session, *task), greedy(pair.peer, *task)
    chosen, counts = [], []
    for _ in range(steps):
        chosen.append(next(ours))
        counts.append(compilations())
        assert chosen[-1].tolist() == next(theirs).tolist(), f"at step {len(chosen)}"
    assert counts[-1] == counts[1] > 0
    return np.transpose(chosen).tolist()


PROMPTS = ["Monday, Tuesday, Wednesday,", "The letters of the alphabet are A, B, C, D,"]


@each("gpt2", "smollm2")
def test_greedy_generation(name, tmp_path, monkeypatch):
    compilations, tokenizer = count_compilations(tmp_path, monkeypatch), load_tokenizer(name)
    pair = Pair.named(name)
    tokens, mask = encode(tokenizer, PROMPTS, side="left")
    days, letters = generate(pair, compilations, 32, name, tokens, masked(mask))
    assert tokenizer.decode(days).startswith(" Thursday, Friday")
    assert tokenizer.decode(letters).startswith(" E, F, G")

    # Neither padding nor the rest of its batch changes a row.
    tokens, mask = encode(tokenizer, PROMPTS[:1])
    assert generate(pair, compilations, 32, name, tokens, masked(mask)) == [days]


@needs("smollm2-int4")
def test_greedy_generation_with_what_the_model_builder_makes(tmp_path, monkeypatch):
    name, compilations = "smollm2-int4", count_compilations(tmp_path, monkeypatch)
    pair, tokenizer = Pair.named(name), load_tokenizer(name)
    tokens, _ = encode(tokenizer, PROMPTS[:1])

    def mask(past, length):
        return {"attention_mask": np.ones((1, past + length), np.int64)}

    [days] = generate(pair, compilations, 32, name, tokens, mask)
    assert tokenizer.decode(days).startswith(" Thursday, Friday")


@needs("gpt2")
def test_check_nan_is_quiet_on_left_padding():
    tokens, mask = encode(load_tokenizer("gpt2"), PROMPTS, side="left")
    assert mask[0, 0] == 0, "the first token has nothing to attend to"
    feeds = {"input_ids": tokens, **masked(mask)(0, tokens.shape[1]), **empty_cache("gpt2", 2)}
    assert glassine.InferenceSession(models.fetch("gpt2")).check_nan(feeds).findings == []


def words(text):
    return [word.strip(",.") for word in text.lower().split()]


@needs("whisper-encoder", "whisper-decoder")
def test_whisper_transcribes_speech(tmp_path, monkeypatch):
    speech = np.load(models.companion("whisper-encoder", "speech.npz"))
    sound = {"input_features": speech["input_features"]}
    encoder = Pair.named("whisper-encoder")
    [heard] = encoder.run(sound)

    compilations = count_compilations(tmp_path, monkeypatch)
    name = "whisper-decoder"
    decoder, tokenizer = Pair.named(name), load_tokenizer(name)
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    prompt = np.array([[tokenizer.token_to_id(token) for token in start]])

    def transcribe(session, states):
        tokens, counts = [], []
        for [token] in greedy(session, name, prompt, lambda *_: {"encoder_hidden_states": states}):
            counts.append(compilations())
            if token == tokenizer.token_to_id("<|endoftext|>") or len(tokens) == 32:
                assert counts[-1] == counts[1] > 0
                return tokenizer.decode(tokens)
            tokens.append(int(token))

    text = transcribe(decoder.session, heard)
    assert text == transcribe(decoder.peer, encoder.peer.run(None, sound)[0])
    # This model mishears a word or two of the synthetic voice, in PyTorch too.
    assert SequenceMatcher(a=words(text), b=words(str(speech["sentence"]))).ratio() > 0.7


@needs("kokoro-int8")
def test_int8_kokoro_agrees_piece_by_piece(tmp_path):
    """Whole runs cannot be compared: a tipped rounding changes how long a phoneme lasts."""
    path = Path(shutil.copy(models.fetch("kokoro-int8"), tmp_path))
    feeds = models.feeds("kokoro-int8", length=6)
    result = compare(path, feeds, tools.session(path).run(None, feeds))
    assert result.agrees, result


def test_piper_speaks():
    config = json.loads(models.companion("piper", "config.json").read_bytes())
    ids = config["phoneme_id_map"]
    # "The weather is very good today.", between Piper's marks for start and end, with its gaps.
    spoken = "^ðə wˈɛðɚɹ ɪz vˈɛɹi ɡˈʊd tədˈeɪ."  # noqa: RUF001
    phonemes = [i for symbol in spoken for i in ids[symbol] + ids["_"]] + ids["$"]
    pair = Pair.named("piper")

    def speak(slowness):
        feeds = {
            "input": np.array([phonemes]),
            "input_lengths": np.array([len(phonemes)]),
            "scales": np.array([0, slowness, 0], dtype=np.float32),
        }
        return pair.run(feeds)[0].ravel()

    usual, slow = speak(1.0), speak(1.5)
    assert 1 < len(usual) / config["audio"]["sample_rate"] < 3
    assert 0.1 < np.abs(usual).max() <= 1
    assert len(slow) > 1.2 * len(usual)
