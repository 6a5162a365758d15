"""The signal to noise ratio of a model's outputs, over any number of samples."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._quantize.masks import LARGEST_VALUE, without_masks


def _tensors_in(output: Any) -> Iterator[NDArray[Any]]:  # noqa: ANN401
    if isinstance(output, list):
        for item in output:
            yield from _tensors_in(item)
    elif output is not None:
        array = np.array(list(output.values())) if isinstance(output, dict) else output
        if "float" in array.dtype.name:
            yield array.ravel()


def energies(actual: Sequence[Any], expected: Sequence[Any]) -> NDArray[np.float64]:
    """The signal and the noise of each output, as [2, outputs]. Both are 0 unless it has floats."""
    result = np.zeros((2, len(expected)))
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        pairs = list(_tensors_in(ours)), list(_tensors_in(theirs))
        if [x.size for x in pairs[0]] != [x.size for x in pairs[1]]:
            result[:, number] = 1, math.inf
            continue
        for value, reference in zip(*pairs, strict=True):
            result[:, number] += _energies_of(value, reference)
    return result


def _energies_of(value: NDArray[Any], reference: NDArray[Any]) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        if reference.size and not np.abs(reference).max() < LARGEST_VALUE:
            counts = np.abs(reference) < LARGEST_VALUE
            value, reference = value[counts], reference[counts]
        error = np.subtract(value, reference, dtype=np.result_type(reference, np.float32))
        parts = without_masks(reference), error
        signal, noise = (float(np.square(x, dtype=np.float64).sum()) for x in parts)
    return signal, math.inf if math.isnan(noise) else noise


def decibels(noise_share: float) -> float:
    return math.inf if noise_share == 0 else -10 * math.log10(noise_share)


class Accuracy:
    """Sums the `energies` of samples, with what is needed to tell how much they vary."""

    def __init__(self) -> None:
        self._count = 0
        self._sums: Any = 0.0
        self._products: Any = 0.0

    def add(self, actual: Sequence[Any], expected: Sequence[Any]) -> None:
        both = energies(actual, expected)
        self._count += 1
        self._sums += both
        with np.errstate(all="ignore"):
            self._products += both[:, None] * both[None]

    @property
    def has_signal(self) -> bool:
        return bool(np.any(self._sums[0] > 0))

    def shares(self, errors: float = 0) -> NDArray[np.float64]:
        """Each output's noise over its signal, raised by that many standard errors."""
        (signal, noise), count = self._sums, self._count
        with np.errstate(all="ignore"):
            share = np.where(noise == 0, 0, noise / signal)
            [signals, both], [_, noises] = self._products
            scatter = np.maximum(noises - 2 * share * both + share**2 * signals, 0)
            error = np.sqrt(scatter * count / max(count - 1, 1)) / signal
        raised: NDArray[np.float64] = share + errors * np.where(np.isfinite(error), error, 0)
        return raised

    def sqnr(self, errors: float = 0) -> float:
        """Of the worst output, in decibels."""
        return decibels(float(self.shares(errors).max()))
