"""ONNX Runtime's other ways to run a session, where ONNX Runtime itself gives the right answers."""

import ctypes
import pickle
import queue

import ml_dtypes
import numpy as np
import onnxruntime
import ort_models
import pytest

import glassine

X = np.float32([[1, 2], [3, 4]])
Y = 2 * X + [0.5, -1]

either = pytest.mark.parametrize("engine", [glassine, onnxruntime], ids=lambda x: x.__name__)


def open_model(engine, name="affine"):
    options = engine.SessionOptions()
    options.intra_op_num_threads = 2
    return engine.InferenceSession(ort_models.model(name).SerializeToString(), options)


@either
def test_a_value_shares_its_arrays_memory(engine):
    array = X.copy()
    value = engine.OrtValue.ortvalue_from_numpy(array)
    assert value.data_ptr() == array.ctypes.data
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 2], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 16)
    assert value.is_tensor() and value.has_value()
    assert not value.is_tensor_sequence() and not value.is_sparse_tensor()
    value.update_inplace(X.T)
    np.testing.assert_array_equal(array, X.T)
    np.testing.assert_array_equal(np.asarray(value), X.T)
    np.testing.assert_array_equal(engine.OrtValue.from_dlpack(value).numpy(), X.T)


@either
@pytest.mark.parametrize("element_type", [np.int64, 7])
def test_a_value_of_a_shape_and_type(engine, element_type):
    value = engine.OrtValue.ortvalue_from_shape_and_type([3, 0], element_type)
    assert (value.shape(), value.data_type()) == ([3, 0], "tensor(int64)")


def test_a_value_takes_bits_for_another_type():
    bits = np.uint16([0x3F80])
    value = glassine.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 16)
    assert value.numpy().dtype == ml_dtypes.bfloat16 and value.numpy()[0] == 1
    with pytest.raises(glassine.InputError, match="uint16 cannot be taken for float32"):
        glassine.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 1)
    with pytest.raises(glassine.Error, match="'cuda'"):
        glassine.OrtValue.ortvalue_from_numpy(bits, "cuda")


@either
@pytest.mark.parametrize("maker", [glassine, onnxruntime], ids=lambda x: x.__name__)
def test_runs_take_and_give_values(engine, maker):
    # Glassine takes ONNX Runtime's values too.
    value = (maker if engine is glassine else engine).OrtValue.ortvalue_from_numpy(X)
    session = open_model(engine)
    total, y = session.run_with_ort_values(["total", "y"], {"x": value})
    assert isinstance(y, engine.OrtValue) and total.shape() == []
    np.testing.assert_array_equal(y.numpy(), Y)
    np.testing.assert_array_equal(session.run(["y"], {"x": y})[0], 2 * Y + [0.5, -1])


def test_a_sequence_goes_from_one_run_to_the_next():
    session = open_model(glassine, "sequences")
    [first] = session.run_with_ort_values(["y"], {"x": glassine.OrtValue([X[0]])})
    assert first.is_tensor_sequence() and first.data_type() == "seq(tensor(float))"
    np.testing.assert_array_equal(session.run(["joined"], {"x": first})[0], [1, 2, 1, 2])


@either
def test_outputs_are_written_into_the_callers_memory(engine):
    session, x, y = open_model(engine), X.copy(), np.zeros((2, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("total")
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, Y)
    total, written = binding.get_outputs()
    assert total.numpy() == Y.sum() and written.data_ptr() == y.ctypes.data
    copies = binding.copy_outputs_to_cpu()

    x += 1
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, Y + 2)
    np.testing.assert_array_equal(copies[1], Y)


@either
def test_state_may_be_bound_as_both_input_and_output(engine):
    session, state = open_model(engine), engine.OrtValue.ortvalue_from_numpy(X.copy())
    binding = engine.IOBinding(session)
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    np.testing.assert_array_equal(state.numpy(), 8 * X + [3.5, -7])
    binding.clear_binding_outputs()
    assert binding.get_outputs() == []


