"""Decoders of each architecture and each layout generate the same tokens as their source."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from real_models import needs, text_folder
from text_models import write_json

import glassine
from bench import models

EXPORTS = Path(__file__).parents[1] / "exports"
DECODERS = EXPORTS / "decoders"
PROMPT = [1, 7, 30, 12, 5, 9, 22]


def greedy(model, prompt, count, **options):
    return list(model.generate_ids(prompt, max_tokens=count, temperature=0, stop_ids=[], **options))


def runs_of(name):
    return json.loads((DECODERS / name / "greedy.json").read_text())


@pytest.mark.parametrize("chunk_size", [512, 5])
@pytest.mark.parametrize("name", ["llama", "qwen", "gemma", "phi", "phi-long"])
def test_the_builders_decoders_match_pytorch(name, chunk_size):
    model = glassine.TextGenerator(DECODERS / name, chunk_size=chunk_size, threads=1)
    for run in runs_of(name):
        prompt, tokens = run["prompt"], run["tokens"]
        assert greedy(model, prompt, len(tokens)) == tokens
        # Each of these goes back to an earlier part of what the cache holds.
        for kept in (20, 12, 3, 0):
            assert greedy(model, prompt + tokens[:kept], 4) == tokens[kept : kept + 4]


def test_only_what_is_new_runs():
    model, steps = glassine.TextGenerator(DECODERS / "llama", chunk_size=3), []

    def spans(prompt):
        steps.clear()
        greedy(model, prompt, 2, observe=steps.append)
        return [(step.token, step.phase, step.position, len(step.ids)) for step in steps]

    chunks = [(0, "prefill", 0, 3), (0, "prefill", 3, 3), (0, "prefill", 6, 1)]
    assert spans(PROMPT) == [*chunks, (1, "decode", 7, 1)]
    assert spans([*PROMPT, *model.last.ids, 4]) == [(0, "prefill", 8, 2), (1, "decode", 10, 1)]
    assert spans([*PROMPT[:4], 6, 6]) == [(0, "prefill", 4, 2), (1, "decode", 6, 1)]
    assert (model.last.prompt_tokens, model.last.reused_tokens) == (6, 4)


@pytest.mark.parametrize("name", ["llama", "qwen", "phi"])
def test_the_cache_stays_in_its_buffers(name):
    model, steps = glassine.TextGenerator(DECODERS / name), []
    greedy(model, PROMPT, 5, observe=steps.append)
    caches = model.session.get_caches()
    assert len(caches) == sum(map(is_cache, model.session.get_inputs())) > 0
    for cache in caches:
        assert np.shares_memory(steps[-1].feeds[cache.past], steps[0].out[cache.present])


def test_a_text_outgrows_its_buffers(monkeypatch):
    monkeypatch.setattr("glassine._kv_cache._LARGEST_FIRST_CAPACITY", 3)
    model, run = glassine.TextGenerator(DECODERS / "llama", chunk_size=2), runs_of("llama")[1]
    assert greedy(model, run["prompt"], 24) == run["tokens"]


def test_a_reset_runs_the_whole_prompt_again():
    model = glassine.TextGenerator(DECODERS / "llama")
    tokens = greedy(model, PROMPT, 3)
    model.reset()
    assert (greedy(model, PROMPT, 3), model.last.reused_tokens) == (tokens, 0)


def test_calls_may_take_turns():
    model, runs = glassine.TextGenerator(DECODERS / "llama"), runs_of("llama")
    calls = [model.generate_ids(run["prompt"], max_tokens=24, stop_ids=[]) for run in runs]
    assert np.transpose(list(zip(*calls, strict=True))).tolist() == [run["tokens"] for run in runs]


def test_an_interrupted_prompt_leaves_the_cache_usable():
    model, run = glassine.TextGenerator(DECODERS / "llama", chunk_size=4), runs_of("llama")[2]

    def interrupt(step):
        if step.position == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        greedy(model, run["prompt"], 1, observe=interrupt)
    assert greedy(model, run["prompt"], 24) == run["tokens"]
    assert model.last.reused_tokens == 8


def test_only_the_last_token_has_logits():
    def last_kernel_flops(length):
        dims = {"batch_size": 1, "sequence_length": length}
        kernels = glassine.TextGenerator(DECODERS / "llama", dims=dims).session.inspect().kernels
        return sum(kernel.flops for kernel in kernels if "/lm_head/MatMul" in kernel.nodes)

    assert last_kernel_flops(16) == 2 * 32 * 40


def test_a_second_generator_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path / "cache"))
    libraries = []
    for folder in (DECODERS / "llama", shutil.copytree(DECODERS / "llama", tmp_path / "copy")):
        greedy(glassine.TextGenerator(folder), PROMPT, 3)
        libraries.append({path: path.stat().st_ino for path in tmp_path.rglob("*.so")})
    assert libraries[0] == libraries[1]
    assert len(libraries[0]) == 1


def test_a_hugging_face_cache(tmp_path):
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    for number, file in enumerate(sorted((DECODERS / "llama").iterdir())):
        shutil.copy(file, tmp_path / f"blobs/{number}")
        (tmp_path / "snapshot" / file.name).symlink_to(f"../blobs/{number}")
    model, run = glassine.TextGenerator(tmp_path / "snapshot"), runs_of("llama")[1]
    assert greedy(model, run["prompt"], 24) == run["tokens"]
    assert model.session.get_outputs()[-1].name == "glassine.last_logits"


def test_a_linked_model_with_its_data_beside_the_link(tmp_path):
    folder = shutil.copytree(DECODERS / "llama", tmp_path / "folder")
    (tmp_path / "other").mkdir()
    (folder / "model.onnx").symlink_to(shutil.move(folder / "model.onnx", tmp_path / "other"))
    run = runs_of("llama")[1]
    assert greedy(glassine.TextGenerator(folder), run["prompt"], 24) == run["tokens"]


def test_data_outside_the_folder_is_refused(tmp_path):
    folder = shutil.copytree(DECODERS / "llama", tmp_path / "folder")
    (folder / "model.onnx.data").symlink_to(shutil.move(folder / "model.onnx.data", tmp_path))
    with pytest.raises(glassine.ModelError, match="outside the model's folder"):
        glassine.TextGenerator(folder)


def is_cache(port):
    return port.name.startswith(("past_key_values", "present"))


def rename(graph, names):
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def with_float16_cache(graph):
    rename(graph, {p.name: f"{p.name}.32" for p in (*graph.input, *graph.output) if is_cache(p)})
    for port in filter(is_cache, graph.input):
        port.type.tensor_type.elem_type = TensorProto.FLOAT16
        graph.node.insert(0, helper.make_node("Cast", [port.name], [f"{port.name}.32"], to=1))
    for port in filter(is_cache, graph.output):
        port.type.tensor_type.elem_type = TensorProto.FLOAT16
        graph.node.append(helper.make_node("Cast", [f"{port.name}.32"], [port.name], to=10))


def merged(graph):
    """As in Optimum's files, one branch ignores the past, and the other takes a single token."""

    def branch(prefix, replaced):
        part = helper.make_graph(graph.node, prefix, [], graph.output)
        made = {name: prefix + name for node in part.node for name in node.output if name}
        rename(part, made | {name: prefix + name for name in replaced})
        for node in part.node:
            node.name = prefix + node.name
        for port in part.output:
            port.name = prefix + port.name
        for name, node in replaced.items():
            node.output[0] = prefix + name
            part.node.insert(0, node)
        return part

    empty = onnx.numpy_helper.from_array(np.zeros((1, 2, 0, 4), np.float32))
    pasts = [port.name for port in filter(is_cache, graph.input)]
    first = branch(
        "first/", {n: helper.make_node("Constant", [], [""], value=empty) for n in pasts}
    )
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1, 1]), "one_token"))
    one = helper.make_node("Reshape", ["input_ids", "one_token"], [""])
    later, outputs = branch("later/", {"input_ids": one}), [port.name for port in graph.output]
    choice = helper.make_node(
        "If", ["use_cache_branch"], outputs, then_branch=later, else_branch=first
    )
    del graph.node[:], graph.value_info[:]
    graph.node.append(choice)
    graph.input.append(helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]))


