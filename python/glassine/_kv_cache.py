"""The keys and values that a decoder keeps between its steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._session import InferenceSession


@dataclass(frozen=True)
class CachePort:
    """An input and the output that extends it. `shape` is that of the cache before any token.

    Its size along `axis` is 0, unless the cache is a sliding window of that size.
    """

    past: str
    present: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    axis: int


class KVCache:
    """Feeds each step's `present` outputs back as the next one's `past` inputs."""

    def __init__(self, ports: Sequence[CachePort]) -> None:
        self._ports = ports
        self._clear()

    def _clear(self) -> None:
        tensors = {port.past: np.zeros(port.shape, port.dtype) for port in self._ports}
        # The two always change in one statement, so that Ctrl-C cannot come between them.
        self._tensors, self.length = tensors, 0

    def rewind(self, length: int) -> None:
        """Keeps the first `length` positions, or none if a sliding window has moved past some."""
        if length == self.length:
            return
        if length == 0 or any(0 < port.shape[port.axis] < self.length for port in self._ports):
            self._clear()
            return
        tensors = dict(self._tensors)
        for port in self._ports:
            if port.shape[port.axis] == 0:
                tensors[port.past] = tensors[port.past].take(range(length), port.axis)
        self._tensors, self.length = tensors, length

    def feeds(self) -> Mapping[str, NDArray[Any]]:
        """The `past` inputs of the next step."""
        return self._tensors

    def extend(
        self, session: InferenceSession, feeds: Mapping[str, NDArray[Any]], output: str, count: int
    ) -> NDArray[Any]:
        """Runs a step of `count` tokens, and returns one output. A failure changes nothing."""
        result: NDArray[Any]
        result, *present = session.run([output, *(port.present for port in self._ports)], feeds)
        tensors = dict(zip(self._tensors, present, strict=True))
        self._tensors, self.length = tensors, self.length + count
        return result
