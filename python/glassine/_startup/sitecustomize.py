"""`glassine exec` puts this folder on PYTHONPATH, so every Python below it runs this as it starts.

It loads nothing until the program imports `onnxruntime`. It must parse in any Python 3.
"""

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _run_module(spec: importlib.machinery.ModuleSpec) -> None:
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)


def _import_glassine() -> None:
    """The one that goes with `exec`, which need not be installed for this Python."""
    if "glassine" in sys.modules:
        return
    spec = importlib.machinery.PathFinder.find_spec("glassine", [os.path.join(_FOLDER, "..", "..")])
    if spec is None:
        raise ImportError("its package is missing")
    try:
        _run_module(spec)
    except BaseException:
        del sys.modules["glassine"]
        raise


def _take_over(package: "ModuleType") -> None:
    try:
        _import_glassine()
    except (ImportError, SyntaxError) as error:
        message = "Glassine cannot be loaded in " + sys.executable + ": " + str(error)
        message += "\n  hint: install Glassine for that Python, and use its `glassine` command"
        if not hasattr(package, "InferenceSession") or os.getenv("GLASSINE_EXEC_FALLBACK") == "0":
            raise ImportError(message) from error
        sys.stderr.write("glassine: warning: all models run in ONNX Runtime. " + message + "\n")
    else:
        importlib.import_module("glassine._patch").take_over(package)


class _Importer:
    """Patches ONNX Runtime's package once it has loaded, or stands in if there is none."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name != "onnxruntime":
            return None
        others = [finder for finder in sys.meta_path if not isinstance(finder, _Importer)]
        specs = (finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None) or importlib.machinery.ModuleSpec(
            name, None, is_package=True
        )
        spec.loader_state, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        spec = module.__spec__
        if spec and spec.loader_state:
            module.__loader__ = spec.loader = spec.loader_state
            spec.loader_state.exec_module(module)
        _take_over(module)


def _run_hidden_namesake() -> None:
    """Python runs only the first `sitecustomize` on its path, and the user may have one too."""
    ours = [number for number, entry in enumerate(sys.path) if os.path.abspath(entry) == _FOLDER]
    rest = sys.path[ours[-1] + 1 :] if ours else []
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec:
        _run_module(spec)


sys.meta_path.insert(0, _Importer())
_run_hidden_namesake()
