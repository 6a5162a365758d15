"""Each of ONNX Runtime's options works, is a harmless hint, or is refused by name."""

import pickle
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from control_flow import every_engine, parsed

import glassine

SCALE = parsed("(float[batch] x) => (float[batch] y) <float w = {2}> { y = Mul(x, w) }")
FEEDS = {"x": np.ones(2, np.float32)}
THREE = onnxruntime.OrtValue.ortvalue_from_numpy(np.array(3, np.float32))
both_classes = pytest.mark.parametrize("library", [glassine, onnxruntime])


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_every_option_is_known(name):
    ours, theirs = getattr(glassine, name)(), getattr(onnxruntime, name)()
    for option in dir(theirs):
        if option.startswith("_"):
            continue
        value = getattr(theirs, option)
        if callable(value):
            assert callable(getattr(ours, option))
        else:
            assert getattr(ours, option) == getattr(value, "value", value), option


@both_classes
def test_hints_change_nothing(library):
    settings, run_options = library.SessionOptions(), library.RunOptions()
    settings.profile_file_prefix = "profile"
    settings.execution_order = library.ExecutionOrder.PRIORITY_BASED
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    settings.add_free_dimension_override_by_denotation("DATA_BATCH", 2)
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session = glassine.InferenceSession(SCALE, settings, disabled_optimizers=["ConstantFolding"])
    session.disable_fallback()
    assert session.run(None, FEEDS, run_options)[0].tolist() == [2, 2]


@both_classes
@pytest.mark.parametrize(
    ("option", "arguments"),
    [("add_initializer", ("w", THREE)), ("add_external_initializers", (["w"], [THREE]))],
)
def test_replacing_a_weight_is_refused(library, option, arguments):
    settings = library.SessionOptions()
    with pytest.raises(glassine.Error, match=option):
        getattr(settings, option)(*arguments)
        glassine.InferenceSession(SCALE, settings)


def test_onnxruntimes_own_settings_are_left_as_they_were(tmp_path):
    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.warns(glassine.GlassineWarning, match="optimized_model_filepath"):
        glassine.InferenceSession(SCALE, settings)
    assert not list(tmp_path.iterdir())
    peer = onnxruntime.InferenceSession(SCALE, settings)
    assert peer.run(None, FEEDS)[0].tolist() == [2, 2]
    assert (tmp_path / "saved.onnx").exists()


@both_classes
def test_an_entry_that_changes_a_models_meaning_is_refused(library):
    settings = library.SessionOptions()
    settings.add_session_config_entry("session.gqa_value_layout", "BNHS")
    with pytest.raises(glassine.Error, match="gqa_value_layout"):
        glassine.InferenceSession(SCALE, settings)


def test_an_override_may_name_a_dimension_that_the_model_lacks():
    settings = glassine.SessionOptions()
    settings.add_free_dimension_override_by_name("batch", 2)
    settings.add_free_dimension_override_by_name("sequence", 16)
    session = glassine.InferenceSession(SCALE, settings)
    for one in (session, pickle.loads(pickle.dumps(session))):
        assert one.get_inputs()[0].shape == [2]
    with pytest.raises(glassine.InputError, match="sequence"):
        glassine.InferenceSession(SCALE, settings, dims={"sequence": 16})


@every_engine
@both_classes
def test_terminate_stops_a_run_from_another_thread(library, options):
    model = parsed("""(int64 n, float[2] x) => (float[2] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
            d = Identity(c)
            w = Cos(v)
        }>
    }""")
    session, run_options = glassine.InferenceSession(model, **options), library.RunOptions()
    threading.Timer(0.1, setattr, (run_options, "terminate", True)).start()
    for steps in (2**60, 1):
        with pytest.raises(glassine.RunError, match="terminate"):
            session.run(None, FEEDS | {"n": np.array(steps)}, run_options)
    run_options.terminate = False
    assert session.run(None, FEEDS | {"n": np.array(0)}, run_options)[0].tolist() == [1, 1]


def test_a_model_that_takes_adapters_refuses_run_options_that_hide_them():
    model = onnx.load_from_string(
        parsed("(float[2] x, float[1] lora = {1}) => (float[2] y) { y = Mul(x, lora) }")
    )
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "rank"
    session = glassine.InferenceSession(model)
    assert session.run(None, FEEDS, glassine.RunOptions())[0].tolist() == [1, 1]
    with pytest.raises(glassine.Error, match="add_active_adapter"):
        session.run(None, FEEDS, onnxruntime.RunOptions())


def test_an_optional_has_the_shape_of_its_tensor():
    model = parsed("(optional(float[2, n]) x) => (optional(float[2, n]) y) { y = Identity(x) }")
    for library in (onnxruntime, glassine, glassine):
        session = library.InferenceSession(model)
        assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, "n"]
