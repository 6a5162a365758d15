"""Custom ops in Python. test_custom_ops_c.py has those in C."""

import base64
import copy
import gc
import itertools
import math
import os
import pickle
import re
import signal
import threading
import time
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from control_flow import assert_same, every_engine, floats

import glassine
from glassine import CustomOp, InferenceSession, Size, TensorType

both_backends = pytest.mark.parametrize("options", [{}, {"backend": "interp"}], ids=str)


def model_of(graph):
    text = f'<ir_version: 10, opset_import: ["": 21, "my": 3]> g {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def same(x, **attributes):
    return x


def scale(x, by=2.0):
    return x * np.float32(by)


def op(function, rule=same, name="Op", **keywords):
    return CustomOp("my", name, function, rule, **keywords)


ALONE = model_of("(float[n] x) => (y) { [mine] y = my.Op(x) }")
BETWEEN = model_of("""(float[n, 3] x) => (float[n, 3] y) {
    [before] a = Tanh(x)
    t = Transpose(a)
    [mine] b = my.Op<by = 3.0>(t)
    u = Transpose(b)
    [after] y = Add(u, x)
}""")
X = np.float32([1, -2, 3])
FEEDS = {"x": floats(4, 3)}


@pytest.fixture(autouse=True)
def _no_registered_ops():
    yield
    glassine.unregister_custom_ops()


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    """Counts the compilations in a new cache."""
    monkeypatch.setenv("GLASSINE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(list(tmp_path.rglob("*.so")))


# Functions and rules


@every_engine
def test_an_op_between_others(options):
    session = InferenceSession(BETWEEN, custom_ops=[op(scale)], **options)
    for rows in (4, 0, 1):
        x = floats(rows, 3)
        assert_same(session.run(None, {"x": x}), [3 * np.tanh(x) + x])


@both_backends
def test_every_kind_of_attribute(options):
    model = onnx.load_from_string(ALONE)
    table = np.arange(6000, dtype=np.int16).reshape(2, -1)
    plain = {"f": 0.5, "i": -(2**40), "s": "é", "fs": [1.5, 2.5], "ints": [3], "ss": ["a", ""]}
    tensors = {"t": table, "words": np.array(["x", "yz"], object)}
    given = plain | {name: onnx.numpy_helper.from_array(x) for name, x in tensors.items()}
    model.graph.node[0].attribute.extend(
        [
            *itertools.starmap(onnx.helper.make_attribute, given.items()),
            onnx.helper.make_attribute("blob", b"\0\xff"),
            onnx.helper.make_attribute("none", [], attr_type=onnx.AttributeProto.INTS),
        ]
    )
    seen = []

    def note(x, *, node, **attributes):
        seen.append((node, attributes))
        return x

    InferenceSession(model, custom_ops=op(note, note), cache=False, **options).run(None, {"x": X})
    assert len(seen) == 2
    for node, attributes in seen:
        assert node == glassine.CustomNode(opset=3, output_count=1)
        for name, tensor in tensors.items():
            np.testing.assert_array_equal(attributes.pop(name), tensor, strict=True)
        assert attributes.pop("blob").encode(errors="surrogateescape") == b"\0\xff"
        assert attributes == plain | {"none": []}


@every_engine
def test_several_and_optional_inputs_and_outputs(options):
    def affine(x, factor=None, bias=None):
        y = x * (1 if factor is None else factor) + (0 if bias is None else bias)
        return y, y.argmax(), y > 0

    def rule(x, factor=None, bias=None):
        return x, TensorType(np.int64, []), TensorType(bool, x.shape)

    model = model_of("""(float[n] x) => (a, b, c, d) {
        a = my.Op(x)
        "", b = my.Op(x, x)
        c, "", d = my.Op(x, "", x)
    }""")
    session = InferenceSession(model, custom_ops=op(affine, rule), **options)
    assert_same(session.run(None, {"x": X}), [X, np.array(2), X + X, X > 0])


@both_backends
@pytest.mark.parametrize(
    "dtype", [ml_dtypes.bfloat16, ml_dtypes.int4, np.float16, np.uint64], ids=str
)
def test_element_types(options, dtype):
    to = op(lambda x: abs(x).astype(dtype), lambda x: TensorType(dtype, x.shape), "To")
    model = model_of("(float[n] x) => (y) { a = my.To(x) b = my.Op(a) y = Cast<to = 1>(b) }")
    session = InferenceSession(model, custom_ops=[to, op(lambda x: x[::-1])], **options)
    assert_same(session.run(None, {"x": X}), [abs(X)[::-1]])


@both_backends
def test_strings(options):
    def split(text):
        return np.array(text.item().split())

    model = model_of("(string x) => (string[?] y) { w = my.Op(x) y = StringConcat(w, w) }")
    words = op(split, lambda text: TensorType(text.dtype, [None]))
    [y] = InferenceSession(model, custom_ops=words, **options).run(None, {"x": "a bé c"})
    assert y.tolist() == ["aa", "bébé", "cc"]


def test_one_compilation_serves_every_size(libraries):
    def sizes(n, least=min, most=max):
        return [2 * n + 1, (n + 1) // 2, n % 3, least(n, 4), most(5 - n, 0), math.prod([n, n])]

    def rule(x):
        return TensorType(np.int8, sizes(x.shape[0], Size.min, Size.max))

    session = InferenceSession(ALONE, custom_ops=op(lambda x: np.ones(sizes(x.size), "i1"), rule))
    for n in range(8):
        assert list(session.run(None, {"x": floats(n)})[0].shape) == sizes(n)
    assert libraries() == 1


@every_engine
def test_a_size_that_only_the_result_tells(options, libraries):
    model = model_of("""(float[n] x) => (y, count) {
        kept = my.Op(x)
        y = Concat<axis = 0>(kept, x)
        count = Size(kept)
    }""")
    positive = op(lambda x: x[x > 0], lambda x: TensorType(x.dtype, [None]))
    session = InferenceSession(model, custom_ops=positive, **options)
    for x in (X, -abs(X), floats(100)):
        assert_same(session.run(None, {"x": x}), [np.r_[x[x > 0], x], np.array((x > 0).sum())])
    assert libraries() == (0 if "backend" in options else 1)


def test_a_rule_sees_the_values_that_follow_from_shapes():
    model = model_of("(float[n, 3] x) => (y) { s = Shape(x) y = my.Op(s) }")
    ones = op(np.ones, lambda shape: TensorType(np.float64, shape.values))
    session = InferenceSession(model, custom_ops=ones)
    assert session.get_outputs()[0].shape == ["n", 3]
    assert_same(session.run(None, FEEDS), [np.ones((4, 3))])


@both_backends
def test_a_comparison_in_a_rule_holds_in_every_run(options):
    def rule(x):
        return TensorType(x.dtype, [1] if x.shape[0] > 2 else x.shape)

    session = InferenceSession(
        ALONE, custom_ops=op(lambda x: x[:1] if x.size > 2 else x, rule), **options
    )
    assert [session.run(None, {"x": floats(n)})[0].size for n in (5, 2, 3, 0)] == [1, 2, 1, 0]


def test_a_rule_may_require_that_sizes_agree():
    def rule(a, b):
        if a.shape != b.shape:
            raise ValueError(f"{a.shape} is not {b.shape}")
        return a

    model = model_of("(float[n] a, float[m] b) => (y) { [mine] y = my.Op(a, b) }")
    session = InferenceSession(model, custom_ops=op(np.add, rule))
    with pytest.raises(glassine.ModelError, match=r"'mine'.*\(n,\) is not \(m,\)"):
        session.run(None, {"a": X, "b": X[:1]})
    assert_same(session.run(None, {"a": X, "b": X}), [X + X])


def test_the_function_may_keep_and_change_its_inputs():
    kept = []

    def negate(x):
        kept.append(x)
        return np.negative(x, out=x)

    model = model_of("(float[n] x) => (y) { a = Abs(x) b = my.Op(a) y = Sub(a, b) }")
    session = InferenceSession(model, custom_ops=op(negate))
    assert_same(session.run(None, {"x": X}), [2 * abs(X)])
    session.run(None, {"x": 5 * X})
    del session
    assert_same(kept[0], -abs(X))


CONTROL = model_of("""(float[n] x, int64 trips, bool which) => (y, all) <bool yes = {1}> {
    y, all = Loop(trips, yes, x) <body = b (int64 i, bool c, float[?] v) => (bool go, w, total) {
        go = Identity(c)
        w = If(which) <then_branch = t () => (p) { [grow] p = my.Op(v) },
                       else_branch = e () => (q) { q = Neg(v) }>
        total = ReduceSum<keepdims = 0>(w)
    }>
}""")


@every_engine
@pytest.mark.parametrize("size", [lambda n: n + 1, lambda n: None], ids=["rule", "result"])
def test_inside_branches_and_loops(options, size):
    grow = op(lambda v: np.append(v, v.sum()), lambda v: TensorType(v.dtype, [size(v.shape[0])]))
    session = InferenceSession(CONTROL, custom_ops=grow, **options)
    feeds = {"x": X, "trips": np.array(3), "which": np.array(True)}
    assert [y.tolist() for y in session.run(None, feeds)] == [[1, -2, 3, 2, 4, 8], [4, 8, 16]]
    assert session.diff(feeds).match
    probed = session.probe("grow", feeds)
    assert [x.size for name, x in probed.items() if name.startswith("p")] == [4, 5, 6]
    assert_same(session.run(["y"], feeds | {"which": np.array(False)}), [-X])


# Never folded, merged or dropped

COUNTED = model_of("""(bool which) => (a, b) <float[1] k = {0}> {
    a = my.Op(k)
    unused = my.Op(k)
    idle = If(which) <then_branch = t () => (p) { p = my.Op(k) },
                      else_branch = e () => (q) { q = Identity(k) }>
    b = my.Op(k)
}""")


def counter(**keywords):
    calls = itertools.count()
    return op(lambda x, **attributes: x + next(calls), **keywords)


@every_engine
def test_each_node_is_called_once_in_each_run(options):
    session = InferenceSession(COUNTED, custom_ops=counter(), **options)
    assert np.ravel(session.run(None, {"which": np.array(True)})).tolist() == [0, 3]
    assert np.ravel(session.run(None, {"which": np.array(False)})).tolist() == [4, 6]


def test_simplify_keeps_each_node(tmp_path):
    glassine.simplify(COUNTED, tmp_path / "small.onnx", custom_ops=counter())
    session = InferenceSession(tmp_path / "small.onnx", custom_ops=counter())
    assert np.ravel(session.run(None, {"which": np.array(True)})).tolist() == [0, 3]


@pytest.mark.parametrize("name", ["Identity", "Reshape", "If", "BatchNormalization", "Constant"])
def test_an_op_may_share_its_type_with_one_of_onnx(name, tmp_path):
    model = model_of(f"(float[n] x) => (float[n] y) {{ a = Abs(x) y = my.{name}(a) }}")
    glassine.simplify(model, tmp_path / "small.onnx", custom_ops=op(scale, name=name))
    session = InferenceSession(tmp_path / "small.onnx", custom_ops=op(scale, name=name))
    assert_same(session.run(None, {"x": X}), [2 * abs(X)])


def test_the_cache_follows_what_the_rule_answers(libraries):
    times = 1
    tile = op(lambda x: np.tile(x, times), lambda x: TensorType(x.dtype, [x.shape[0] * times]))
    for times, compiled in [(1, 1), (2, 2), (1, 2)]:
        assert InferenceSession(ALONE, custom_ops=tile).run(None, {"x": X})[0].size == 3 * times
        assert libraries() == compiled
    assert_same(InferenceSession(ALONE, custom_ops=op(scale)).run(None, {"x": X}), [2 * X])
    assert libraries() == 2
    with pytest.raises(glassine.ModelError, match=r"my.Op, in node 'mine'\n  hint: .*custom_op"):
        InferenceSession(ALONE)


def test_the_cache_follows_the_attributes(libraries):
    for by in (2.0, 3.0):
        model = model_of(f"(float[n] x) => (y) {{ y = my.Op<by = {by}>(x) }}")
        assert_same(InferenceSession(model, custom_ops=op(scale)).run(None, {"x": X}), [by * X])


# Errors


@every_engine
def test_an_exception_is_the_cause_of_an_error_that_names_the_node(options):
    original = KeyError("no such row\0\udcff" + "é" * 5000)

    def picky(x):
        if x.size == 1:
            raise original
        return x

    session = InferenceSession(ALONE, custom_ops=op(picky), **options)
    for call in (lambda feeds: session.run(None, feeds), session.diff, session.check_nan):
        with pytest.raises(glassine.RunError, match=r"node 'mine' \(Op\): .*KeyError") as caught:
            call({"x": X[:1]})
        assert caught.value.__cause__ is original
    assert_same(session.run(None, {"x": X}), [X])


@both_backends
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[1:], "made output 0 as float32[2], but its shape rule says float32[3]"),
        (lambda x: np.tile(x, 999), "as float32[2997], but"),
        (lambda x: x[None], "as float32[1, 3], but"),
        (lambda x: x.astype(float), "as float64[3], but"),
        (lambda x: (x, x), "made an output 1, but its shape rule declares only 1"),
        (lambda x: (), "did not make output 0"),
        (lambda x: None, "output 0 is None"),
        (lambda x: x * 1j, "output 0 has the element type complex64"),
        (lambda x: {}, "{} is not a string"),
        (lambda: 0, "takes 0 positional arguments"),
    ],
)
def test_a_result_that_breaks_the_rule(options, function, message):
    session = InferenceSession(ALONE, custom_ops=op(function), **options)
    with pytest.raises(glassine.RunError, match=rf"node 'mine' \(Op\): .*{re.escape(message)}"):
        session.run(None, {"x": X})


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda x: 1 / 0, "its shape rule failed with ZeroDivisionError"),
        (lambda x: x.shape, "output 0 must be a glassine.TensorType, and is n"),
        (lambda x: [], "declares no outputs"),
        (lambda x: TensorType(x.dtype, [-1]), "gives output 0 a negative size"),
        (lambda x: TensorType(x.dtype, [1.5]), "'float' object cannot be interpreted"),
        (lambda x: TensorType(x.dtype, [1] * 33), "the rank 33"),
        (lambda x: TensorType(x.dtype, [2**40] * 2), "too large"),
        (lambda x: TensorType(x.dtype, [x.shape[0] // 0]), "divides by zero"),
        (lambda x: TensorType(x.dtype, [x.shape[0] * 2**62 * 4]), "overflow"),
        (lambda x: TensorType(x.dtype, [int(x.shape[0])]), "the size n depends on the run"),
        (lambda x: TensorType(complex, x.shape), "the element type complex128"),
    ],
)
def test_a_wrong_rule(rule, message):
    with pytest.raises(glassine.ModelError, match=rf"node 'mine' \(Op\): .*{re.escape(message)}"):
        InferenceSession(ALONE, custom_ops=op(same, rule))


def test_an_exception_in_a_rule_is_the_cause():
    with pytest.raises(glassine.ModelError) as caught:
        InferenceSession(ALONE, custom_ops=op(same, lambda x: x.shape[1]))
    assert isinstance(caught.value.__cause__, IndexError)
    assert caught.value.__cause__.__traceback__.tb_next.tb_frame.f_code.co_filename == __file__


def test_a_size_that_is_negative_in_one_run():
    shorten = op(lambda x: x[2:], lambda x: TensorType(x.dtype, [x.shape[0] - 2]))
    session = InferenceSession(ALONE, custom_ops=shorten)
    with pytest.raises(glassine.InputError, match=r"'mine'.*a negative size"):
        session.run(None, {"x": X[:1]})
    assert_same(session.run(None, {"x": X}), [X[2:]])


def test_a_size_that_outlives_its_rule():
    kept = []
    InferenceSession(ALONE, custom_ops=op(same, lambda x: kept.append(x.shape[0]) or x))
    with pytest.raises(glassine.Error, match="once its shape rule has returned"):
        kept[0] + 1
    with pytest.raises(glassine.ModelError, match="another call of a shape rule"):
        InferenceSession(ALONE, custom_ops=op(same, lambda x: TensorType(x.dtype, kept[:1])))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y, z = my.Op(x)", "it has 2 outputs, but its shape rule declares only 1"),
        ("s = SequenceConstruct(x) y = my.Op(s)", "takes only tensors, and no sequence"),
        ("y = my.Op<g = b () => (x) {}>(x)", "the attribute 'g', which is of the kind graph"),
    ],
)
def test_a_node_that_no_custom_op_can_serve(nodes, message):
    with pytest.raises(glassine.ModelError, match=message):
        InferenceSession(model_of(f"(float[n] x) => (y) {{ {nodes} }}"), custom_ops=op(same))


