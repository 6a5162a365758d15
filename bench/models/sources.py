"""Where the models' files come from, and the cache that keeps them."""

import fcntl
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench import BenchError

EXPORT_DIR = Path(__file__).parents[1] / "export"


class Source(Protocol):
    def write(self, target: Path) -> None: ...


@dataclass(frozen=True)
class Hub:
    """A file that is published on the Hugging Face Hub."""

    repository: str
    file: str

    def write(self, target: Path) -> None:
        # Imported late, so that a benchmark's processes do not count it in their memory.
        from huggingface_hub import hf_hub_download

        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            Path(hf_hub_download(self.repository, self.file, local_dir=scratch)).replace(target)


@dataclass(frozen=True)
class Wheel:
    """A file that an application ships in its own package on PyPI."""

    requirement: str
    pattern: str

    def write(self, target: Path) -> None:
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            options = "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", scratch
            _run(sys.executable, "-m", "pip", "download", *options, self.requirement)
            with zipfile.ZipFile(next(Path(scratch).iterdir())) as wheel:
                [name] = fnmatch.filter(wheel.namelist(), self.pattern)
                target.write_bytes(wheel.read(name))


@dataclass(frozen=True)
class Export:
    """A file that a function of a script in `export/` writes, in the PyTorch environment."""

    script: str
    function: str

    def write(self, target: Path, *inputs: Path) -> None:
        _run(export_python(), EXPORT_DIR / self.script, self.function, target, *inputs)


def folder() -> Path:
    return _dev_home() / "models"


def obtain(source: Source, target: Path, *inputs: Path) -> Path:
    """Writes `target`, with any external data beside it, unless it is there already."""
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(_dev_home() / "models.lock"):
        if not target.exists():
            print(f"fetching {target.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
                partial = Path(scratch) / target.name
                source.write(partial, *inputs)
                # The target comes last, so that its presence vouches for the rest.
                for file in sorted(partial.parent.iterdir(), key=lambda file: file == partial):
                    file.replace(target.with_name(file.name))
    return target


def _dev_home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GLASSINE_DEV_HOME") or cache / "glassine-dev").absolute()


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _run(*command: str | Path, **variables: str) -> None:
    # Descriptor 2, since stdout is for results and `sys.stderr` may be a test's capture.
    status = subprocess.run(command, stdout=2, env=os.environ | variables, check=False).returncode
    if status != 0:
        raise BenchError(f"'{' '.join(map(str, command))}' failed with status {status}")


def install(requirements: Path, name: str, **variables: str) -> None:
    """Makes those packages importable, without what they depend on. `variables` are for pip."""
    target = _dev_home() / name
    # Copied last, so that an interrupted installation is started again.
    installed = target / requirements.name
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        print(f"installing packages in {target}", file=sys.stderr)
        shutil.rmtree(target, ignore_errors=True)
        options = "--quiet", "--no-deps", "--target", target, "--requirement", requirements
        _run(sys.executable, "-m", "pip", "install", *options, **variables)
        shutil.copyfile(requirements, installed)
    sys.path.append(str(target))


def export_python() -> Path:
    return python_of("export-env", EXPORT_DIR / "environment.yml")


def python_of(name: str, recipe: Path) -> Path:
    """The Python of a conda environment, which is created if it is missing or outdated."""
    prefix = _dev_home() / name
    # Copied last, so that an interrupted installation is started again.
    installed = prefix / recipe.name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with _locked(prefix.with_suffix(".lock")):
        if not installed.exists() or installed.read_bytes() != recipe.read_bytes():
            conda = os.environ.get("GLASSINE_CONDA")
            if not conda:
                raise BenchError(f"GLASSINE_CONDA is not set; make {name} through ./dev")
            print(f"creating the environment {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            _run(conda, "env", "create", "--yes", "--quiet", "--prefix", prefix, "--file", recipe)
            shutil.copyfile(recipe, installed)
    return prefix / "bin" / "python"
