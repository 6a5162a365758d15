import os

import onnxruntime
import pytest
from control_flow import assert_same

import glassine


@pytest.fixture(autouse=True, scope="session")
def _isolated_compiler(tmp_path_factory):
    """Keeps tests out of the user's cache."""
    os.environ["GLASSINE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Runs a model on each of the feeds, and returns how many libraries that took."""
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path))

    def run(model, all_feeds, options):
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        peer = onnxruntime.InferenceSession(model, settings)
        session = glassine.InferenceSession(model, **options)
        for feeds in all_feeds:
            assert_same(session.run(None, feeds), peer.run(None, feeds))
        return max(len(list(tmp_path.rglob("*.so"))), 1)

    return run
