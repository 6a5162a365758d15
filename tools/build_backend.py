"""What `pip install` builds with: `./dev wheel`, which makes or reuses the conda environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from scikit_build_core.build import build_sdist, prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]

DEV = Path(__file__).parents[1] / "dev"
# These lead to the caller's packages, and the conda environment's Python and pip would obey them.
CALLERS_OWN = ("PYTHONPATH", "PIP_PREFIX", "PIP_REQUIRE_VIRTUALENV", "PIP_TARGET", "PIP_USER")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if sys.platform != "linux":
        sys.exit(f"error: Glassine runs only on Linux, and this is {sys.platform}")
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit(f"error: Glassine needs CPython with the GIL, and this is {sys.version}")
    abi = "abi3" if sys.version_info >= (3, 12) else "cp311"
    env = {name: value for name, value in os.environ.items() if name not in CALLERS_OWN}
    with tempfile.TemporaryDirectory() as folder:
        if status := subprocess.run(
            ["bash", DEV, "wheel", folder], env=env, check=False
        ).returncode:
            sys.exit(status)
        [wheel] = Path(folder).glob(f"*-{abi}-*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
