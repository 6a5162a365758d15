"""Where the libraries that a wheel bundles come from, and their licences."""

import importlib.metadata
import json
import platform
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PREFIX = Path(sys.prefix)


@dataclass
class Package:
    name: str
    files: set[Path]
    licences: list[Path]


@dataclass
class Distribution:
    """The packages that a build was linked with."""

    platform_tag: str
    compiler: list[str]
    libraries: Path
    llvm_archives: list[Path]
    packages: list[Package]
    # The packages whose code is inside our own files.
    linked_in: set[str]


def conda_packages() -> Iterator[Package]:
    for record in PREFIX.glob("conda-meta/*.json"):
        about = json.loads(record.read_text())
        files = {PREFIX / file for file in about["files"]}
        # GCC's packages install their licences, and the others leave them in the cache.
        licences = [file for file in files if file.is_relative_to(PREFIX / "share/licenses")]
        licences += Path(about["extracted_package_dir"]).glob("info/licenses/*")
        yield Package(about["name"], files, licences)


def conda_forge() -> Distribution:
    return Distribution(
        platform_tag=f"manylinux_2_28_{platform.machine()}",
        compiler=["clang++"],
        libraries=PREFIX / "lib",
        llvm_archives=sorted(PREFIX.glob("lib/libLLVM*.a")),
        packages=list(conda_packages()),
        linked_in={"libllvm21", "mlir", "lld", "compiler-rt21_linux-64", "nanobind", "cli11"},
    )


def debian(sysroot: Path) -> Distribution:
    """`sysroot` is from tools/aarch64/make_sysroot.sh."""
    packages = [
        Package(
            listing.name,
            {sysroot / line.split(maxsplit=1)[1] for line in listing.read_text().splitlines()},
            list(sysroot.glob(f"usr/share/doc/{listing.name}/copyright")),
        )
        for listing in sysroot.glob("packages/*")
    ]
    from_conda = {"compiler-rt21_linux-64", "nanobind", "cli11"}
    return Distribution(
        platform_tag="manylinux_2_39_aarch64",
        compiler=["clang++", "--target=aarch64-linux-gnu", f"--config-user-dir={sysroot}"],
        libraries=sysroot / "usr/lib/aarch64-linux-gnu",
        llvm_archives=sorted(sysroot.glob("usr/lib/llvm-21/lib/libLLVM*.a")),
        packages=packages + [package for package in conda_packages() if package.name in from_conda],
        linked_in={"libllvm21", "libmlir-21-dev", "liblld-21", *from_conda},
    )


def copy_licences(distribution: Distribution, bundled: list[Path], folder: Path) -> None:
    # Debian lists no symbolic links.
    files = {*bundled, *(file.resolve() for file in bundled)}
    for package in distribution.packages:
        if package.name in distribution.linked_in or files & package.files:
            if not package.licences:
                sys.exit(
                    f"error: the licence of {package.name} is no longer in the package cache\n"
                    f"  hint: remove '{PREFIX}', and ./dev downloads its packages again"
                )
            (folder / package.name).mkdir()
            for text in package.licences:
                copy = shutil.copytree if text.is_dir() else shutil.copy
                copy(text, folder / package.name / text.name)
    # Every report has dagre in it.
    (folder / "dagre").mkdir()
    shutil.copy(
        Path(__file__).parents[1] / "src/tools/report/page/dagre-licence.txt", folder / "dagre"
    )
    # ONNX's library is compiled from the sources in its Python package, which also has
    # GGML's codebooks.
    (folder / "onnx").mkdir()
    for file in importlib.metadata.files("onnx") or []:
        if file.parent.name == "licenses" or file.name == "GGML_LICENSE":
            shutil.copy(str(file.locate()), folder / "onnx")
