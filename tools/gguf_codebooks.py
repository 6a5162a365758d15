"""Writes the codebooks of GGUF's IQ formats as C++ arrays, from the onnx package's copy.

The build runs it. The tables are GGML's, under the MIT licence, and no formula gives them.
"""

import sys
from pathlib import Path

from onnx.reference.ops._gguf_codebooks import CODEBOOKS


def declaration(name: str) -> str:
    _, values, bits, digits = CODEBOOKS[name]
    codes = (byte >> shift for byte in bytes.fromhex(digits) for shift in range(0, 8, bits))
    elements = ", ".join(str(values[code % 2**bits]) for code in codes)
    return f"constexpr float {name.removesuffix('_grid')}Codebook[] = {{{elements}}};\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(map(declaration, CODEBOOKS)))
