"""`glassine exec` and `patch_onnxruntime`, around Python programs written for ONNX Runtime."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from exec_programs import run, script, summary_of, under_exec

import glassine

pytestmark = pytest.mark.usefixtures("among_ort_models")

PACKAGES = str(Path(glassine.__file__).parents[1])


def test_a_program_runs_in_glassine_and_says_nothing():
    process = under_exec("""
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_free_dimension_override_by_name("n", 2)
        session = ort.InferenceSession("log.onnx", options, ort.get_available_providers(), other=1)
        assert isinstance(session, ort.InferenceSession)
        assert session.get_session_options() is options and session._options["opt_level"] == 2
        print(engine(session), session.get_inputs()[0].shape, session.run(None, {"x": X[0] ** 0}))
    """)
    assert process.stdout == "glassine [2] [array([0., 0.], dtype=float32)]\n"
    assert process.stderr == ""


@pytest.mark.parametrize("options", [(), ("--profile",)])
def test_the_command_keeps_its_arguments_streams_and_status(options):
    echo = 'read line; printf "%s|" "$line" "$@"; exit 7'
    words = "sh", "-c", echo, "sh", "--profile", "--", "[a,b]", ""
    for separator in (["--"], []):
        command = "glassine", "exec", *options, "--record-runs", "3", *separator, *words
        process = subprocess.run(command, input="hello\n", capture_output=True, text=True)
        assert (process.stdout, process.stderr) == ("hello|--profile|--|[a,b]||", "")
        assert process.returncode == 7
    run("glassine", "exec", *options, "--", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    missing = run("glassine", "exec", *options, "--", "./absent", status=127)
    assert missing.stderr == "error: cannot run './absent': No such file or directory\n"
    assert "a command is needed" in run("glassine", "exec", *options, status=2).stderr


@pytest.mark.parametrize("options", [(), ("--profile",)])
def test_the_command_inherits_the_ignored_signals(options):
    show = "grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"
    assert run("nohup", "glassine", "exec", *options, *show).stdout == run("nohup", *show).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_the_summary_follows(number):
    command = script("""
        import signal, sys, time
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: sys.exit(5))
        ort.InferenceSession("affine.onnx").run(None, {"x": X})
        print(flush=True)
        time.sleep(100)
    """)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["glassine", "exec", "--profile", *command], **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert "affine: 1 run" in process.stderr.read()
    assert process.returncode == 5


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM])
def test_a_signal_arrives_once(send, number):
    listen = f"""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
print(flush=True)
print([bool(signal.sigtimedwait([{number}], seconds)) for seconds in (100, 0.3)])
"""
    command = "glassine", "exec", "--profile", sys.executable, "-c", listen
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert process.stdout.read() == b"[True, False]\n"


def test_patching_adds_to_the_options_of_an_enclosing_exec():
    body = """
        import glassine
        glassine.patch_onnxruntime(record="runs")
        ort.InferenceSession("log.onnx").run(None, {"x": -X[0]})
    """
    [model] = summary_of(body, "--check-nan", status=1)
    assert (model["runs_with_nan"], model["recorded_runs"]) == (1, 1)


CHILDREN = """
    import multiprocessing, subprocess, sys

    def work():
        session = ort.InferenceSession("affine.onnx")
        session.run(None, {"x": X})
        print(engine(session), flush=True)

    if __name__ == "__main__":
        work()
        for method in ("fork", "spawn", "forkserver"):
            child = multiprocessing.get_context(method).Process(target=work)
            child.start()
            child.join()
        subprocess.run(f"{sys.executable} -c 'import app; app.work()'", shell=True, check=True)
"""


def test_child_processes_are_reached_and_counted():
    process = under_exec(CHILDREN, "--profile")
    assert process.stdout == "glassine\n" * 5
    assert process.stderr.count("affine: 5 runs") == 1


def test_patching_reaches_earlier_imports_and_children():
    body = CHILDREN.replace(
        "        work()\n",
        """
        from onnxruntime import InferenceSession as early
        import glassine
        glassine.patch_onnxruntime(profile=True)
        glassine.patch_onnxruntime()
        assert issubclass(early, glassine.InferenceSession)
        work()
