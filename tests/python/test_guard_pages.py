"""The random kernels and graphs again, with guard pages around every buffer.

tests/guards must be preloaded, so each test runs this file as a program.
"""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from cpus import BASELINE
from faults import BUILD
from graphs import Graph
from random_graphs import RandomGraph
from test_kernels import PROBLEMS, SEEDS, assert_as_interpreted

import glassine

# Only AVX has masked loads of its own, and the baseline takes them apart.
OPTIONS = ({}, {"cpu": BASELINE}, {}, {"opt_level": 0})


def guarded(*command):
    env = {**os.environ, "LD_PRELOAD": str(BUILD / "lib/libglassine_guards.so")}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def check_problem(name):
    for seed in SEEDS:
        print(f"seed {seed}", flush=True)
        options = OPTIONS[seed // 2 % len(OPTIONS)]
        if name == "graph":
            g = RandomGraph(seed, steps=14)
            results = g.run(*g.outputs, **options)
            for actual, wanted in zip(results, g.reference(*g.outputs), strict=True):
                np.testing.assert_allclose(actual, wanted, 1e-4, 1e-3, strict=True)
            continue
        g = Graph(seed, symbolic=seed % 2 == 1)
        outputs = next(problem for problem in PROBLEMS if problem.__name__ == name)(g)
        assert_as_interpreted(g, outputs, g.run(*outputs, **options))


@pytest.mark.parametrize("name", [*(problem.__name__ for problem in PROBLEMS), "graph"])
def test_kernels_stay_inside_their_buffers(name):
    done = guarded(sys.executable, __file__, name)
    assert done.returncode == 0, f"{done.stdout.splitlines()[-1:]}\n{done.stderr}"
    assert done.stdout.count("seed") == len(SEEDS)


@pytest.mark.parametrize("stray", ["arith.addi", "arith.subi"])
@pytest.mark.parametrize("access", [r'read %\w+\[(%\w+)\] as "x0"', r'to %\w+\[(%\w+)\] as "t0"'])
def test_a_kernel_that_strays_by_one_element_dies(tmp_path, access, stray):
    g = Graph()
    model = g.model(g.op("Abs", g.op("Neg", g.input([13]))))
    text = glassine.compile(model, emit="loops", opt_level=0)
    index = re.search(access, text)
    line = text.rindex("\n", 0, index.start())
    moved = f"\n%stray = {stray} {index[1]}, %c1 : index{text[line : index.start(1)]}%stray"
    dump, library = tmp_path / "strays.mlir", tmp_path / "libstrays.so"
    dump.write_text(text[:line] + moved + text[index.end(1) :])
    assert guarded("glassine", "compile", dump, "-o", library).returncode == 0
    assert guarded("glassine", "run", library).returncode == -signal.SIGSEGV


if __name__ == "__main__":
    check_problem(sys.argv[1])
