"""How far one engine's output is from another's."""

import math
from typing import Any

import numpy as np


def difference(actual: Any, expected: Any) -> tuple[float, float]:  # noqa: ANN401
    """The largest difference between elements, and the largest finite magnitude in `expected`.

    The difference is infinite for what no number can measure: another shape, key or string, or a
    NaN on one side only.
    """
    if isinstance(expected, dict):
        if actual.keys() != expected.keys():
            return math.inf, 0.0
        return difference(
            np.array([actual[key] for key in expected]), np.array([*expected.values()])
        )
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return math.inf, 0.0
        largest, magnitude = np.max([(0, 0), *map(difference, actual, expected)], axis=0)
        return float(largest), float(magnitude)

    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape or expected.dtype.kind in "OSTU":
        return 0.0 if np.array_equal(actual, expected) else math.inf, 0.0
    with np.errstate(all="ignore"):
        wide, other = expected.astype(np.float64), actual.astype(np.float64)
        differs = (actual != expected) & ~(np.isnan(wide) & np.isnan(other))
        gaps = np.nan_to_num(np.abs(other[differs] - wide[differs]), nan=math.inf, posinf=math.inf)
    # A double cannot tell large integers apart.
    least = float(expected.dtype.kind in "iu" and differs.any())
    return float(gaps.max(initial=least)), float(np.abs(wide[np.isfinite(wide)]).max(initial=0))
