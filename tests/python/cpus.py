"""Older CPUs of this machine's architecture, whose code it can run."""

import platform

#: The first of the architecture, and one with wider vectors or more instructions.
BASELINE, MIDDLING = {
    "x86_64": ("x86-64", "haswell"),
    "aarch64": ("generic", "neoverse-n1"),
}[platform.machine()]
