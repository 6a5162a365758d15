"""Runs commands with the faulty pass of tests/faults preloaded."""

import os
import subprocess
from pathlib import Path

import glassine

BUILD = Path(glassine.__file__).parents[2]


def call(folder, fault, *command):
    env = {**os.environ, "TMPDIR": str(folder)}
    if fault:
        env |= {"FAULT": fault, "LD_PRELOAD": str(BUILD / "lib/libglassine_faults.so")}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)
