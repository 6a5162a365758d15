"""A trace is true: its expressions give its results, and its stores give the real output."""

import math
import re

import numpy as np
import onnx.parser
import pytest
from graphs import BFLOAT16, Graph, assert_close, is_float, onnx_type

import glassine

STATEMENT = re.compile(r"(\w+)\[([-\d,]*)\] = (.*) -> (\S+?)(?: \(was (\S+)\))?")
OPERAND = re.compile(r"(\w+)\[([-\d,]*)\]\{([^}]*)\}")
NUMBER = re.compile(r"(?<![\w.])-?(?:inf|nan|\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?!\w)")


class Integer(int):
    """Divides as ONNX does."""

    def __truediv__(self, other):
        return Integer(abs(self) // abs(other) * (-1 if (self < 0) != (other < 0) else 1))


FUNCTIONS = {
    "true": True,
    "false": False,
    "exp": lambda x: np.float32(math.exp(x)),
    "sqrt": np.sqrt,
    "max": max,
    "abs": abs,
    "mod": lambda a, b: a % b,
    "select": lambda condition, a, b: a if condition else b,
    "fma": lambda a, b, c: np.float32(float(a) * float(b) + float(c)),
    "float32": np.float32,
    "int64": Integer,
}


def index(text):
    return tuple(int(part) for part in text.split(",") if part)


def replay(trace, tensors):
    """Checks each statement against those before it, and returns the memory that they leave."""
    number = np.float32 if any(is_float(t.dtype) for t in tensors.values()) else Integer

    def evaluate(expression):
        source = NUMBER.sub(r"number('\g<0>')", OPERAND.sub(r"\3", expression))
        return eval(source, {**FUNCTIONS, "number": number})

    memory = {(name, at): t[at] for name, t in tensors.items() for at in np.ndindex(t.shape)}
    statements = [STATEMENT.fullmatch(line.text) for line in trace.lines if line.kind == "store"]
    assert statements and not trace.truncated
    for name, at, expression, result, before in (statement.groups() for statement in statements):
        for operand, operand_at, value in OPERAND.findall(expression):
            # Only padding has never been stored.
            assert evaluate(value) == memory.get((operand, index(operand_at)), 0), expression
        if before:
            assert evaluate(before) == memory[name, index(at)]
        memory[name, index(at)] = evaluate(result)
        # An exponential is the one function here that is not rounded exactly.
        tolerance = 1e-6 if "exp" in expression else 0
        assert evaluate(expression) == pytest.approx(evaluate(result), rel=tolerance, abs=0)
    return memory


def conv(g):
    x, w, b = g.input([1, 2, 4, 5]), g.input([3, 2, 3, 3]), g.input([3])
    return g.op("Conv", x, w, b, pads=[1, 0, 1, 1], strides=[1, 2])


def matmul(g):
    return g.op("MatMul", g.input([2, 7, 5]), g.input([5, 11]))


def softmax(g):
    return g.op("Softmax", g.input([3, 11]))


def integer_chain(g):
    a, b = g.input([3, 5], np.int64), g.feed(np.array([3, -2, 7, 1, -4]))
    quotient = g.op("Div", g.op("Abs", g.op("Mul", a, b)), b)
    rest = g.op("Mod", g.op("Sub", quotient, a), b)
    return g.op("Where", g.op("Less", rest, a), rest, quotient)


def open_session(g, *outputs, **options):
    return glassine.InferenceSession(g.model(*outputs), **options)


@pytest.mark.parametrize("problem", [conv, matmul, softmax, integer_chain])
def test_each_nodes_own_loops(problem):
    g = Graph(symbolic=True)
    session = open_session(g, problem(g))
    names = [node.output[0] for node in g.nodes]
    real = {**g.feeds, **dict(zip(names, session.run(names, g.feeds), strict=True))}
    for node, output in zip(g.nodes, names, strict=True):
        trace = session.trace(node.name, g.feeds, limit=0)
        memory = replay(trace, {name: real[name] for name in node.input})
        logged = [memory[output, at] for at in np.ndindex(real[output].shape)]
        assert_close(np.array(logged).astype(real[output].dtype), real[output].ravel(), 1e-6)


@pytest.mark.parametrize("problem", [matmul, softmax, integer_chain])
def test_the_real_kernel_gives_the_real_bits(problem):
    g = Graph(symbolic=True)
    y = problem(g)
    session = open_session(g, y)
    [real] = session.run(None, g.feeds)
    memory = replay(session.trace(f"n_{y}", g.feeds, limit=0, optimized=True), g.feeds)
    assert [memory[y, at] for at in np.ndindex(real.shape)] == real.ravel().tolist()


def transposed(g):
    return g.op("Add", g.op("Transpose", g.input([19, 21])), g.input([21, 19]))


def small_groups(g):
    return g.op("Conv", g.input([1, 12, 3, 5]), g.constant(g.random([12, 4, 1, 3])), group=3)


def long_window(g):
    return g.op("Conv", g.input([1, 48, 90]), g.constant(g.random([48, 48, 5])))


def few_outputs(g):
    return g.op("Conv", g.input([1, 16, 30]), g.constant(g.random([1, 16, 7])))


def keys(g):
    return g.op("MatMul", g.input([3, 35]), g.op("Transpose", g.input([21, 35])))


def merged(g):
    x = g.input([4, 8])
    q, k = (g.op("MatMul", x, g.constant(g.random([8, 16]))) for _ in range(2))
    return k, g.op("MatMul", q, g.op("Transpose", k))


def upsampled(g):
    x, w = g.input([1, 4, 6]), g.constant(g.random([4, 4, 4]))
    y = g.op("ConvTranspose", x, w, g.constant(g.random([4])), strides=[2], pads=[1, 1])
    return y, g.op("Conv", y, g.constant(g.random([8, 4, 1])))


def joined(g):
    y = g.op("Concat", g.op("Neg", g.input([8])), g.op("Abs", g.input([8])), axis=0)
    return y, g.op("Relu", y)


def reflected(g):
    y = g.op("Pad", g.op("Neg", g.input([8])), g.integers([2, 2]), mode="reflect")
    return y, y


@pytest.mark.parametrize("problem", [merged, upsampled, joined, reflected])
def test_at_finds_an_element_of_a_tensor_that_shares_its_memory(problem):
    g = Graph()
    y, output = problem(g)
    session = open_session(g, output)
    [real] = session.run([y], g.feeds)
    for at in [n // 2 for n in real.shape], [n - 1 for n in real.shape]:
        trace = session.trace(f"n_{y}", g.feeds, at=at, optimized=True)
        last = [line for line in trace.lines if line.kind == "store"][-1]
        assert last.after == pytest.approx(real[tuple(at)], rel=1e-5)


@pytest.mark.parametrize("problem", [transposed, small_groups, long_window, few_outputs, keys])
def test_an_element_is_followed_back_through_shuffles_and_transforms(problem):
    g = Graph()
    y = problem(g)
    session = open_session(g, y)
    [real] = session.run(None, g.feeds)
    at = [extent // 2 for extent in real.shape]
    trace = session.trace(f"n_{y}", g.feeds, at=at, limit=0, optimized=True)
    stores = [line for line in trace.lines if line.kind == "store"]
    read = [operand for line in stores for operand in OPERAND.findall(line.expression)]
    # A kernel reads a transposed input under the name of the transpose.
    sources = dict(g.feeds)
    for node in g.nodes[:-1]:
        sources[node.output[0]] = sources.pop(node.input[0]).T
    assert sources.keys() <= {name for name, _, _ in read}
    for name, where, value in read:
        assert name not in sources or np.float32(value) == sources[name][index(where)]
    assert (stores[-1].tensor, stores[-1].index) == (y, at)
    assert np.float32(stores[-1].after) == real[tuple(at)]


@pytest.mark.parametrize("optimized", [False, True])
def test_at_keeps_only_what_one_element_needs(optimized):
    g = Graph()
    y = g.op("Gemm", g.input([9, 4]), g.constant(g.random([21, 4])), g.input([21]), transB=1)
    session = open_session(g, y)
    trace = session.trace(f"n_{y}", g.feeds, at=[7, 18], optimized=optimized)
    stores = [line for line in trace.lines if line.kind == "store"]
    read = {(name, at) for line in stores for name, at, _ in OPERAND.findall(line.expression)}
    assert {at for name, at in read if name == "x0"} == {f"7,{k}" for k in range(4)}
    assert {at for name, at in read if name == "x1"} == {"18"}
    assert sum(line.expression.count("x0[") for line in stores) == 4
    assert (stores[-1].tensor, stores[-1].index) == (y, [7, 18])
    assert stores[-1].after == pytest.approx(session.run(None, g.feeds)[0][7, 18], rel=1e-6)
    with pytest.raises(glassine.InputError, match=r"no element \[9, 0\]"):
        session.trace(f"n_{y}", g.feeds, at=[9, 0], optimized=optimized)


def test_lanes_that_span_axes_have_their_own_indices():
    g = Graph()
    y = g.op("GatherElements", g.input([4, 3, 3]), g.feed(g.rng.integers(0, 4, [2, 3, 3])))
    z = g.op("Abs", g.input([2, 3, 3]))
    session = open_session(g, y, z)
    for output, real in zip((y, z), session.run(None, g.feeds), strict=True):
        memory = replay(session.trace(f"n_{output}", g.feeds, optimized=True), g.feeds)
        assert [memory[output, at] for at in np.ndindex(real.shape)] == real.ravel().tolist()


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (np.float16(0.1), "0.1"),
        (np.array(3.140625, BFLOAT16), "3.14"),
        (np.float64(0.1), "0.1"),
        (np.float32("-inf"), "-inf"),
        (np.uint8(200), "200"),
        (np.int8(-100), "-100"),
        (np.uint64(2**64 - 1), "18446744073709551615"),
        (np.bool_(True), "true"),
    ],
)
def test_each_type_has_its_own_format(value, shown):
    g = Graph()
    to = np.float32 if not is_float(value.dtype) else np.int32
    y = g.op("Cast", g.feed(np.reshape(value, [1])), to=onnx_type(to))
    text = str(open_session(g, y).trace("op:Cast", g.feeds)).lower()
    assert f"t0[0] = {np.dtype(to).name}(x0[0]{{{shown}}}) -> " in text


def test_the_limit_bounds_the_log_and_says_so():
    g = Graph()
    trace = open_session(g, conv(g)).trace("op:Conv", g.feeds, limit=9)
    assert (len(trace.lines), trace.truncated) == (9, True)
    assert "limit of 9 lines" in str(trace)
    assert {"allocate", "kernel", "loop", "store"} <= {line.kind for line in trace.lines}


@pytest.mark.parametrize("optimized", [False, True])
def test_a_failing_node_still_has_its_log(optimized):
    g = Graph()
    y = g.op("Div", g.feed(np.array([6, 7], np.int32)), g.feed(np.array([2, 0], np.int32)))
    trace = open_session(g, y).trace("op:Div", g.feeds, optimized=optimized)
    assert "division by zero at element [1]" in trace.error
    assert "call record_fault(element 1" in str(trace)


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def stores(trace):
    return [line.text for line in trace.lines if line.kind == "store"]


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize(
    ("nodes", "at", "statement"),
    [
        ("y = Identity(x)", [1, 2], "y[1,2] = x[1,2]{5} -> 5"),
        ("y = Transpose(x)", [2, 0], "y[2,0] = x[0,2]{2} -> 2"),
        ("y = Reshape(x, shape)", [1, 1], "y[1,1] = x[1,0]{3} -> 3"),
        ("y = Concat<axis = 0>(x, x)", [3, 1], "y[3,1] = x[1,1]{4} -> 4"),
        ("z, y = Split<num_outputs = 2>(x)", [0, 1], "y[0,1] = x[1,1]{4} -> 4"),
    ],
)
def test_a_copy_names_its_source_and_its_target(nodes, at, statement, optimized):
    model = parsed(f"(float[N, 3] x) => (float[?, ?] y) <int64[2] shape = {{3, 2}}> {{{nodes}}}")
    feeds = {"x": np.arange(6, dtype=np.float32).reshape(2, 3)}
    trace = glassine.InferenceSession(model).trace("y", feeds, at=at, optimized=optimized)
    assert stores(trace) == [statement]
    assert sum(line.kind == "kernel" for line in trace.lines) == 1


def test_a_folded_result_is_shown_as_its_value():
    session = glassine.InferenceSession(parsed("(float[3] x) => (int64[1] y) { y = Shape(x) }"))
    assert stores(session.trace("y", {"x": np.zeros(3, np.float32)})) == ["y[0] = 3 -> 3"]


def test_a_node_is_never_mistaken_for_one_of_the_other_branch():
    def trace(name):
        model = parsed(f"""(float[1] x, bool c) => (float[1] y) {{ y = If(c) <
            then_branch = t () => (float[1] a) {{ a = LeakyRelu<alpha = 2.0>(x) }},
            else_branch = e () => (float[1] a) {{ {name} a = LeakyRelu<alpha = 3.0>(x) }}> }}""")
        feeds = {"x": np.float32([-1]), "c": np.array(False)}
        return glassine.InferenceSession(model).trace("op:LeakyRelu", feeds)

    assert stores(trace("[other]"))[-1].endswith("-> -3")
    assert stores(trace(""))[-1].endswith("-> -3")


def test_at_follows_operands_that_an_earlier_unit_packed():
    g = Graph()
    scores = g.op("MatMul", g.input([70, 4]), g.input([4, 5]))
    y = g.op("MatMul", g.op("Softmax", scores), g.input([5, 3]))
    text = str(open_session(g, y).trace(f"n_{y}", g.feeds, at=[69, 0], optimized=True, limit=0))
    assert all(element in text for element in ("x0[69,3]", "x1[3,4]", "x2[4,0]"))
    assert "x2[4,1]" not in text


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("cut", ["gather", "slice"])
def test_at_counts_in_the_whole_tensor_where_only_a_part_is_computed(cut, symbolic):
    g = Graph(symbolic=symbolic)
    product = g.op("MatMul", g.input([2, 7, 4], fixed=[2]), g.constant(g.random([4, 5])))
    weights = g.op("Softmax", product)
    if cut == "gather":
        y = g.op("Gather", weights, g.integers(-1), axis=1)
    else:
        y = g.op("Slice", weights, g.integers([4]), g.integers([7]), g.integers([1]))
    session = open_session(g, y)
    for name in (product, weights):
        trace = session.trace(f"n_{name}", g.feeds, at=[1, 6, 3], optimized=True)
        last = [line for line in trace.lines if line.kind == "store"][-1]
        assert last.after == pytest.approx(g.reference(name)[0][1, 6, 3], rel=1e-5)
        if name == product:
            assert (last.tensor, last.index) == (product, [1, 6, 3])
        with pytest.raises(glassine.InputError, match=r"computes only .* no element \[1, 0, 3\]"):
            session.trace(f"n_{name}", g.feeds, at=[1, 0, 3], optimized=True)


def test_at_counts_heads_as_the_model_does_where_they_share_keys():
    g = Graph()

    def repeated(shape):
        x = g.op("Expand", g.input([1, 2, 1, *shape]), g.integers([1, 2, 3, *shape]))
        return g.op("Reshape", x, g.integers([1, 6, *shape]))

    scores = g.op("MatMul", g.input([1, 6, 3, 4]), repeated([4, 5]))
    y = g.op("MatMul", g.op("Softmax", scores), repeated([5, 4]))
    session = open_session(g, g.op("ReduceSum", y))
    trace = session.trace(f"n_{y}", g.feeds, at=[0, 4, 2, 1], optimized=True, limit=0)
    last = [line for line in trace.lines if line.kind == "store"][-1]
    assert (last.tensor, last.index) == (y, [0, 4, 2, 1])
    assert last.after == pytest.approx(g.reference(y)[0][0, 4, 2, 1], rel=1e-5)
