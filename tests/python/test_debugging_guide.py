"""Runs the commands in docs/debugging.md, and compares what they print with what it shows."""

import doctest
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
JOBS = re.split("^## ", (ROOT / "docs/debugging.md").read_text(), flags=re.MULTILINE)[1:]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.splitlines()[0])
def test_job(tmp_path, job):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    transcript = "".join(re.findall("```console\n(.*?)```", job, re.DOTALL))
    steps = re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]
    assert steps
    for command, _, shown in (step.partition("\n") for step in steps):
        folder = tmp_path / "examples/debugging"
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        has_finding = "first fault" in done.stdout or "check-nan: node" in done.stdout
        assert done.returncode == has_finding, done.stderr
        pattern = shown.replace("...\n", "...")
        assert doctest.OutputChecker().check_output(pattern, done.stdout, doctest.ELLIPSIS), (
            done.stdout
        )
