"""Other people's packages, as they are published, under `glassine exec`."""

import json
import subprocess

import numpy as np
import pytest
from c_programs import ROOT
from real_models import needs

from bench.programs import EXEC, PROGRAMS, distance, run


def run_in_glassine(command, folder, *options):
    """Returns the program's result, and the summary of its models."""
    summary = folder / "summary.json"
    result, _ = run([*EXEC, *options, "--json", "--summary", summary, "--", *command], folder)
    return result, json.loads(summary.read_text())["models"]


@pytest.mark.parametrize(
    "name",
    [
        "magika",
        "rapidocr",
        pytest.param("fastembed", marks=needs("minilm")),
        pytest.param("sherpa-onnx", marks=needs("piper", "silero")),
    ],
)
def test_a_program_gives_the_same_result(name, tmp_path):
    program = PROGRAMS[name]
    program.prepare(tmp_path)
    expected, _ = run(program.command(), tmp_path)
    actual, models = run_in_glassine(program.command(), tmp_path)
    assert expected and distance(actual, expected) <= program.tolerance
    assert models and all(model["runs"] > 0 for model in models)


@pytest.mark.parametrize("name", ["llama", "gemma"])
def test_genai_generates_the_tokens_of_pytorch(name, tmp_path):
    folder = ROOT / "tests/exports/decoders" / name
    # The script does not let the model choose token 2, which ends a text.
    cases = json.loads((folder / "greedy.json").read_text())
    case = next(case for case in cases if 2 not in case["tokens"])
    arguments = folder, *map(str, (len(case["tokens"]), *case["prompt"]))
    tokens, [model] = run_in_glassine(
        [*PROGRAMS["onnxruntime-genai"].command(), *arguments], tmp_path
    )
    assert tokens == case["tokens"] and model["runs"] == len(tokens)


def test_a_real_input_is_two_commands_from_a_report(tmp_path):
    python = PROGRAMS["magika"].command()[0]
    script = f"import magika; print(magika.Magika().identify_path({__file__!r}).score)"
    run_in_glassine([python, "-c", script], tmp_path, "--record", "runs")
    command = "glassine report runs/model/model.onnx -i runs/model/run_0.npz -o page.html"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")
    recorded = np.load(tmp_path / "runs/model/run_0.npz")["bytes"]
    assert (
        recorded.dtype == np.int32 and bytes(recorded[0, :20].tolist()).decode() in '"""' + __doc__
    )