def test_a_wrong_registration():
    with pytest.raises(glassine.Error, match="Relu cannot be a custom op"):
        glassine.custom_op("ai.onnx", "Relu", same)(same)
    with pytest.raises(TypeError, match="must be callable"):
        op(same, None)
    with pytest.raises(TypeError, match="CustomOp or a library's path"):
        InferenceSession(ALONE, custom_ops=[scale])


# The process


def test_an_op_for_the_whole_process():
    assert glassine.custom_op("my", "Op", same)(scale) is scale
    doubles = InferenceSession(ALONE)
    assert_same(InferenceSession(ALONE, custom_ops=op(np.abs)).run(None, {"x": X}), [abs(X)])
    glassine.register_custom_ops(op(np.negative))
    assert_same(InferenceSession(ALONE).run(None, {"x": X}), [-X])
    glassine.unregister_custom_ops()
    gc.collect()
    assert_same(doubles.run(None, {"x": X}), [2 * X])
    with pytest.raises(glassine.ModelError, match="unsupported op"):
        pickle.loads(pickle.dumps(doubles))


def test_a_pickle_takes_its_ops_along():
    session = InferenceSession(ALONE, custom_ops=op(scale))
    for other in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session), copy.copy(session)):
        gc.collect()
        assert_same(other.run(None, {"x": X}), [2 * X])


