"""What docs/limits.md promises: refusals past each limit, and large graphs below them."""

import struct
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import glassine
from bench import scaling

HEADER = '<ir_version: 10, opset_import: ["" : 21, "my" : 1]>\n'


def model_of(graph, functions=()):
    prefix = '\n<domain: "my", opset_import: ["" : 21, "my" : 1]>\n'
    return onnx.parser.parse_model(HEADER + graph + "".join(prefix + each for each in functions))


def assert_refused(model, words):
    with pytest.raises(glassine.ModelError, match=words):
        glassine.InferenceSession(model)


def test_rank():
    def of_rank(rank):
        return model_of(f"g (float[{','.join('1' * rank)}] x) => (y) {{ y = Neg(x) }}")

    assert glassine.InferenceSession(of_rank(32)).get_outputs()[0].shape == [1] * 32
    assert_refused(of_rank(33), "above the limit of 32")


def test_tensor_bytes():
    assert_refused(model_of(f"g (float[{2**30}, {2**30}] x) => (y) {{ y = Neg(x) }}"), "too large")


def test_nodes():
    model = model_of("g (float x) => (x) {}")
    model.graph.MergeFromString(onnx.GraphProto(node=[{}]).SerializeToString() * 1_000_001)
    assert_refused(model, "it has more than 1000000 nodes")


def doubling(depth, last):
    calls = [f"F{i} (p) => (q) {{ t = my.F{i + 1}(p) q = my.F{i + 1}(t) }}" for i in range(depth)]
    return model_of("g (float x) => (y) { y = my.F0(x) }", [*calls, f"F{depth} (p) => (q) {last}"])


def test_functions_that_copy_a_large_attribute():
    numbers = ", ".join(["1.0"] * 10000)
    body = f"{{ c = Constant<value_floats = [{numbers}]>() q = Add(p, c) }}"
    assert_refused(doubling(16, body), "expand to more than 1024 MiB")


def test_functions_that_copy_a_long_name():
    model = doubling(16, "{ q = Neg(p) }")
    model.graph.node[0].name = "n" * 100000
    assert_refused(model, "expand to more than 1024 MiB")


def test_functions_that_double_a_graph_which_they_are_given():
    twice = "b () => (r) { r = If<then_branch: graph = @g, else_branch: graph = @g>(p) }"
    calls = [f"F{i} <g> (p) => (q) {{ q = my.F{i + 1}<g = {twice}>(p) }}" for i in range(21)]
    graph = "g (bool x) => (y) { y = my.F0<g = b () => (r) { r = Not(x) }>(x) }"
    assert_refused(model_of(graph, calls), "expand to more than 1000000 nodes")


def else_if_chain(depth):
    """Gives the length of `x` if that is below `depth`, and else -1."""
    otherwise = "e () => (last) { last = Constant<value_int = -1>() }"
    for i in reversed(range(depth)):
        value = f"Constant<value_int = {i}>()"
        then = f"t () => (v{i}) {{ v{i} = {value} }}"
        nodes = f"""k{i} = {value} c{i} = Equal(length, k{i})
            r{i} = If<then_branch = {then}, else_branch = {otherwise}>(c{i})"""
        otherwise = f"e () => (r{i}) {{ {nodes} }}"
    return model_of(f"g (float[n] x) => (int64 r0) {{ length = Size(x) {nodes} }}")


def test_an_else_if_chain_on_shapes():
    session = glassine.InferenceSession(else_if_chain(23))
    for length, expected in [(0, 0), (22, 22), (30, -1), (7, 7)]:
        assert session.run(None, {"x": np.zeros(length, np.float32)}) == [expected]


def test_nesting():
    assert_refused(else_if_chain(24), "nested more than 24 deep")


def test_loops_that_take_too_long_to_settle():
    # Each loop imports its body twice, to learn that the carried size changes.
    nodes = "r0 = Concat<axis = 0>(v0, x)"
    for i in range(22):
        body = f"b (i{i}, c{i}, v{i}) => (c{i}, r{i}) {{ {nodes} }}"
        nodes = f'r{i + 1} = Loop<body = {body}>(count, "", x)'
    model = model_of(f"g (float[1] x, int64 count) => (r22) {{ {nodes} }}")
    assert_refused(model, "more than 100000 nodes to settle")


def test_an_archive_that_expands_too_far(tmp_path):
    path = tmp_path / "x.npz"
    np.savez_compressed(path, x=np.random.default_rng(0).random(300000))
    contents = bytearray(path.read_bytes())
    # The member's size, in the directory.
    struct.pack_into("<I", contents, contents.rindex(b"PK\1\2") + 24, 2**31)
    path.write_bytes(contents)
    onnx.save(model_of("g (float[n] x) => (x) {}"), tmp_path / "m.onnx")
    command = ["glassine", "run", tmp_path / "m.onnx", "-i", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "it expands to 2048 MiB" in done.stderr


ON_A_SMALL_STACK = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, glassine

def run(backend):
    session = glassine.InferenceSession(sys.argv[1], backend=backend)
    inputs = session.get_inputs()
    shapes = {i.name: [2 if isinstance(n, str) else n for n in i.shape] for i in inputs}
    return session.run(None, {name: np.ones(shape, np.float32) for name, shape in shapes.items()})

threading.stack_size(256 * 1024)
with ThreadPoolExecutor(1) as pool:
    native, interpreted = pool.map(run, ["native", "interp"])
np.testing.assert_allclose(native, interpreted, rtol=1e-3, atol=1e-3)
"""


@pytest.mark.parametrize("name", [*scaling.GRAPHS, "nested"])
def test_large_graphs_need_little_stack(name, tmp_path):
    model = else_if_chain(23) if name == "nested" else scaling.GRAPHS[name](3000)
    onnx.save(model, tmp_path / "m.onnx")
    subprocess.run([sys.executable, "-c", ON_A_SMALL_STACK, tmp_path / "m.onnx"], check=True)


def test_a_concat_of_many_unrelated_sizes():
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(90))
    feeds = {f"x{i}": np.full(i % 3, i, np.float32) for i in range(90)}
    model = model_of(f"g ({inputs}) => (y) {{ y = Concat<axis = 0>({', '.join(feeds)}) }}")
    [y] = glassine.InferenceSession(model).run(None, feeds)
    np.testing.assert_array_equal(y, np.concatenate(list(feeds.values())))


@pytest.mark.parametrize("opt_level", [0, 2])
def test_kernels_that_differ_only_in_offsets_are_one(opt_level):
    parts = [f"p{i}" for i in range(40)]
    nodes = [helper.make_node("Split", ["x"], parts, axis=1, num_outputs=len(parts))]
    nodes += [helper.make_node("Neg", [part], [f"n{part}"]) for part in parts]
    nodes.append(helper.make_node("Concat", [f"n{part}" for part in parts[::-1]], ["y"], axis=1))
    # The dim has the name that the kernel would give an offset.
    model = model_of("g (float[offset_0, 40, n] x) => (y) {}")
    model.graph.node.extend(nodes)
    x = np.arange(3 * 40 * 19, dtype=np.float32).reshape(3, 40, 19)
    [y] = glassine.InferenceSession(model, opt_level=opt_level).run(None, {"x": x})
    np.testing.assert_array_equal(y, -x[:, ::-1])
    # Optimised, the parts are stored straight into the whole, so there is no kernel to copy them.
    kernels = glassine.compile(model, emit="kernels", opt_level=opt_level).count("gl.kernel ")
    assert kernels == (1 if opt_level else 2)
