"""Other people's packages that use ONNX Runtime, each driven by a script that knows no Glassine."""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.models import sources
from bench.programs import files

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Program:
    script: str
    prepare: Callable[[Path], None] = lambda folder: None
    needs_torch: bool = False
    #: How far a float in its result may be from ONNX Runtime's. All else must be equal.
    tolerance: float = 1e-4

    def command(self) -> list[str | Path]:
        suffix = "-torch" * self.needs_torch
        python = sources.python_of(f"programs{suffix}-env", _FOLDER / f"environment{suffix}.yml")
        return [python, "-P", _FOLDER / "scripts" / self.script]


PROGRAMS = {
    # It finds a variance by subtraction, which takes both engines' scores 1e-3 from exact ones.
    "magika": Program("identify_files.py", tolerance=5e-3),
    "rapidocr": Program("read_pages.py"),
    "silero-vad": Program("find_speech.py", files.speech, needs_torch=True),
    "piper-tts": Program("speak_piper.py", files.piper),
    "kokoro-onnx": Program("speak_kokoro.py", files.kokoro),
    "fastembed": Program("embed_fastembed.py", files.minilm),
    "optimum": Program("embed_optimum.py", files.minilm, needs_torch=True),
    # These reach ONNX Runtime through its C API.
    "onnxruntime-genai": Program("generate_genai.py", files.smollm2),
    "sherpa-onnx": Program("speak_sherpa.py", files.sherpa),
    "kreuzberg": Program("embed_rust.py", files.sentences),
}

EXEC = ("glassine", "exec", "--no-fallback")


def run(command: Sequence[str | Path], folder: Path, **variables: str) -> tuple[object, float]:
    """The JSON that a script prints last, and the seconds that its process takes."""
    environment = {key: text for key, text in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"ORT_DISABLE_TELEMETRY": "1", **variables}
    start = time.perf_counter()
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        words = " ".join(map(str, command))
        raise BenchError(f"'{words}' failed with status {process.returncode}:\n{process.stderr}")
    return json.loads(process.stdout.splitlines()[-1]), seconds


def distance(actual: object, expected: object) -> float:
    """The largest difference between floats, or infinity if anything else differs."""
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return max(map(distance, actual, expected), default=0.0)
    if isinstance(expected, float) and isinstance(actual, float) and math.isfinite(actual):
        return abs(actual - expected)
    return 0.0 if actual == expected else math.inf