def test_an_object_whose_session_calls_its_method_is_freed():
    class Service:
        def __init__(self):
            self.session = InferenceSession(ALONE, custom_ops=op(self.compute))

        def compute(self, x):
            return x

    service = weakref.ref(Service())
    gc.collect()
    assert service() is None


@both_backends
def test_calls_on_several_threads_overlap_and_keep_their_own_errors(options):
    together = threading.Barrier(4, timeout=60)

    def meet(x):
        together.wait()
        if x[0] % 2:
            raise ValueError(int(x[0]))
        return x

    def attempt(number):
        try:
            return session.run(None, {"x": np.float32([number])})[0].item()
        except glassine.RunError as error:
            return error.__cause__.args

    session = InferenceSession(ALONE, custom_ops=op(meet), **options)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(attempt, range(40))) == [(n,) if n % 2 else n for n in range(40)]


def test_a_function_may_run_a_session_or_fork():
    def countdown(x):
        if x.size > 1:
            return np.r_[x[:1], session.run(None, {"x": x[1:]})[0]]
        if (child := os.fork()) == 0:
            os._exit(7)
        return np.float32([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])])

    session = InferenceSession(ALONE, custom_ops=op(countdown))
    assert session.run(None, {"x": X})[0].tolist() == [1, -2, 7]