""",
    )
    process = run(*script(body), PYTHONPATH=PACKAGES)
    assert process.stdout == "glassine\n" * 5
    assert process.stderr.count("affine: 5 runs") == 1


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('customised')")
    body = 'print(engine(ort.InferenceSession("log.onnx")))'
    command = "glassine", "exec", "glassine", "exec", *script(body)
    assert run(*command, PYTHONPATH="site").stdout == "customised\nglassine\n"


def test_a_python_that_never_imports_onnxruntime_loads_nothing():
    check = "import sys; assert not {'glassine', 'numpy', 'onnxruntime'} & set(sys.modules)"
    run("glassine", "exec", sys.executable, "-c", check)


@pytest.mark.parametrize("way", ["exec", "patch"])
def test_a_program_runs_where_onnx_runtime_is_not_installed(tmp_path, way):
    run(sys.executable, "-m", "venv", "--without-pip", "bare")
    [packages] = tmp_path.glob("bare/lib/python3.*/site-packages")
    (packages / "numpy").symlink_to(Path(sys.modules["numpy"].__file__).parent)
    _, app = script("""
        providers = ort.get_available_providers()
        session = ort.InferenceSession("log.onnx", ort.SessionOptions(), providers)
        print(engine(session), ort.__version__)
        ort.InferenceSession("refused.onnx")
    """)
    if way == "exec":
        process = run("glassine", "exec", "bare/bin/python", app, status=1)
    else:
        start = "import glassine; glassine.patch_onnxruntime(); import app"
        process = run("bare/bin/python", "-c", start, status=1, PYTHONPATH=PACKAGES)
    assert process.stdout.startswith("glassine 1.")
    assert "ModelError" in process.stderr and "com.microsoft.Inverse" in process.stderr


def test_the_submodules_stay_and_work():
    under_exec("""
        import importlib.resources
        import onnx
        from onnxruntime import quantization
        from onnxruntime.transformers import float16

        class Samples(quantization.CalibrationDataReader):
            samples = iter([{"x": X}])
            def get_next(self):
                return next(self.samples, None)

        header = '<ir_version: 10, opset_import: ["": 21]>'
        graph = "g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}>"
        onnx.save(onnx.parser.parse_model(header + graph + "{ y = MatMul(x, w) }"), "float.onnx")
        quantization.quant_pre_process("float.onnx", "ready.onnx", skip_symbolic_shape=True)
        quantization.quantize_static("ready.onnx", "int8.onnx", Samples())
        session = ort.InferenceSession("int8.onnx")
        assert engine(session) == "glassine"
        np.testing.assert_allclose(session.run(None, {"x": X})[0], X @ X, atol=0.2)
        assert (importlib.resources.files("onnxruntime") / "LICENSE").is_file()
    """)


REFUSED = """
    class Inverter(ort.InferenceSession):
        def invert(self):
            binding, result = self.io_binding(), np.zeros_like(X)
            name = self.get_inputs()[0].name
            binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(X))
            binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(result))
            self.run_with_iobinding(binding, ort.RunOptions())
            return result

    for _ in range(2):
        session = Inverter("refused.onnx")
        np.testing.assert_allclose(session.invert() @ X, np.eye(2), atol=1e-5)
        np.testing.assert_array_equal(session.run(None, {"x": X})[0], session.invert())
    print(session._model_path, engine(ort.InferenceSession("log.onnx")))
