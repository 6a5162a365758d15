"""Makes self-contained manylinux wheels from a finished build, and compiles none of it again."""

import argparse
import contextlib
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from auditwheel.elfutils import elf_file_filter
from private_libraries import dynamic_symbols, make_private, needed_by, run
from scikit_build_core.build import build_wheel
from wheel_packages import Distribution, conda_forge, copy_licences, debian

ROOT = Path(__file__).parents[1]
# What a wheel takes from the system: glibc, and the unwinder that glibc itself calls.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s))\.so\.\d")
LLVM_SONAME, LLVM_SYMBOL_VERSION = "libLLVM.so.21.1", "LLVM_21.1"


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in sorted(lines)))
    return path


def link_small_llvm(source: Distribution, users: list[Path], library: Path, scratch: Path) -> None:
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
    inputs = [write_lines(scratch / "stubs.cpp", stubs), *source.llvm_archives]
    inputs += ["-lz", "-lzstd", "-lpthread", "-ldl", "-lrt"]
    run(*source.compiler, "-shared", "-fuse-ld=lld", flags, *inputs, "-o", library)


def copy_dependencies(source: Distribution, files: list[Path], folder: Path) -> list[Path]:
    """Brings all that `files` need of `source` into `folder`, and returns the originals."""
    originals, waiting = [], list(files)
    while waiting:
        for name in needed_by(waiting.pop()):
            original, copy = source.libraries / name, folder / name
            if not SYSTEM_LIBRARY.fullmatch(name) and not copy.exists():
                run("llvm-strip", original, "-o", copy)
                originals.append(original)
                waiting.append(copy)
    return originals


def make_tree(source: Distribution, build: Path, scratch: Path) -> Path:
    """The contents of a wheel, but with the modules for every Python."""
    tree = scratch / "tree"
    with zipfile.ZipFile(
        scratch / build_wheel(str(scratch), {"logging.level": "ERROR"})
    ) as sources:
        sources.extractall(tree)
    run("cmake", "--install", build, "--prefix", tree, "--strip")

    files = (path for path in sorted(tree.rglob("*")) if path.is_file() and not path.is_symlink())
    ours = [path for path, _ in elf_file_filter(files)]
    llvm = tree / "glassine/lib" / LLVM_SONAME
    link_small_llvm(source, ours, llvm, scratch)
    originals = copy_dependencies(source, [*ours, llvm], llvm.parent)
    make_private(ours, [llvm, *(llvm.with_name(file.name) for file in originals)])
    copy_licences(source, originals, next(tree.glob("*.dist-info")) / "licenses")
    return tree


def glibc_of(text: str) -> int | None:
    """The minor version in a manylinux tag."""
    found = re.search(r"manylinux_2_(\d+)", text)
    return int(found[1]) if found else None


def check_platform(wheel: Path, platform: str) -> None:
    report = " ".join(run("auditwheel", "show", wheel).split())
    oldest = re.search(r'consistent with the following platform tag: "(\w+)"', report)
    needed = oldest and glibc_of(oldest[1])
    if not needed or needed > glibc_of(platform):
        sys.exit(f"error: the wheel needs more of the system than {platform} has\n  {report}")


def pack(tree: Path, module: Path, platform: str, output: Path) -> Path:
    """Makes the wheel for the Pythons that can import `module`."""
    version = re.search(r"cpython-(\d+)", module.name)
    tag = f"cp{version[1]}-cp{version[1]}" if version else "cp312-abi3"
    scratch = tree.with_name(tag)
    own = shutil.copytree(tree, scratch / "tree", ignore=shutil.ignore_patterns("_native.*.so"))
    shutil.copy(module, own / "glassine")
    [about] = own.glob("*.dist-info/WHEEL")
    about.write_text(re.sub(r"Tag: .*", f"Tag: {tag}-{platform}", about.read_text()))
    run(sys.executable, "-m", "wheel", "pack", own, "--dest-dir", scratch)
    [packed] = scratch.glob("*.whl")
    check_platform(packed, platform)
    return Path(shutil.move(packed, output / packed.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("output", type=lambda text: Path(text).resolve())
    parser.add_argument("--sysroot", type=Path, help="that of a cross build")
    arguments = parser.parse_args()
    source = debian(arguments.sysroot.resolve()) if arguments.sysroot else conda_forge()
    os.chdir(ROOT)
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="glassine-wheel") as scratch:
        with contextlib.redirect_stdout(sys.stderr):
            tree = make_tree(source, arguments.build, Path(scratch))
        modules = sorted(tree.glob("glassine/_native.*.so"))
        with ThreadPoolExecutor() as threads:
            wheels = [
                threads.submit(pack, tree, module, source.platform_tag, arguments.output)
                for module in modules
            ]
        for wheel in wheels:
            print(wheel.result())


if __name__ == "__main__":
    main()
