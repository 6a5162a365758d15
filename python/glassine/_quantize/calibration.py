"""Statistics of the layers' inputs, gathered as the model streams them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine import _native
from glassine._quantize.layers import Activation, Floats
from glassine._quantize.masks import without_masks
from glassine._quantize.samples import Sample
from glassine._session import InferenceSession

#: Gets one sample's values of an activation, as [batch, channels, positions].
Consumer = Callable[[Floats], None]


def observe(
    session: InferenceSession, samples: Iterable[Sample], consumers: Mapping[Activation, Consumer]
) -> None:
    by_name: dict[str, list[tuple[int, Consumer]]] = {}
    for (name, axis), consume in consumers.items():
        by_name.setdefault(name, []).append((axis, consume))

    def receive(name: str, array: NDArray[Any]) -> None:
        for axis, consume in by_name[name] if array.size else ():
            channels = array.shape[axis]
            shape = (-1, channels, 1) if axis == -1 else (len(array), channels, -1)
            consume(without_masks(array.reshape(shape)))

    observer = _native.Observer(session._sess)
    for sample in samples if consumers else ():
        _native.stream_tensors(
            observer, list(by_name), session._native_feeds(sample.read()), receive
        )


class ChannelStatistics:
    """The range of each channel includes zero, as a quantised range must."""

    def __init__(self, channels: int) -> None:
        self.low, self.high = np.zeros((2, channels), np.float32)
        self._sum, self._squares = np.zeros((2, channels))
        self._count = 0

    def add(self, values: Floats) -> None:
        np.minimum(self.low, values.min((0, 2)), out=self.low)
        np.maximum(self.high, values.max((0, 2)), out=self.high)
        self._sum += values.sum((0, 2))
        self._squares += np.einsum("bcp,bcp->c", values, values)
        self._count += values.size // values.shape[1]

    @property
    def mean(self) -> Floats:
        return (self._sum / max(self._count, 1)).astype(np.float32)

    @property
    def power(self) -> Floats:
        """The mean square of each channel."""
        return (self._squares / max(self._count, 1)).astype(np.float32)

    @property
    def peak(self) -> Floats:
        peak: Floats = np.maximum(self.high, -self.low)
        return peak

    @property
    def outlier_ratio(self) -> float:
        """The largest value, over the root mean square of a typical channel that is not dead."""
        live = self.power[self.power > 0]
        return float(self.peak.max() / np.sqrt(np.median(live))) if live.size else 1.0


class Histogram:
    """Of the values times each channel's `factor`. A value counts by its channel's `weight`."""

    BINS = 2048

    def __init__(self, low: float, high: float, factor: Floats, weight: Floats) -> None:
        self.low, self.high, self._weight = low, high, weight
        self._per_bin = np.float32(self.BINS / max(high - low, 1e-30))
        self._factor = factor[:, None]
        self.mass = np.zeros(self.BINS)

    def add(self, values: Floats) -> None:
        bins = ((values * self._factor - np.float32(self.low)) * self._per_bin).astype(np.intp)
        # Zero is exact at any scale.
        weights = np.where(values == 0, 0, self._weight[:, None].astype(np.float64))
        self.mass += np.bincount(bins.clip(0, self.BINS - 1).ravel(), weights.ravel(), self.BINS)

    @property
    def centres(self) -> NDArray[np.float64]:
        return self.low + (np.arange(self.BINS) + 0.5) * (self.high - self.low) / self.BINS


class Covariance:
    """The sum of the outer products of an activation's rows, which GPTQ calls the Hessian."""

    def __init__(self, channels: int) -> None:
        self.matrix = np.zeros((channels, channels), np.float32)

    def add(self, values: Floats) -> None:
        rows = values[:, :, 0]
        self.matrix += rows.T @ rows