"""


def test_a_refused_model_runs_in_onnx_runtime_and_says_so_once():
    process = under_exec(REFUSED, PYTHONWARNINGS="ignore")
    assert process.stdout == "refused.onnx glassine\n"
    assert process.stderr.count("'refused.onnx' runs in ONNX Runtime") == 1
    assert "com.microsoft.Inverse" in process.stderr and "'invert'" in process.stderr
    assert "ModelError" in under_exec(REFUSED, "--no-fallback", status=1).stderr


def test_options_that_only_onnx_runtime_has_fall_back():
    process = under_exec("""
        options = ort.SessionOptions()
        table = ort.OrtValue.ortvalue_from_numpy(np.float32([7, 8, 9]))
        options.add_initializer("table", table)
        print(ort.InferenceSession("gather.onnx", options).run(None, {"x": np.int64([1])})[0])
        options = ort.SessionOptions()
        options.enable_profiling = True
        print(open(ort.InferenceSession("log.onnx", options).end_profiling()).read(1))
    """)
    assert process.stdout == "[8.]\n[\n"
    assert "add_initializer" in process.stderr and "enable_profiling" in process.stderr


def test_what_only_onnx_runtime_overlooks_still_runs():
    process = under_exec("""
        import onnx
        text = '<ir_version: 10, opset_import: ["": 21]> g (float x) => (float y) { y = Neg(x) }'
        model = onnx.parser.parse_model(text).SerializeToString()
        for x in (X[0, :1], X[0]):
            session = ort.InferenceSession(model)
            print(session.run(None, {"x": x})[0].ravel(), session._glassine_fallback is None)
    """)
    assert process.stdout == "[-1.] True\n[-1. -2.] False\n"
    assert process.stderr.count("runs in ONNX Runtime instead: input 'x'") == 1


def test_a_program_catches_the_exceptions_that_it_expects():
    body = """
        import pickle
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile

        session = ort.InferenceSession("gather.onnx")
        for expected, attempt in [
            (NoSuchFile, lambda: ort.InferenceSession("absent.onnx")),
            (ValueError, lambda: session.run(None, {})),
            (InvalidArgument, lambda: session.run(None, {"x": np.int64([[0]])})),
            (InvalidArgument, lambda: session.run(None, {"x": np.int64([9])})),
        ]:
            try:
                attempt()
            except expected as error:
                print(bool(str(pickle.loads(pickle.dumps(error)))))
    """
    assert under_exec(body).stdout == run(*script(body)).stdout == "True\n" * 4


def test_diff_is_still_against_the_real_onnx_runtime():
    under_exec("""
        from glassine import _compat
        opened, real = [], _compat.replaced["InferenceSession"]
        _compat.replaced["InferenceSession"] = lambda *x: opened.append(x) or real(*x)
        result = ort.InferenceSession("affine.onnx").diff({"x": X}, "onnxruntime")
        assert opened and result.first is None
    """)


def test_a_patched_session_pickles_and_forks():
    [model] = summary_of(
        """
        import os, pickle
        session = ort.InferenceSession("affine.onnx")
        copy = pickle.loads(pickle.dumps(session))
        assert copy.run(["total"], {"x": X}) == [19] and type(copy) is ort.InferenceSession
        child = os.fork()
        session.run(None, {"x": X})
        os.waitpid(child, 0) if child else os._exit(0)
    """,
        "--compare",
    )
    assert model["runs"] == model["comparison"]["runs"] == 2


def test_it_leaves_no_files_behind(tmp_path):
    (tmp_path / "tmp").mkdir()
    process = run("glassine", "exec", "--profile", "true", TMPDIR=str(tmp_path / "tmp"))
    assert "no model ran in Glassine" in process.stderr
    assert os.listdir(tmp_path / "tmp") == []


@pytest.mark.parametrize("length", [1, 2**62])
def test_a_program_may_exit_while_its_daemon_threads_run(length):
    under_exec(f"""
        import threading, time
        session = ort.InferenceSession("loop.onnx")

        def serve(options):
            while True:
                session.run(None, {{"x": np.array({length})}}, options)

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        for options in (None, ort.RunOptions()):
            threading.Thread(target=serve, args=[options], daemon=True).start()
        # Python destroys this once it has begun to exit.
        np.slow = Slow()
        time.sleep(0.1)
    """)
