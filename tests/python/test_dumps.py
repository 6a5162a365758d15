"""Dump folders, and compiling from a dump."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import test_kernels
from cpus import BASELINE
from graphs import Graph

import glassine

PROGRAM = Path(glassine.__file__).parents[2] / "bin/glassine"
DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"


def contents(library):
    return library.read_bytes(), library.with_suffix(".weights").read_bytes()


def assert_each_dump_resumes(folder, model, **options):
    """In a new process and from a moved folder, each gives the very library of the model."""
    direct = glassine.compile(model, folder / "libm.so", dump_dir=folder / "dumps", **options)
    expected = contents(direct.library)
    [written] = (folder / "dumps").iterdir()
    dumps = [
        dump
        for dump in written.rename(folder / "moved").glob("*.mlir")
        if "before" not in dump.name
    ]
    assert len(dumps) >= 4
    for dump in dumps:
        direct.library.unlink()
        subprocess.run([PROGRAM, "compile", dump, "-o", direct.library], check=True)
        assert contents(direct.library) == expected, dump.name


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"opt_level": 0, "elide_larger_than": 0},
        {"cpu": BASELINE, "disable_rewrite": "fuse-epilogue", "elide_larger_than": 5000},
    ],
    ids=str,
)
def test_dumps_resume_bit_for_bit(tmp_path, options):
    assert_each_dump_resumes(tmp_path, DIGITS, **options)


@pytest.mark.parametrize(
    "name", [b'a"b\\', b"line\nbreak", "重み".encode(), b"\xff\xfe", b"../{0}%"]
)
def test_any_name_survives(tmp_path, name):
    g = Graph()
    y = g.op("Relu", g.op("MatMul", g.input([2, 30]), g.constant(g.random([30, 5]))))
    model = g.model(g.op("Add", y, g.constant([np.nan, -0.0, 1e-45, np.inf, 1], np.float32)))
    # Protobuf takes only text, so the name goes into the bytes afterwards.
    mark = "@" * len(name)
    model.graph.name = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = mark
    for item in (*model.graph.input, *model.graph.output, *model.graph.initializer):
        item.name = mark + item.name
    for node in model.graph.node:
        node.name = mark + node.name
        node.input[:] = [mark + tensor for tensor in node.input]
        node.output[:] = [mark + tensor for tensor in node.output]
    assert_each_dump_resumes(tmp_path, model.SerializeToString().replace(mark.encode(), name))


def test_each_compilation_has_a_folder_in_true_order(tmp_path):
    glassine.InferenceSession(DIGITS, dump_dir=tmp_path, dump_pass="recognize-gelu|plan-kernels")
    glassine.InferenceSession(DIGITS, dump_dir=tmp_path, dump_pass="gen.*", dump_func="k0_.*")
    first, second = (sorted(f.name for f in d.iterdir()) for d in sorted(tmp_path.iterdir()))
    assert first == [
        *("0000-initial.mlir", "0001-before-recognize-gelu.mlir", "0002-before-plan-kernels.mlir"),
        *("0003-after-plan-kernels.mlir", "0004-llvm.ll", "0005-asm.s", "constants.bin"),
    ]
    assert [re.sub("k0_.*", "k0", name) for name in second[1:4]] == [
        *("0001-before-generate-loops-k0", "0002-after-generate-loops-k0", "0003-llvm.ll")
    ]


@pytest.mark.parametrize("source", ["digits.onnx", "d.mlir.constants"])
def test_a_changed_or_missing_source_is_an_error(tmp_path, source):
    model = shutil.copy(DIGITS, tmp_path)
    glassine.compile(model, tmp_path / "d.mlir", emit="graph")
    data = bytearray((tmp_path / source).read_bytes())
    data[-1] ^= 1
    (tmp_path / source).write_bytes(data)
    with pytest.raises(glassine.ModelError, match=f"{source}.* has changed"):
        glassine.compile(tmp_path / "d.mlir", tmp_path / "libm.so")
    (tmp_path / source).unlink()
    with pytest.raises(glassine.ModelError, match=f"{source}.* is missing"):
        glassine.compile(tmp_path / "d.mlir", tmp_path / "libm.so")


@pytest.mark.parametrize("stage", ["graph", "optimized", "kernels", "loops"])
def test_an_edited_value_is_compiled(tmp_path, stage):
    g = Graph()
    y = g.op("Add", g.feed(np.zeros(70, np.int32)), g.constant(np.arange(700, 770), np.int32))
    dump = tmp_path / "d.mlir"
    text = glassine.compile(g.model(y), dump, emit=stage, elide_larger_than=70)
    dump.write_text(text.replace("[700, ", "[-5, "))
    session = glassine.InferenceSession(glassine.compile(dump, tmp_path / "libm.so"))
    assert session.run(None, g.feeds)[0][:2].tolist() == [-5, 701]


@pytest.mark.parametrize(
    ("stage", "old", "new"),
    [
        ("graph", r"#gl.stored<[^>]*>", '#gl.joined<"text">'),
        ("graph", r'onnx" at \d+', 'onnx" at 99999999'),
        ("graph", r'gl.level = "2"', "gl.level = 2"),
        ("graph", r'gl.stage = "graph"', 'gl.after = "generate-loops"'),
        ("kernels", r"tile \[\d+, \d+\]", "tile [0, 0]"),
        ("kernels", r"tile \[\d+, \d+\]", "tile []"),
        ("kernels", r"tile \[(\d+), \d+\]", r"tile [\1, 7]"),
        ("kernels", r"unrolling \d+", "unrolling 31"),
        ("kernels", r"#schedule.pointwise(<.*), across \[\]", r"#schedule.scan\1"),
        ("kernels", r"grain \d+", "grain 0"),
        ("kernels", r"> in 0 <", "> in 77777 <"),
        ("loops", r"live \[\d+, \d+\]", ""),
        ("loops", r"gl.tasks", "gl.chores"),
    ],
)
def test_a_wrong_edit_is_an_error(tmp_path, stage, old, new):
    dump = tmp_path / "d.mlir"
    text, count = re.subn(old, new, glassine.compile(DIGITS, dump, emit=stage), count=1)
    assert count == 1
    dump.write_text(text)
    with pytest.raises(glassine.Error):
        glassine.compile(dump, tmp_path / "libm.so")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("problem", test_kernels.PROBLEMS)
def test_loops_for_avx512_run_on_any_cpu(tmp_path, problem, seed):
    g = Graph(seed, symbolic=seed % 2 == 1)
    outputs = problem(g)
    dump = tmp_path / "loops.mlir"
    glassine.compile(g.model(*outputs), dump, emit="loops", cpu="skylake-avx512")
    session = glassine.InferenceSession(glassine.compile(dump, tmp_path / "libm.so", cpu="host"))
    test_kernels.assert_as_interpreted(g, outputs, session.run(None, g.feeds))


def test_nans_print_alike_and_resume_with_their_own_bits(tmp_path, capsys):
    g = Graph()
    x = g.input([2])
    nans = [np.array([bits, 0], np.uint32).view(np.float32) for bits in (0xFFC00001, 0x7FC00000)]
    model = g.model(*(g.op("Add", x, g.constant(nan)) for nan in nans))
    glassine.InferenceSession(model, print_ir_before="simplify|plan-kernels")
    _, given, planned = capsys.readouterr().out.split("// ----- IR")
    assert given.count("[0x7FC00000, ") == 2
    assert planned.count("gl.map add") == 2
    assert_each_dump_resumes(tmp_path, model, opt_level=0)
