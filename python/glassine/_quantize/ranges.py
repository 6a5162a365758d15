"""Fits an activation into 8 bits: by smoothing its outlier channels, and by clipping."""

from collections.abc import Sequence

import numpy as np

from glassine._quantize.calibration import ChannelStatistics, Histogram
from glassine._quantize.layers import Floats

#: How much of a channel's size smoothing moves into the weights, as SmoothQuant's alpha.
_STRENGTHS = (0.25, 0.5, 0.65, 0.8, 1.0)
#: Smoothing costs a multiplication, so it must take away at least a fifth of the noise.
_LEAST_GAIN = 1.25
#: Clipping always errs toward zero, and unseen samples clip more, so it counts for more than noise.
_CLIPPING_PENALTY = 4


def channel_weights(all_rows: Sequence[Floats]) -> Floats:
    """For each input channel, how much of its noise's power reaches the layers' results."""
    weights: Floats = np.sum([np.einsum("goct,goct->gc", x, x).ravel() for x in all_rows], axis=0)
    return weights


def smoothing_for(statistics: ChannelStatistics, all_rows: Sequence[Floats]) -> Floats | None:
    """What to divide each channel by, and multiply its weights by, for the least rounding noise."""
    sizes = [np.abs(rows).max(3) for rows in all_rows]
    largest = np.max([size.max(1).ravel() for size in sizes], axis=0)
    weights = channel_weights(all_rows)

    def noise(divisors: Floats) -> float:
        step = ((statistics.high / divisors).max() - (statistics.low / divisors).min()) / 255
        total = float(step) ** 2 * np.dot(weights, divisors.astype(np.float64) ** 2)
        for size, rows in zip(sizes, all_rows, strict=True):
            by_group = divisors.reshape(len(rows), 1, -1)
            steps = (size * by_group).max(2).astype(np.float64) / 127
            power = (statistics.power.reshape(by_group.shape) / by_group**2).sum(2)
            total += (steps**2 * power).sum() * rows.shape[3]
        return float(total)

    # A channel that the samples left quiet may not be, so it is not amplified without limit.
    peaks = np.maximum(statistics.peak, np.median(statistics.peak) / 2)
    peaks, largest = (np.maximum(x, max(x.max(), 1e-20) * 1e-6) for x in (peaks, largest))
    trials = [peaks**strength / largest ** (1 - strength) for strength in _STRENGTHS]
    best: Floats = min((trial / np.median(trial) for trial in trials), key=noise)
    return best if noise(best) * _LEAST_GAIN < noise(np.ones_like(best)) else None


def clipped_range(histogram: Histogram) -> tuple[float, float]:
    """The bounds with the least error from clipping and rounding together."""
    shares = np.linspace(1, 0.02, 99)
    lows, highs, centres = histogram.low * shares, histogram.high * shares, histogram.centres
    below = np.minimum(centres - lows[:, None], 0) ** 2 @ histogram.mass
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ histogram.mass
    rounding = ((highs - lows[:, None]) / 255) ** 2 / 12 * histogram.mass.sum()
    errors = rounding + _CLIPPING_PENALTY * (below[:, None] + above)
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[low]), float(highs[high])


def scale_and_zero_point(low: float, high: float) -> tuple[np.float32, np.uint8]:
    scale = (high - low) / 255 if high - low > 1e-30 else 1.0
    return np.float32(scale), np.uint8(np.clip(round(-low / scale), 0, 255))
