import os

import onnxruntime
import ort_models
import pytest
from control_flow import assert_same

import glassine
from bench import models


def pytest_configure(config):
    config.addinivalue_line("markers", "models(*names): the real models that a test needs")


def models_needed_by(test):
    return {name for mark in test.iter_markers("models") for name in mark.args}


def pytest_collection_modifyitems(config, items):
    if os.environ.get("CI"):
        others = {test for test in items if models_needed_by(test) - set(models.IN_CI)}
        config.hook.pytest_deselected(items=list(others))
        items[:] = [test for test in items if test not in others]


def pytest_runtest_setup(item):
    if missing := [name for name in models_needed_by(item) if name not in models.available()]:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs ./dev models {' '.join(sorted(missing))}")


@pytest.fixture(autouse=True, scope="session")
def _isolated_compiler(tmp_path_factory):
    """Keeps tests out of the user's cache."""
    os.environ["GLASSINE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def among_ort_models(tmp_path, monkeypatch):
    monkeypatch.chdir(ort_models.write_all(tmp_path))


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
