"""Runs the commands and the Python in the README and the docs, and follows their links.

A `console` or `pycon` block must print what it shows, where `...` stands for any text. A block that
is marked `console varies` has times, or digits that depend on the CPU, so its numbers may differ.
Installing is in test_install.py, and the C program in test_c_api.py.
"""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from real_models import needs, text_folder

import glassine

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
#: The real models that pages use.
NEEDS = {"tutorial": "minilm", "generate": "smollm2"}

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


@pytest.mark.parametrize(
    "block",
    blocks_in("python", [p for p in PAGES if p.stem not in ("debugging", "generate", "exec")]),
)
def test_python(folder, block):
    session, feeds = glassine.InferenceSession("model.onnx"), dict(np.load("inputs.npz"))
    exec(block, {"glassine": glassine, "session": session, "feeds": feeds})


@pytest.mark.parametrize("block", blocks_in("python", [ROOT / "docs/exec.md"]))
def test_python_that_patches_its_process(folder, block):
    done = subprocess.run([sys.executable, "-c", block], capture_output=True, text=True, check=True)
    assert "model: 0 runs" in done.stderr


@needs("smollm2")
def test_python_of_generating(tmp_path, monkeypatch):
    monkeypatch.chdir(text_folder("smollm2", tmp_path / "smollm2").parent)
    exec("".join(block.values[0] for block in blocks_in("python", [ROOT / "docs/generate.md"])), {})


def transcript_of(page):
    """Each command, with the lines that continue it, what it prints, and whether that varies."""
    for varies, block in re.findall("```console( varies)?\n(.*?)```", page.read_text(), re.S):
        for command, shown in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", block, re.M):
            yield command.removeprefix("./dev ").replace("\n> ", "\n"), shown, bool(varies)


def without_numbers(text):
    return re.sub(r"(?<![\w.])-?\d+([.,]\d+)*(e[-+]\d+)?", "N", text)


def exit_status_for(output):
    if re.search("^error: ", output, re.M):
        return 2
    return int(bool(re.search("^(first fault:|check-(nan|fp16): (node|the model))", output, re.M)))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.stem, marks=needs(NEEDS[page.stem]) if page.stem in NEEDS else ()
        )
        for page in PAGES
        if any(transcript_of(page))
    ],
)
def test_transcript(tmp_path, page):
    """A page's commands run in order in one shell, as its reader would type them."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "bench").symlink_to(ROOT / "bench")
    if page.stem == "generate":
        text_folder("smollm2", tmp_path / "smollm2")
    steps = list(transcript_of(page))
    script = "".join(f"{command}printf '\\0%d\\0' $?\n" for command, *_ in steps)
    shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1\n{script}"]
    *fields, _ = subprocess.check_output(shell, cwd=tmp_path, text=True).split("\0")
    for step, output, status in zip(steps, fields[::2], fields[1::2], strict=True):
        command, shown, varies = step
        assert int(status) == exit_status_for(output), f"{command}{output}"
        texts = [without_numbers(text) if varies else text for text in (shown, output)]
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(*texts, flags), f"{command}{output}"


def test_python_transcript(folder):
    text = "".join(re.findall("```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    test = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    assert test.examples
    assert doctest.DocTestRunner().run(test).failed == 0


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
