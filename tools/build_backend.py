"""What `pip install` builds with: scikit-build-core, and the tools of the conda environment.

Outside such an environment it refuses before anything is downloaded or compiled.
"""

import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

# The base, so that a venv over the environment counts.
PREFIX = Path(sys.base_prefix)
NEEDED = {
    "MLIR 21": "lib/libMLIR.so.21.1",
    "LLD": "lib/cmake/lld",
    "protobuf": "lib/cmake/protobuf",
    "Clang": "bin/clang++",
    "the aarch64 sysroot": "aarch64-conda-linux-gnu/sysroot",
}
# pip hides the environment's own copies from a build.
REQUIREMENTS = ["scikit-build-core>=1.1,<2", "nanobind>=2.12,<3", "numpy>=2", "onnx==1.24.0"]


def use_environment() -> None:
    if missing := [name for name, path in NEEDED.items() if not (PREFIX / path).exists()]:
        sys.exit(
            "error: Glassine builds only in a conda environment made from its environment.yml\n"
            f"  the Python in '{PREFIX}' lacks {', '.join(missing)}\n"
            "  hint: in a checkout, make one, and then run this command again:\n"
            "    micromamba env create --file environment.yml && micromamba activate glassine\n"
            "  mamba and conda take the same words. A wheel from `./dev wheel` installs anywhere."
        )
    # The environment need not be activated.
    for variable, folder in (("PATH", PREFIX / "bin"), ("CMAKE_PREFIX_PATH", PREFIX)):
        paths = [str(folder), os.environ.get(variable)]
        os.environ[variable] = os.pathsep.join(filter(None, paths))


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    use_environment()
    return REQUIREMENTS


def get_requires_for_build_sdist(config_settings: object = None) -> list[str]:
    return REQUIREMENTS[:1]


def prepare_metadata_for_build_wheel(*args: object, **options: object) -> str:
    use_environment()
    return _delegate().prepare_metadata_for_build_wheel(*args, **options)


def build_wheel(*args: object, **options: object) -> str:
    use_environment()
    return _delegate().build_wheel(*args, **options)


def build_sdist(*args: object, **options: object) -> str:
    return _delegate().build_sdist(*args, **options)


def _delegate() -> ModuleType:
    """It is installed only after this module has asked for it."""
    return import_module("scikit_build_core.build")
