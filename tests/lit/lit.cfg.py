"""Tests of passes and of the command line. Run them with `./dev test lit`."""

import os
import platform
import shlex
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
root = here.parent.parent
build = Path(lit_config.params.get("build", root / "build")).resolve()

config.name = "glassine"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "tests" / "lit")

tools = [build / "bin", Path(sys.prefix, "bin"), Path(sys.prefix, "libexec", "llvm")]
config.environment["PATH"] = os.pathsep.join([*map(str, tools), config.environment["PATH"]])
config.environment["PYTHONPATH"] = str(build / "python")
# Tests neither read nor fill the user's own cache.
config.environment["GLASSINE_CACHE_DIR"] = str(build / "tests" / "cache")

config.substitutions += [
    ("%{root}", shlex.quote(str(root))),
    ("%{python}", shlex.quote(sys.executable)),
    ("%{baseline}", "x86-64" if platform.machine() == "x86_64" else "generic"),
]