@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 2), np.float32), ((1, 2), np.float32), ((2, 2), np.float64)]
)
def test_bound_memory_must_have_the_outputs_type(shape, dtype):
    session = open_model(glassine)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("y", glassine.OrtValue.ortvalue_from_shape_and_type(shape, dtype))
    with pytest.raises(glassine.InputError, match="output 'y'"):
        session.run_with_iobinding(binding)


def test_wrong_bindings_are_refused():
    session, memory = open_model(glassine), ctypes.create_string_buffer(64)
    binding = session.io_binding()
    with pytest.raises(glassine.InputError, match="no input 'y'; it has 'bias', 'x'"):
        binding.bind_cpu_input("y", X)
    with pytest.raises(glassine.InputError, match="null pointer"):
        binding.bind_input("x", "cpu", 0, np.float32, [2, 2], 0)
    with pytest.raises(glassine.InputError, match="strings"):
        binding.bind_input("x", "cpu", 0, 8, [2], ctypes.addressof(memory))
    with pytest.raises(ValueError, match="element_type and a shape"):
        binding.bind_output("y", buffer_ptr=ctypes.addressof(memory))
    with pytest.raises(glassine.Error, match="no output is bound"):
        session.run_with_iobinding(binding)
    with pytest.raises(ValueError, match="another session"):
        open_model(glassine).run_with_iobinding(binding)


@either
def test_an_asynchronous_run_calls_back(engine):
    session, calls = open_model(engine), queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *arguments: calls.put(arguments), "mine")
    [y], user_data, error = calls.get(timeout=60)
    np.testing.assert_array_equal(y, Y)
    assert (user_data, error) == ("mine", "")

    session.run_async(None, {"x": X[0]}, lambda *arguments: calls.put(arguments), None)
    outputs, _, error = calls.get(timeout=60)
    assert outputs == [] and "x" in error


def test_an_asynchronous_run_can_be_terminated():
    session, calls, options = open_model(glassine, "loop"), queue.Queue(), glassine.RunOptions()
    session.run_async(None, {"x": np.array(2**62)}, lambda *x: calls.put(x), None, options)
    options.terminate = True
    assert "terminate" in calls.get(timeout=60)[2]


@either
def test_the_attributes_that_packages_read(engine, tmp_path):
    path = ort_models.write_all(tmp_path) / "affine.onnx"
    session = engine.InferenceSession(path, providers=["CPUExecutionProvider"])
    session.set_providers([("CPUExecutionProvider", {})])
    assert (session._model_path, session._model_bytes) == (str(path), None)
    assert session._providers == ["CPUExecutionProvider"]
    assert session._provider_options == {"CPUExecutionProvider": {}}
    assert [port.name for port in (*session._inputs_meta, *session._outputs_meta)] == [
        "x",
        "y",
        "total",
    ]
    assert session.end_profiling() == ""
    from_bytes = engine.InferenceSession(path.read_bytes())
    assert (from_bytes._model_path, from_bytes._model_bytes) == (None, path.read_bytes())


class Counting(glassine.InferenceSession):
    def __init__(self, model):
        super().__init__(model)
        self._session = self._outputs = self._types = self._observer = self._run = self.runs = 0

    def run(self, output_names, input_feed, run_options=None):
        self.runs += 1
        return super().run(output_names, input_feed, run_options)


def test_a_subclass_has_its_own_names():
    session = Counting(ort_models.model("affine"))
    np.testing.assert_array_equal(session.run(["y"], {"x": X.tolist()})[0], Y)
    session.run_with_ort_values(None, {"x": glassine.OrtValue(X)})
    copy = pickle.loads(pickle.dumps(session))
    np.testing.assert_array_equal(copy.run(["y"], {"x": X})[0], Y)
    assert (session.runs, copy.runs, copy._outputs) == (1, 2, 0)