def without_cache(graph):
    for port in list(filter(is_cache, graph.input)):
        graph.input.remove(port)
        empty = np.zeros((1, 2, 0, 4), np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(empty, port.name))


def peer_tokens(path, prompt, count):
    session = onnxruntime.InferenceSession(path)
    cache = {
        port.name: np.zeros((1, 2, 0, 4), np.float16 if "16" in port.type else np.float32)
        for port in filter(is_cache, session.get_inputs())
    }
    text, past = list(prompt), 0
    for _ in range(count):
        feeds = {
            "input_ids": np.array([text[past:]]),
            "attention_mask": np.ones((1, len(text)), np.int64),
            "position_ids": np.arange(past, len(text))[None],
        }
        logits, *present = session.run(None, feeds | cache)
        cache, past = dict(zip(cache, present, strict=True)), len(text)
        text.append(int(logits[0, -1].argmax()))
    return text[len(prompt) :]


@pytest.mark.parametrize(
    ("exporter", "file", "edit"),
    [
        ("dynamo", "model.onnx", None),
        ("torchscript", "model_fp16.onnx", with_float16_cache),
        ("torchscript", "decoder_model_merged.onnx", merged),
        ("torchscript", "decoder_model.onnx", without_cache),
    ],
)
def test_the_hubs_decoders_match_onnx_runtime(tmp_path, exporter, file, edit):
    source, path = EXPORTS / f"llama-{exporter}.onnx", tmp_path / "onnx" / file
    proto = onnx.load(source)
    if edit:
        edit(proto.graph)
    path.parent.mkdir()
    onnx.save(proto, path)
    write_json(tmp_path / "config.json", {"max_position_embeddings": 48})
    model = glassine.TextGenerator(tmp_path)
    reference = path if edit is with_float16_cache else source
    for prompt in (PROMPT, [*PROMPT, 3, 17, 8]):
        assert greedy(model, prompt, 12) == peer_tokens(reference, prompt, 12)


