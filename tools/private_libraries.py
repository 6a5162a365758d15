"""Makes the shared libraries in a wheel private, so that they meet no other copy in a process.

New file names are not enough. Another copy that was loaded with RTLD_GLOBAL would take the place of
ours, and GCC's unique symbols, such as a template's static members, are shared however a library
was loaded. So the symbols and their versions are renamed too.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.hash import ELFHashTable


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def dynamic_symbols(files: Iterable[Path], *flags: str) -> set[str]:
    """Each with its version after an @, if it has one."""
    listing = run("llvm-nm", "--dynamic", "--format=just-symbols", *flags, *files)
    return {line for line in listing.splitlines() if line and not line.endswith(":")}


def defined_names(files: Iterable[Path]) -> set[str]:
    return {symbol.partition("@")[0] for symbol in dynamic_symbols(files, "--defined-only")}


def needed_by(file: Path) -> list[str]:
    return run("patchelf", "--print-needed", file).split()


def versions_in(elf: ELFFile) -> Iterator[tuple[str | None, str, int, int]]:
    """The symbol versions that a file defines or needs.

    Each is the library that it is needed from, if any, its name, and the offsets in the file of
    that name and of its hash.
    """
    for section in elf.iter_sections("SHT_GNU_verdef"):
        strings, offset = section.stringtable["sh_offset"], section["sh_offset"]
        for version, names in section.iter_versions():
            name = next(names)
            # The first one is only the library's own name.
            if version["vd_ndx"] > 1:
                yield None, name.name, strings + name["vda_name"], offset + 8
            offset += version["vd_next"]
    for section in elf.iter_sections("SHT_GNU_verneed"):
        strings, offset = section.stringtable["sh_offset"], section["sh_offset"]
        for library, versions in section.iter_versions():
            inner = offset + library["vn_aux"]
            for version in versions:
                yield library.name, version.name, strings + version["vna_name"], inner
                inner += version["vna_next"]
            offset += library["vn_next"]


def rename_versions(file: Path, bundled: set[str]) -> None:
    """Turns GLIBCXX_3.4.32 into glibcxx_3.4.32, which fits in the same place.

    auditwheel judges a version by its name alone, and would ask the system for this one.
    """
    with file.open("r+b") as stream:
        for library, name, name_offset, hash_offset in list(versions_in(ELFFile(stream))):
            if (library or file.name) in bundled:
                stream.seek(name_offset)
                stream.write(name.lower().encode())
                stream.seek(hash_offset)
                stream.write(ELFHashTable.elf_hash(name.lower()).to_bytes(4, "little"))


def rename_symbols(files: list[Path], names: set[str]) -> None:
    with tempfile.NamedTemporaryFile("w") as renames:
        # Demanglers accept such a suffix, so backtraces stay readable.
        renames.writelines(f"{name} {name}.glassine\n" for name in sorted(names))
        renames.flush()
        for file in files:
            run("patchelf", "--rename-dynamic-symbols", renames.name, file)


def make_private(ours: list[Path], bundled: list[Path]) -> None:
    """`bundled` are in one folder. `ours` keep their file names and their C interfaces."""
    # Ours include instances of the standard templates, which must call our own libstdc++.
    mangled = {name for name in defined_names(ours) if name.startswith("_Z")}
    rename_symbols(ours + bundled, defined_names(bundled) | mangled)
    sonames = {file.name: file.name.replace(".so", "-glassine.so") for file in bundled}
    for file in ours + bundled:
        rename_versions(file, set(sonames))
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
