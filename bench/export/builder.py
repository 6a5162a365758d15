"""Builds a decoder with ONNX Runtime GenAI's model builder."""

import runpy
import sys
import tempfile
from pathlib import Path

import exporters
from huggingface_hub.constants import HF_HUB_CACHE


def smollm2_int4(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        sys.argv[1:] = [
            *("--model_name", "HuggingFaceTB/SmolLM2-135M-Instruct", "--output", folder),
            *("--precision", "int4", "--execution_provider", "cpu", "--cache_dir", HF_HUB_CACHE),
            *("--extra_options", "hf_token=false", f"filename={path.name}"),
        ]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__", alter_sys=True)
        for file in Path(folder).glob(f"{path.name}*"):
            file.replace(path.with_name(file.name))


if __name__ == "__main__":
    exporters.main(smollm2_int4)
