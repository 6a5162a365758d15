"""Writes what the replacement of ONNX Runtime's library needs to know of that library's header."""

import argparse
import re
from pathlib import Path

TABLES = ("OrtApi", "OrtCompileApi", "OrtModelEditorApi", "OrtEpApi", "OrtInteropApi")
#: Each way in which the header declares a pointer to a function, with what precedes its name.
SLOT = re.compile(
    r"ORT_API2_STATUS\(\s*(?P<status>\w+)"
    r"|ORT_API_T\([^,]+,\s*(?P<typed>\w+)"
    r"|ORT_CLASS_RELEASE\((?P<released>\w+)"
    r"|ORT_API_CALL\s*\*\s*(?P<plain>\w+)"
)


def slots(headers: str, table: str) -> list[str]:
    body = re.split(rf"^struct {table} {{", headers, flags=re.MULTILINE)[1].partition("\n};")[0]
    matches = filter(None, map(SLOT.search, body.split(";")))
    return [("Release" if m["released"] else "") + m[m.lastgroup] for m in matches]


def slot_macros(folder: Path) -> str:
    """For each table, a macro that applies another to the names of its slots, in order."""
    text = "".join((folder / f"onnxruntime_{name}.h").read_text() for name in ("c_api", "ep_c_api"))
    code = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    return "".join(
        f"#define GLASSINE_SLOTS_OF_{table}(X) "
        + " ".join(f"X({name})" for name in slots(code, table))
        + "\n"
        for table in TABLES
    )


def version_script() -> str:
    """A client names the very release that it was linked to, and the loader requires that version.

    So every past and likely release has one. They are empty, since a symbol that has no version
    satisfies them all.
    """
    releases = (f"1.{minor}.{patch}" for minor in range(8, 64) for patch in range(8))
    # The standard library's templates ask to be exported, whatever the default visibility.
    return "VERS_1.0.0 { local: _Z*; };\n" + "".join(f"VERS_{x} {{}};\n" for x in releases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=Path, help="the folder of onnxruntime_c_api.h")
    parser.add_argument("output", type=Path, help="the folder for OrtSlots.h and OrtVersions.map")
    args = parser.parse_args()
    (args.output / "OrtSlots.h").write_text(slot_macros(args.headers))
    (args.output / "OrtVersions.map").write_text(version_script())


if __name__ == "__main__":
    main()