@needs("smollm2")
def test_smollm2_matches_pytorch(tmp_path):
    """`smollm2_greedy` in bench/export/decoders.py records the prompts' tokens and the replies."""
    model = glassine.TextGenerator(text_folder("smollm2", tmp_path))
    for run in json.loads((DECODERS / "smollm2-greedy.json").read_text()):
        steps = []
        options = {"max_tokens": 64, "temperature": 0, "stop_ids": []}
        list(model.generate(run["question"], **options, observe=lambda s, t=steps: t.append(s.ids)))
        assert steps[0] == run["prompt"][model.last.reused_tokens :]
        assert model.last.ids == run["tokens"]


@needs("smollm2-int4")
def test_4_bits_diverge_no_more_than_in_onnx_runtime():
    """The reference is ONNX Runtime with the activations left in float32."""
    path = models.fetch("smollm2-int4")
    unrounded = onnx.load(path)
    for attribute in (a for node in unrounded.graph.node for a in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    sessions = [
        onnxruntime.InferenceSession(unrounded.SerializeToString()),
        onnxruntime.InferenceSession(path),
        glassine.InferenceSession(path),
    ]
    divergences = []
    for run in json.loads((DECODERS / "smollm2-greedy.json").read_text()):
        ids = np.array([run["prompt"] + run["tokens"]])
        feeds = models.feeds("smollm2-int4", length=ids.size) | {"input_ids": ids}
        logits = np.float64([session.run(["logits"], feeds)[0][0] for session in sessions])
        exact, *others = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
        divergences.append((np.exp(exact) * (exact - others)).sum(-1))
    theirs, ours = np.concatenate(divergences, axis=1).mean(axis=1)
    print(f"KL divergence: {ours:.5f}, and {theirs:.5f} in ONNX Runtime")
    assert ours <= theirs