@both_backends
@pytest.mark.parametrize("interrupted_call", [0, 1, 2])
def test_ctrl_c_in_the_function_ends_even_a_tool(options, interrupted_call):
    calls = []

    def slow(x, by):
        calls.append(x)
        if len(calls) == interrupted_call + 1:
            signal.raise_signal(signal.SIGINT)
            time.sleep(60)
        return x

    session = InferenceSession(BETWEEN, custom_ops=op(slow), **options)
    with pytest.raises(KeyboardInterrupt):
        session.diff(FEEDS)
    assert len(calls) == interrupted_call + 1
    assert session.diff(FEEDS).match


def test_ctrl_c_in_the_rule():
    with pytest.raises(KeyboardInterrupt):
        glassine.inspect(ALONE, custom_ops=op(same, lambda x: signal.raise_signal(signal.SIGINT)))


# Tools


@every_engine
def test_probes_and_checks(options):
    session = InferenceSession(BETWEEN, custom_ops=op(scale), **options)
    probed = session.probe("mine", FEEDS)
    assert_same([probed["t"], probed["b"]], [np.tanh(FEEDS["x"]).T, 3 * np.tanh(FEEDS["x"]).T])
    assert not session.check_nan(FEEDS).findings
    spoiled = InferenceSession(BETWEEN, custom_ops=op(lambda x, by: x * np.nan), **options)
    assert spoiled.check_nan(FEEDS).findings[0].node == "mine"


