"""Makes a self-contained manylinux wheel from a finished build, and compiles none of it again."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from scikit_build_core.build import build_wheel

ROOT = Path(__file__).parents[1]
PREFIX = Path(sys.prefix)
# Ubuntu 22.04 is the oldest of these whose libstdc++ serves conda-forge's libraries.
PLATFORM = f"manylinux_2_35_{platform.machine()}"
# A process must have one copy of each, so they are the system's.
SYSTEM_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1")
LLVM_SONAME, LLVM_SYMBOL_VERSION = "libLLVM.so.21.1", "LLVM_21.1"
# The conda packages whose code is inside our own files.
LINKED_IN = ("libllvm21", "mlir", "lld", "compiler-rt21_linux-64", "nanobind", "cli11")


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    return path


def dynamic_symbols(files: Iterable[Path], *flags: str) -> set[str]:
    """Each with its version after an @, if it has one."""
    listing = run("llvm-nm", "--dynamic", "--format=just-symbols", *flags, *files)
    return {line for line in listing.splitlines() if line and not line.endswith(":")}


def defined_names(files: Iterable[Path]) -> set[str]:
    return {symbol.partition("@")[0] for symbol in dynamic_symbols(files, "--defined-only")}


def needed_by(file: Path) -> list[str]:
    return run("patchelf", "--print-needed", file).split()


def link_small_llvm(users: list[Path], library: Path, scratch: Path) -> None:
    """Links only what `users` call. The packaged library has every backend, libxml2 and ICU."""
    suffix = f"@{LLVM_SYMBOL_VERSION}"
    names = {name.removesuffix(suffix) for name in dynamic_symbols(users) if name.endswith(suffix)}
    # LLD registers every backend, for link-time optimisation that no model uses.
    other_backend = re.compile(r"LLVMInitialize(?!X86|AArch64)\w+")
    stubs = (f'extern "C" void {name}() {{}}' for name in filter(other_backend.fullmatch, names))
    script = scratch / "llvm.map"
    script.write_text(f"{LLVM_SYMBOL_VERSION} {{ global: {'; '.join(sorted(names))}; local: *; }};")
    wanted = write_lines(scratch / "wanted", (f"--undefined={name}" for name in names))
    flags = f"-Wl,@{wanted},--version-script={script},-soname={LLVM_SONAME}"
    flags += ",--gc-sections,--as-needed,--strip-all,-Bsymbolic-functions,-z,defs,-z,nodelete"
    inputs = [write_lines(scratch / "stubs.cpp", stubs), *sorted(PREFIX.glob("lib/libLLVM*.a"))]
    run("clang++", "-shared", "-fuse-ld=lld", flags, *inputs, "-lz", "-lzstd", "-o", library)


def copy_dependencies(files: list[Path], folder: Path) -> list[Path]:
    """Brings all that `files` need of the environment into `folder`, and returns the originals."""
    originals, waiting = [], list(files)
    while waiting:
        for name in needed_by(waiting.pop()):
            original, copy = PREFIX / "lib" / name, folder / name
            if name not in SYSTEM_LIBRARIES and original.exists() and not copy.exists():
                run("llvm-strip", original, "-o", copy)
                originals.append(original)
                waiting.append(copy)
    return originals


def make_private(ours: list[Path], bundled: list[Path], scratch: Path) -> None:
    """Renames the bundled libraries and all their symbols.

    New file names are not enough. Another copy that was loaded with RTLD_GLOBAL would take the
    place of ours, and GCC's unique symbols, such as a template's static members, are shared however
    a library was loaded.
    """
    system = defined_names(PREFIX / "lib" / name for name in SYSTEM_LIBRARIES)
    names = defined_names(bundled) - system
    # Demanglers accept such a suffix, so backtraces stay readable.
    renames = write_lines(scratch / "renames", (f"{name} {name}.glassine" for name in names))
    sonames = {file.name: file.name.replace(".so", "-glassine.so") for file in bundled}
    for file in ours + bundled:
        run("patchelf", "--rename-dynamic-symbols", renames, file)
        changes = ["--set-soname", sonames[file.name]] if file in bundled else []
        for name in sorted(sonames.keys() & needed_by(file)):
            changes += ["--replace-needed", name, sonames[name]]
        if changes:
            run("patchelf", *changes, file)
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
        path = Path("$ORIGIN", os.path.relpath(bundled[0].parent, file.parent))
        run("patchelf", "--remove-rpath", file)
        run("patchelf", "--force-rpath", "--set-rpath", path, file)
    for file in bundled:
        file.rename(file.with_name(sonames[file.name]))


def copy_licences(originals: list[Path], folder: Path) -> None:
    files = {f"lib/{original.name}" for original in originals}
    for record in PREFIX.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in LINKED_IN or files.intersection(package["files"]):
            texts = Path(package["extracted_package_dir"], "info/licenses")
            if not texts.is_dir():
                sys.exit(
                    f"error: the licence of {package['name']} is no longer in '{texts}'\n"
                    f"  hint: remove '{PREFIX}', and ./dev downloads its packages again"
                )
            shutil.copytree(texts, folder / package["name"])
    # ONNX's library is compiled from the sources in its Python package, which also has
    # GGML's codebooks.
    (folder / "onnx").mkdir()
    for file in importlib.metadata.files("onnx") or []:
        if file.parent.name == "licenses" or file.name == "GGML_LICENSE":
            shutil.copy(str(file.locate()), folder / "onnx")
    # The runtime of compiled models has parts of libstdc++ and libgcc.
    shutil.copytree(PREFIX / "share/licenses/libstdc++", folder / "gcc")


def make_wheel(build: Path, output: Path, scratch: Path) -> Path:
    tree = scratch / "tree"
    settings = {"wheel.cmake": "false", "wheel.platlib": "true", "logging.level": "ERROR"}
    with zipfile.ZipFile(scratch / build_wheel(str(scratch), settings)) as python_part:
        python_part.extractall(tree)
    run("cmake", "--install", build, "--prefix", tree, "--strip")

    package = tree / "glassine"
    ours = [package / "bin/glassine", package / "lib/libglassine.so", *package.glob("*.so")]
    llvm = package / "lib" / LLVM_SONAME
    link_small_llvm(ours, llvm, scratch)
    originals = copy_dependencies([*ours, llvm], llvm.parent)
    make_private(ours, [llvm, *(llvm.with_name(file.name) for file in originals)], scratch)
    copy_licences(originals, next(tree.glob("*.dist-info")) / "licenses")

    run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", scratch)
    [packed] = scratch.glob("*.whl")
    # With nothing left to bundle, it checks the symbols' versions and sets the tag.
    checked = scratch / "checked"
    run("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", checked, packed)
    [wheel] = checked.iterdir()
    output.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(wheel, output / wheel.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("output", type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory(prefix="glassine-wheel") as scratch:
        with contextlib.redirect_stdout(sys.stderr):
            wheel = make_wheel(arguments.build, arguments.output, Path(scratch))
        print(wheel)


if __name__ == "__main__":
    main()
