"""Tells masks from values, so that they set no range and count as no signal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Exporters mask with -10,000, -1e9 or the lowest float. No value is that large by itself.
_MILDEST_MASK, LARGEST_VALUE = np.float32(-9900), np.float32(1e8)


def without_masks(values: NDArray[Any]) -> NDArray[Any]:
    """Has zeros for NaNs, infinities and masks."""
    if values.size == 0 or (values.min() > _MILDEST_MASK and values.max() < LARGEST_VALUE):
        return values
    values = np.where(np.abs(values) < LARGEST_VALUE, values, np.float32(0))
    # Masked elements lie close together and far from all others, where outliers do not.
    low = values.min()
    masked = values <= 0.99 * low
    is_apart = np.abs(values[~masked]).max(initial=0) < -0.1 * low
    if low <= _MILDEST_MASK and np.count_nonzero(masked) > 1 and is_apart:
        values[masked] = 0
    return values
