"""Puts Glassine in ONNX Runtime's place within a Python process."""

import atexit
import importlib.machinery
import importlib.util
import operator
import os
import sys
from types import ModuleType
from typing import Literal

from glassine import _compat, _native, _settings
from glassine._arguments import native_path
from glassine._binding import IOBinding
from glassine._errors import Error
from glassine._patched_options import noting_calls
from glassine._patched_session import InferenceSession
from glassine._values import OrtValue

_CLASSES = {"InferenceSession": InferenceSession, "IOBinding": IOBinding, "OrtValue": OrtValue}
#: Those of this process, which each print a summary at exit.
_launchers: list[_native.Launcher] = []


def patch_onnxruntime(
    *,
    record: str | os.PathLike[str] | None = None,
    record_runs: int | None = None,
    record_limit: int | str | None = None,
    profile: bool = False,
    check_nan: bool | Literal["all"] = False,
    compare: bool = False,
    fallback: bool = True,
) -> None:
    """From now on, `onnxruntime`'s sessions run in Glassine, here and in child processes.

    The keywords are the options of `glassine exec`, and its summary goes to stderr at exit. They
    add to those of an enclosing `exec`. With none, those of an earlier call stay in force.
    """
    # An enclosing `exec` has its own summary and status to give, so its options only grow.
    options = _native.ExecOptions() if _launchers else _native.ExecOptions.from_environment()
    is_enclosed = options.monitors
    if record is not None:
        options.set_record_folder(native_path(record) or b".")
    if record_runs is not None:
        if operator.index(record_runs) < 0:
            raise Error(f"record_runs cannot be {record_runs}")
        options.record_runs = operator.index(record_runs)
    if record_limit is not None:
        options.set_record_limit(str(record_limit))
    options.profile |= bool(profile)
    options.compare |= bool(compare)
    options.check_nan |= bool(check_nan)
    options.checks_every_nan |= check_nan == "all"
    options.fallback &= bool(fallback)
    if options.monitors or not options.fallback or "GLASSINE_EXEC_LIBRARY" not in os.environ:
        launcher = _native.Launcher(options)
        os.environb.update(launcher.environment())
        if options.monitors and not is_enclosed:
            _launchers.append(launcher)
            atexit.register(_print_summary, launcher, os.getpid())

    if "onnxruntime" not in sys.modules and not importlib.util.find_spec("onnxruntime"):
        spec = importlib.machinery.ModuleSpec("onnxruntime", None, is_package=True)
        sys.modules["onnxruntime"] = importlib.util.module_from_spec(spec)
    take_over(importlib.import_module("onnxruntime"))


def _print_summary(launcher: _native.Launcher, owner: int) -> None:
    if os.getpid() == owner:
        print(launcher.summary(), end="", file=sys.stderr)


def take_over(package: ModuleType) -> None:
    """Patches the `onnxruntime` package, or fills it in if it is an empty stand-in."""
    if not hasattr(package, "InferenceSession"):
        vars(package).update(_stand_in_names())
    if package.InferenceSession is InferenceSession or _compat.replaced:
        return
    ours = _CLASSES | {"SessionOptions": noting_calls(package.SessionOptions)}
    _compat.replaced.update({name: getattr(package, name) for name in ours})
    successors = {id(_compat.replaced[name]): successor for name, successor in ours.items()}
    # Modules that are already imported have their own names for the classes. ONNX Runtime's
    # internals keep theirs, with which it serves the models that fall back.
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and not name.startswith("onnxruntime.capi"):
            # `vars` would load a lazy module.
            members = object.__getattribute__(module, "__dict__")
            for key, member in list(members.items()):
                if id(member) in successors:
                    members[key] = successors[id(member)]


def _stand_in_names() -> dict[str, object]:
    public = importlib.import_module("glassine")
    homes = _compat.__name__, _settings.__name__
    names = {name: getattr(public, name) for name in public.__all__}
    return {
        **{name: member for name, member in names.items() if member.__module__ in homes},
        **_CLASSES,
        "__version__": _native.claimed_ort_release,
    }
