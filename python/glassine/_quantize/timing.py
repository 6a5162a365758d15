"""What each format saves in each group of layers, from the times of the real kernels."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from glassine import _native
from glassine._arguments import Feeds
from glassine._quantize.float_model import Group
from glassine._session import InferenceSession

#: The sessions take turns, so that a busy moment of the machine does not count against one.
_TURNS, _TURN_SECONDS = 5, 0.04

Kernels = list[tuple[list[str], float]]


def _runs_per_turn(session: InferenceSession, feeds: Feeds) -> int:
    session.run(None, feeds)
    start = time.perf_counter()
    session.run(None, feeds)
    return max(1, min(math.ceil(_TURN_SECONDS / (time.perf_counter() - start)), 200))


def kernel_times(sessions: Sequence[InferenceSession], feeds: Feeds) -> list[tuple[float, Kernels]]:
    """For each session, the time of a run, and each kernel's nodes and time, in milliseconds."""
    runs = [_runs_per_turn(session, feeds) for session in sessions]
    turns = [
        [
            _native.kernel_times(x._sess, x._native_feeds(feeds), count)
            for x, count in zip(sessions, runs, strict=True)
        ]
        for _ in range(_TURNS)
    ]
    results = []
    for own in zip(*turns, strict=True):
        # With random ops, runs may differ in their kernels.
        by_place = zip(*(kernels for _, kernels, _ in own), strict=False)
        results.append(
            (min(ms for ms, _, _ in own), [min(x, key=lambda k: k[1]) for x in by_place])
        )
    return results


def operations(session: InferenceSession, feeds: Feeds) -> int:
    """Unlike a time, this is the same on every machine."""
    return _native.kernel_times(session._sess, session._native_feeds(feeds), 1)[2]


def by_group(
    kernels: Kernels, owners: Mapping[str, Group], layers: set[str], plain: Kernels
) -> dict[Group, float]:
    """Shares the kernels' times among the groups whose nodes they compute.

    A layer's kernel counts in full. So does one that only converts. Where a conversion has joined
    another op's kernel, it counts for what that kernel takes beyond its time in the `plain` model.
    """
    plain_times: dict[str, float] = defaultdict(float)
    for nodes, ms in plain:
        for node in nodes if layers.isdisjoint(nodes) else ():
            plain_times[node] += ms / len(nodes)
    times: dict[Group, float] = defaultdict(float)
    for nodes, ms in kernels:
        groups = {owners[node] for node in nodes if node in layers and node in owners}
        if layers.isdisjoint(nodes):
            groups = {owners[node] for node in nodes if node in owners}
            ms = max(ms - sum(plain_times[node] for node in nodes), 0)
        for group in groups:
            times[group] += ms / len(groups)
    return times
