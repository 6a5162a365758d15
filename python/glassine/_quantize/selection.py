"""Chooses a format for each group: the most gain for the noise that the outputs can take."""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassine._quantize.assembly import Choice
from glassine._quantize.float_model import Group
from glassine._quantize.formats import Format

#: How many choices the search may measure, and in decibels how near to the target is near enough.
_MOST_TRIALS, _CLOSE_ENOUGH = 7, 0.15


@dataclass(frozen=True)
class Option:
    """What one format does in one group, while all the others are in float."""

    format: Format
    #: In milliseconds, or in bytes if the user has asked for small weights.
    gain: float
    #: Each output's noise over its signal.
    noise: NDArray[np.float64]


Options = Mapping[Group, Sequence[Option]]


def choose(options: Options, budget: float) -> Choice:
    """Takes the step with the most gain for its noise, for as long as one fits.

    Different layers' errors are nearly independent, so their noises add up.
    """
    groups = list(options)
    current: dict[int, Option] = {}
    steps: list[tuple[float, int, int, Format]] = []
    total: NDArray[np.float64] | float = 0.0

    def offer_steps(index: int) -> None:
        old = current.get(index)
        for place, new in enumerate(options[groups[index]]):
            if (gain := new.gain - (old.gain if old else 0)) > 0:
                noise = new.noise.max() - (old.noise.max() if old else 0)
                heapq.heappush(
                    steps, (noise / gain, index, place, old.format if old else Format.FLOAT)
                )

    for index in range(len(groups)):
        offer_steps(index)
    while steps:
        _, index, place, start = heapq.heappop(steps)
        old, new = current.get(index), options[groups[index]][place]
        after = total + new.noise - (old.noise if old else 0)
        if (
            start is (old.format if old else Format.FLOAT)
            and np.isfinite(after.max())
            and after.max() <= budget
        ):
            current[index], total = new, after
            offer_steps(index)
    return {groups[index]: current[index].format for index in sorted(current)}


def gain_of(options: Options, choice: Choice) -> float:
    return sum(x.gain for group, form in choice.items() for x in options[group] if x.format is form)


def _predicted_sqnr(options: Options, choice: Choice) -> float:
    noises = [x.noise for group, form in choice.items() for x in options[group] if x.format is form]
    return -10 * math.log10(max(np.sum(noises, axis=0).max(), 1e-30))


def search(options: Options, target: float, measure: Callable[[Choice], float]) -> Choice:
    """The best choice whose measured SQNR meets the target, or an empty one.

    The sum of the noises is only a forecast, so the level that it must meet is moved until the
    measurement agrees.
    """
    best: Choice = {}
    level, fails, passes = target, -math.inf, math.inf
    for _ in range(_MOST_TRIALS):
        choice = choose(options, 10 ** (-level / 10))
        margin = measure(choice) - target if choice else math.inf
        if margin >= 0:
            best = max(best, choice, key=lambda x: gain_of(options, x))
            passes = level
        else:
            # Any level up to the forecast gives this choice again.
            fails = level = max(level, _predicted_sqnr(options, choice))
        if 0 <= margin < _CLOSE_ENOUGH or passes - fails < _CLOSE_ENOUGH:
            break
        level -= float(np.clip(margin, -10, 6)) - _CLOSE_ENOUGH / 2
        if not fails < level < passes:
            level = (fails + passes) / 2
    return best
