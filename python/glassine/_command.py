"""What the commands that are written in Python share, as src/cli/Main.cpp has it for the rest."""

import argparse
import importlib
import signal
import warnings
from typing import NoReturn

from glassine import _native
from glassine._console import report
from glassine._errors import Error

FOUND, REFUSED, FAULT = 1, 2, 70


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, arguments: str, summary: str, examples: str) -> None:
        super().__init__(
            prog=f"glassine {command}",
            usage=f"glassine {command} {arguments}",
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}\n  hint: see '{self.prog} --help'")


class _Stopped(BaseException):
    """A signal other than Ctrl-C, raised so that temporary files are removed."""


def _stop(number: int, frame: object) -> NoReturn:
    raise _Stopped(number)


def main(command: str, words: list[str]) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _stop)
    warnings.showwarning = lambda message, *_, **__: report("warning", message)
    try:
        return int(importlib.import_module(f"glassine._{command}_command").run(words))
    except (KeyboardInterrupt, _Stopped) as stop:
        # Dying of the signal tells a shell to stop its script too.
        number = stop.args[0] if isinstance(stop, _Stopped) else signal.SIGINT
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise
    except (Error, MemoryError) as error:
        report("error", error if isinstance(error, Error) else "out of memory")
        return REFUSED
    except Exception as fault:
        blame = f"this is a fault in Glassine {_native.version}, not in the model"
        report("error", f"{type(fault).__name__}: {fault}\n  {blame}")
        return FAULT
