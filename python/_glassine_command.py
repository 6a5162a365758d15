"""The `glassine` command. It is outside the package, whose import would slow every call."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # `generate` comes back to Python, and needs the one that has this package.
    os.environ["GLASSINE_PYTHON"] = sys.executable
    program = os.path.join(os.path.dirname(__file__), "glassine", "bin", "glassine")
    os.execv(program, [program, *sys.argv[1:]])
