"""Builds C programs, and runs compiled libraries through run_library.c, natively or under QEMU."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from graphs import onnx_type
from onnx import helper

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.onnx"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
AARCH64 = "aarch64-conda-linux-gnu"

needs_qemu = pytest.mark.skipif(
    not shutil.which("qemu-aarch64") and not os.environ.get("CI"), reason="needs Debian's qemu-user"
)


def build(source, program, *flags):
    subprocess.run(["clang", *STRICT, source, "-o", program, *flags, "-ldl"], check=True)
    return program


class Refused(Exception):
    """The library's message, after its status."""


class Runner:
    def __init__(self, folder, arm=False):
        self.arm = arm
        # The environment has no start files from compiler-rt for aarch64, and no other linker.
        flags = [f"--target={AARCH64}", "-fuse-ld=lld", "-rtlib=libgcc"] if arm else []
        source = Path(__file__).with_name("run_library.c")
        self.program = build(source, folder / "run_library", f"-I{ROOT}/include", *flags)

    def emulator(self, cpu):
        if self.arm:
            root = Path(sys.prefix, AARCH64, "sysroot")
            return [shutil.which("qemu-aarch64"), "-L", root, "-cpu", cpu or "cortex-a53"]
        return [shutil.which("qemu-x86_64"), "-cpu", cpu] if cpu else []

    def run(self, library, inputs, cpu=None):
        """`cpu` is QEMU's name for one. By default it is the host, or the oldest 64-bit ARM."""
        stream = b"".join(
            np.int64([onnx_type(x.dtype), x.ndim, x.nbytes, *x.shape]).tobytes() + x.tobytes()
            for x in inputs
        )
        command = [*self.emulator(cpu), self.program, os.fspath(library)]
        done = subprocess.run(command, input=stream, capture_output=True, env={}, check=False)
        if done.returncode != 0:
            raise Refused(f"{done.returncode}: {done.stderr.decode()}")
        results, outputs = io.BytesIO(done.stdout), []
        while head := results.read(24):
            dtype, rank, size = np.frombuffer(head, np.int64).tolist()
            shape = np.frombuffer(results.read(8 * rank), np.int64)
            elements = np.frombuffer(results.read(size), helper.tensor_dtype_to_np_dtype(dtype))
            outputs.append(elements.reshape(shape))
        return outputs
