"""Runs the commands and the Python in the README and the docs, and follows their links.

Installing is in test_install.py, the C API in test_c_api.py and the worked jobs in
test_debugging_guide.py.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import glassine

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks_in(language, pages=PAGES):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in pages
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
        if language != "sh" or re.search(r"^(\./dev )?glassine ", block, re.M)
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The digit model, under each name that the docs give to the user's own files."""
    folder = tmp_path_factory.mktemp("docs")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("model.onnx", "float.onnx"):
        shutil.copy(DIGITS / "digits.onnx", folder / name)
    shutil.copy(DIGITS / "seven.npy", folder / "x.npy")
    np.savez(folder / "inputs.npz", image=np.load(DIGITS / "seven.npy"))
    quantize = [sys.executable, "examples/debugging/quantize.py", "float.onnx", "int8.onnx"]
    subprocess.run(quantize, cwd=folder, check=True)
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "docs"))


@pytest.mark.parametrize("block", blocks_in("sh"))
def test_commands(folder, block):
    for line in block.replace("\\\n", "").splitlines():
        if (command := line.removeprefix("./dev ")).startswith("glassine "):
            done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
            assert done.returncode == ("first fault:" in done.stdout), (command, done.stderr)


@pytest.mark.parametrize("block", blocks_in("python", [p for p in PAGES if p.stem != "debugging"]))
def test_python(folder, block):
    session, feeds = glassine.InferenceSession("model.onnx"), dict(np.load("inputs.npz"))
    exec(block, {"glassine": glassine, "session": session, "feeds": feeds})


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