@every_engine
def test_diff_finds_a_wrong_function_and_a_wrong_node_after_it(options, tmp_path):
    a = np.tanh(FEEDS["x"])
    right = {"a": a, "b": 3 * a.T, "y": 3 * a + FEEDS["x"]}
    session = InferenceSession(BETWEEN, custom_ops=op(scale), **options)
    assert session.diff(FEEDS).match and session.diff(FEEDS, right).match
    assert session.diff(FEEDS, BETWEEN).match
    assert session.diff(FEEDS, right | {"y": 3 * a}).first.node == "after"

    wrong = op(lambda x, by: x * 2)
    found = InferenceSession(BETWEEN, custom_ops=wrong, **options).diff(
        FEEDS, right, save_repro=tmp_path
    )
    assert (found.first.node, found.first.glassine_at_fault) == ("mine", False)
    assert "Op" in [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]


def test_diff_across_an_op_whose_results_vary():
    found = InferenceSession(BETWEEN, custom_ops=counter()).diff(FEEDS)
    assert (found.first.node, found.first.glassine_at_fault) == ("mine", False)
    assert "is_random" in str(found)
    assert InferenceSession(BETWEEN, custom_ops=counter(is_random=True)).diff(FEEDS).match


def test_diff_and_report_call_an_op_on_their_callers_thread(tmp_path):
    threads = set()

    def noting(function):
        return lambda x, **attributes: (threads.add(threading.get_ident()), function(x))[1]

    session = InferenceSession(BETWEEN, custom_ops=op(noting(scale), noting(same)))
    session.report(tmp_path / "page.html", FEEDS, against=BETWEEN)
    assert threads == {threading.get_ident()}


