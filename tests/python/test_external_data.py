"""Where a model's weights may come from, and what happens when its files change."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from graphs import Graph

import glassine

FEEDS = {"x0": np.ones((1, 128), np.float32)}


def save(path, scale=2, location=None):
    g = Graph()
    w = g.constant(np.eye(128, dtype=np.float32) * scale)
    model = g.model(g.op("Relu", g.op("MatMul", g.input([1, 128]), w)))
    (path.parent / (location or "")).parent.mkdir(parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return path


def result(*model, **options):
    return glassine.InferenceSession(*model, **options).run(None, FEEDS)[0][0, 0]


@pytest.mark.parametrize("linked", ["data/w.bin", "data"])
@pytest.mark.parametrize("elsewhere", ["private", "model-too"])
def test_a_link_out_of_the_folder_is_refused(tmp_path, linked, elsewhere):
    model = save(tmp_path / "model/m.onnx", location="data/w.bin")
    # Once it is in the cache, the model is not parsed again.
    assert result(model) == 2
    (tmp_path / elsewhere).mkdir()
    link = model.parent / linked
    link.symlink_to(link.rename(tmp_path / elsewhere / "target"))
    for options in ({}, {"cache": False}):
        with pytest.raises(glassine.ModelError, match=r"'data/w.bin' is a link to .*outside"):
            result(model, **options)


def test_links_within_the_folder_and_to_the_folder(tmp_path):
    model = save(tmp_path / "model/m.onnx", location="w.bin")
    link = model.with_name("w.bin")
    link.symlink_to(link.rename(model.with_name("real.bin")))
    (tmp_path / "alias").symlink_to("model")
    assert result(model) == result(tmp_path / "alias/m.onnx") == 2


def test_the_layout_of_the_model_hub(tmp_path):
    save(tmp_path / "blobs/m.onnx", location="w.bin")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    for name, blob in (("m.onnx", "1a"), ("w.bin", "2b")):
        (snapshot / name).symlink_to((tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob))
    assert result(snapshot / "m.onnx") == 2


def test_bytes_name_their_folder(tmp_path, monkeypatch):
    model = save(tmp_path / "m.onnx", 3, location="w.bin").read_bytes()
    settings = glassine.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    settings.add_session_config_entry(key, str(tmp_path))
    assert result(model, settings) == result(model, external_data_folder=tmp_path) == 3
    assert glassine.inspect(model, external_data_folder=tmp_path).kernels
    with pytest.raises(glassine.ModelError, match="external_data_folder"):
        result(model)

    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(glassine.InferenceSession(model, external_data_folder="."))
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).run(None, FEEDS)[0][0, 0] == 3


@pytest.mark.parametrize("location", [None, "w.bin"])
@pytest.mark.parametrize("backend", ["native", "interp"])
def test_an_open_session_keeps_its_weights(tmp_path, backend, location):
    """`t0` is fused away, so a native session recomputes it from the model's weights."""
    script = """
import os, shutil, sys, numpy as np, glassine
model, backend, file, newer = sys.argv[1:]
session = glassine.InferenceSession(model, backend=backend)
for change in (lambda: None, lambda: shutil.copyfile(newer, file), lambda: os.truncate(file, 0)):
    change()
    print(*(y[0, 0] for y in session.run(["t0", "t1"], {"x0": np.ones((1, 128), np.float32)})))
"""
    old, new = (save(tmp_path / f"{scale}/m.onnx", scale, location) for scale in (2, 9))
    files = [model.with_name(location or "m.onnx") for model in (old, new)]
    printed = subprocess.check_output([sys.executable, "-c", script, old, backend, *files])
    assert printed.split() == [b"2.0"] * 6


def test_a_model_that_is_rewritten_while_it_compiles_is_refused(tmp_path, monkeypatch):
    old, new = (save(tmp_path / f"{scale}/m.onnx", scale) for scale in (2, 9))
    # The IR is printed in the middle of the compilation.
    monkeypatch.setattr("builtins.print", lambda *_, **__: shutil.copyfile(new, old))
    with pytest.raises(glassine.ModelError, match="has changed"):
        result(old, print_ir_before="simplify")
