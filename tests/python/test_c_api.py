"""Plain C programs that use a compiled library."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from c_programs import DIGITS, ROOT, STRICT, Refused, Runner, build, needs_qemu
from graphs import Graph
from real_models import needs

import glassine
from bench import models

SEVEN = np.load(DIGITS.with_name("seven.npy"))
SYSTEM_LIBRARIES = {"linux-vdso.so.1", "libc.so.6", "libm.so.6", "/lib64/ld-linux-x86-64.so.2"}
SYSTEM_LIBRARIES |= {"libpthread.so.0", "libdl.so.2"}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return glassine.compile(DIGITS, tmp_path_factory.mktemp("c") / "libdigits.so").library


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return Runner(tmp_path_factory.mktemp("runner"))


def test_a_program_loads_a_library_and_runs_it(library, runner):
    images = np.random.default_rng(0).random((3, 1, 8, 8), np.float32)
    images[1] = SEVEN
    expected = glassine.InferenceSession(DIGITS).run(None, {"image": images})
    assert expected[0][1] == 7
    for actual, wanted in zip(runner.run(library, [images]), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_a_small_model_makes_a_small_library(tmp_path, target):
    g = Graph()
    model = g.model(g.op("Relu", g.input([4])))
    contents = glassine.compile(model, tmp_path / "librelu.so", target=target).library.read_bytes()
    assert len(contents) < 300_000
    assert b".debug_" not in contents and b"glassine_routine" not in contents


FIRST_VERSION = """
#include "libdigits.h"
#include <string.h>

const glassine_api *glassine_get_api(uint32_t version) {
  static glassine_api api;
  memcpy(&api, digits_get_api(1), offsetof(glassine_api, set_parallel_for));
  api.version = 1;
  return version == 1 ? &api : NULL;
}
"""


def test_a_library_of_the_first_version_still_opens(library):
    """Its table ends before the entries of later versions, which here are null."""
    source = library.with_name("first.c")
    source.write_text(FIRST_VERSION)
    flags = ["-shared", "-fPIC", f"-L{library.parent}", "-ldigits", "-Wl,-rpath,$ORIGIN"]
    older = build(source, library.with_name("libfirst.so"), *flags)
    shutil.copy(library.with_suffix(".weights"), older.with_suffix(".weights"))
    session = glassine.InferenceSession(older, threads=2)
    assert session.run(["digit"], {"image": SEVEN.repeat(99, axis=0)})[0].tolist() == [7] * 99


def test_the_example_in_the_manual(library):
    source = library.with_name("main.c")
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text(), re.S)[1])
    flags = [f"-L{library.parent}", "-ldigits", "-Wl,-rpath,$ORIGIN"]
    output = subprocess.check_output([build(source, library.with_name("main"), *flags)], text=True)
    blank = np.zeros((1, 1, 8, 8), np.float32)
    [digits] = glassine.InferenceSession(DIGITS).run(["digit"], {"image": blank})
    assert output == f"digit: {digits[0]}\n"


@needs_qemu
def test_an_older_cpu_is_refused_at_load(runner, tmp_path):
    newer = glassine.compile(DIGITS, tmp_path / "libnewer.so", cpu="haswell")
    with pytest.raises(Refused, match=r"^3: .*'haswell', and this one lacks .*avx2"):
        runner.run(newer, [SEVEN], cpu="Nehalem")
    baseline = glassine.compile(DIGITS, tmp_path / "libbaseline.so", cpu="x86-64")
    assert runner.run(baseline, [SEVEN], cpu="Nehalem")[0] == 7


def test_weights_from_another_build_are_refused(runner, tmp_path):
    def compile_product(seed, name, **options):
        g = Graph(seed)
        y = g.op("MatMul", g.input([8, 40]), g.constant(g.random([40, 40])))
        return glassine.compile(g.model(y), tmp_path / name, **options)

    ours = compile_product(0, "libours.so")
    for other in compile_product(1, "libretrained.so"), compile_product(0, "libo0.so", opt_level=0):
        shutil.copy(other.weights, ours.weights)
        with pytest.raises(Refused, match=r"^2: .*another compilation"):
            runner.run(ours, [])


def build_examples(folder, *settings):
    """Builds examples/c, and leaves nothing but its installed files, moved to another folder."""
    tree, prefix = folder / "build", folder / "prefix"
    compiler = ["-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={' '.join(STRICT)}"]
    for arguments in (
        ["-S", ROOT / "examples/c", "-B", tree, "-G", "Ninja", *compiler, *settings],
        ["--build", tree],
        ["--install", tree, "--prefix", prefix],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    shutil.rmtree(tree)
    return prefix.rename(folder / "moved é")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return build_examples(tmp_path_factory.mktemp("examples"))


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, env={}, cwd="/", check=False)


def loaded_by(program):
    return {line.split()[0] for line in call("/usr/bin/ldd", program).stdout.splitlines()}


def test_the_profiler_shows_the_signature_shapes_and_steps(examples):
    done = call(examples / "bin/profile", "batch=5")
    assert done.returncode == 0, done.stderr
    assert "input  image [batch, 1, 8, 8]\n" in done.stdout
    assert "result probabilities [5, 10], 200 bytes\n" in done.stdout
    steps = re.findall(r"^ *\d+\.\d+ ms  \S+ +(.+)$", done.stdout, re.M)
    assert steps == [kernel.name for kernel in glassine.inspect(DIGITS).kernels]
    assert loaded_by(examples / "bin/profile") == SYSTEM_LIBRARIES | {"libmodel.so"}


def test_the_profiler_reports_errors(examples, tmp_path):
    done = call(examples / "bin/profile", "batch=-1")
    assert done.returncode == 1 and "'batch=-1'" in done.stderr
    copy = shutil.copytree(examples, tmp_path / "copy")
    (copy / "lib/libmodel.weights").unlink()
    done = call(copy / "bin/profile")
    assert done.returncode == 1
    assert re.match(r"error 2: cannot load the weights '.*libmodel.weights'", done.stderr)


def test_two_models_serve_several_threads(examples):
    done = call(examples / "bin/read_digits")
    assert done.stdout == "request 0: 7\nrequest 1: 1 7\nrequest 2: 7 0 1\n", done.stderr
    assert loaded_by(examples / "bin/read_digits") == SYSTEM_LIBRARIES | {
        "libshrink.so",
        "libdigits.so",
    }


@needs("resnet50")
def test_the_profiler_runs_resnet(tmp_path):
    program = build_examples(tmp_path, f"-DMODEL={models.fetch('resnet50')}") / "bin/profile"
    done = call(program)
    assert re.search(r"result \S+ \[1, 1000\], 4000 bytes", done.stdout), done.stderr
    assert len(re.findall(r" ms  Conv ", done.stdout)) >= 53
    assert loaded_by(program) == SYSTEM_LIBRARIES | {"libmodel.so"}
