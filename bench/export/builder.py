"""Builds a decoder with ONNX Runtime GenAI's model builder."""

import runpy
import sys
import tempfile
from pathlib import Path

import exporters
from huggingface_hub.constants import HF_HUB_CACHE

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build(source: list[str], folder: str, precision: str, *options: str) -> None:
    sys.argv[1:] = [
        *(*source, "--output", folder),
        *("--precision", precision, "--execution_provider", "cpu", "--cache_dir", HF_HUB_CACHE),
        *("--extra_options", "hf_token=false", *options),
    ]
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__", alter_sys=True)


def smollm2_int4(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        build(["--model_name", SMOLLM2], folder, "int4", f"filename={path.name}")
        for file in Path(folder).glob(f"{path.name}*"):
            file.replace(path.with_name(file.name))


if __name__ == "__main__":
    exporters.main(smollm2_int4)