def test_the_other_tools(tmp_path):
    session = InferenceSession(BETWEEN, custom_ops=op(scale))
    assert "mine" in str(session.profile(FEEDS, runs=2))
    assert session.inspect().op_counts["my.Op"] == 1
    session.report(tmp_path / "page.html", FEEDS)
    # The page holds its data as zlib streams in base 64.
    parts = re.findall(r"eJ[\w+/]{40,}=*", (tmp_path / "page.html").read_text())
    assert any(b'"mine"' in zlib.decompress(base64.b64decode(part)) for part in parts)
    assert (
        session.trace("after", FEEDS).lines and session.trace("after", FEEDS, optimized=True).lines
    )
    with pytest.raises(glassine.InputError, match=r"'mine' \(Op\) is a custom op"):
        session.trace("mine", FEEDS)
    with pytest.raises(glassine.RunError, match="ONNX Runtime could not run the model"):
        session.diff(FEEDS, "onnxruntime")


def test_a_compiled_library_gets_its_function_when_it_is_opened(tmp_path):
    library = glassine.compile(ALONE, tmp_path / "libm.so", custom_ops=op(scale))
    assert_same(InferenceSession(library, custom_ops=op(np.abs)).run(None, {"x": X}), [abs(X)])
    with pytest.raises(glassine.Error, match=r"the custom op my.Op was not given"):
        InferenceSession(library)
