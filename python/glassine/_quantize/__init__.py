"""Quantises a model to an accuracy that the user names.

This is in Python, since the search for scales and GPTQ need BLAS and LAPACK, which NumPy has.
"""

import math
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, Unpack

from glassine._arguments import Model, Options, Samples
from glassine._errors import Error
from glassine._quantize.result import Quantized
from glassine._session import InferenceSession

#: The options of a session that do not change the model itself.
_ENGINE_OPTIONS = {"threads", "cpu", "cache", "memory_limit", "custom_ops", "external_data_folder"}


def quantize(
    model: Model,
    output: str | os.PathLike[str],
    samples: Samples,
    *,
    min_sqnr: float = 20,
    weights: Literal["int8", "int4"] | None = None,
    keep: str | Iterable[str] = (),
    reduce_range: bool = False,
    progress: Callable[[str], object] | None = None,
    **options: Unpack[Options],
) -> Quantized:
    """Writes the fastest model whose float outputs keep `min_sqnr` decibels against the original's.

    `samples` is an iterable of feeds, or a folder with an `.npz` file for each. With `weights`, it
    writes the smallest such model instead. `keep` has selectors of the nodes to leave in float, and
    `progress` is told of each step. Raises `AccuracyError` if no layer can be quantised so finely.
    """
    if not math.isfinite(min_sqnr) or abs(min_sqnr) > 1000:
        raise Error(f"the least SQNR must be a number of decibels, not {min_sqnr}")
    if weights not in (None, "int8", "int4"):
        raise Error(f"the weights can be int8 or int4, not {weights!r}")
    for name in options.keys() - _ENGINE_OPTIONS:
        raise TypeError(f"quantize has no option {name!r}")
    try:
        from glassine._quantize.run import Request, run
    except ModuleNotFoundError as error:
        raise Error(
            f"quantising needs the onnx package: {error}\n  hint: pip install 'glassine[quantize]'"
        ) from None

    original = InferenceSession(model, **options)
    selectors = [keep] if isinstance(keep, str) else list(keep)
    request = Request(
        Path(output),
        min_sqnr,
        weights,
        selectors,
        reduce_range,
        options,
        progress or (lambda _: None),
    )
    with original._writing(), tempfile.TemporaryDirectory(prefix=".glassine-") as scratch:
        return run(original, samples, request, Path(scratch))
