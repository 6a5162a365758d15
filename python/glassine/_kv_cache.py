"""The keys and values that a decoder keeps between its steps."""

import contextlib
import math
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._session import InferenceSession

#: The positions that a buffer starts with if the model's context is unknown, and at most. A longer
#: text moves to buffers of twice its length.
_FIRST_CAPACITY, _LARGEST_FIRST_CAPACITY = 4096, 1 << 17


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

    def first(self, tensor: NDArray[Any], length: int) -> NDArray[Any]:
        """A view of the tensor's first positions."""
        return tensor[(slice(None),) * self.axis + (slice(length),)]


class KVCache:
    """Feeds each step's `present` outputs back as the next one's `past` inputs.

    Those that the session can extend in place are views of buffers with room for `capacity` tokens.
    """

    def __init__(
        self, session: InferenceSession, ports: Sequence[CachePort], capacity: int | None
    ) -> None:
        self._session, self._ports = session, ports
        self._capacity = min(capacity or _FIRST_CAPACITY, _LARGEST_FIRST_CAPACITY)
        #: The memory of each output that is extended in place.
        self.buffers: dict[str, NDArray[Any]] = {}
        self._clear()

    def _clear(self) -> None:
        tensors = {port.past: self._empty(port) for port in self._ports}
        # The two always change in one statement, so that Ctrl-C cannot come between them.
        self._tensors, self.length = tensors, 0

    def _empty(self, port: CachePort) -> NDArray[Any]:
        buffer = self.buffers.get(port.present)
        return np.zeros(port.shape, port.dtype) if buffer is None else port.first(buffer, 0)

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
                tensors[port.past] = port.first(tensors[port.past], length)
        self._tensors, self.length = tensors, length

    def reserve(self, length: int) -> None:
        """Makes room in the buffers for that many positions."""
        if self.buffers and length <= self._capacity:
            return
        in_place = {(cache.past, cache.present, cache.axis) for cache in self._session.get_caches()}
        capacity = self._capacity if length <= self._capacity else 2 * length
        buffers, tensors = {}, dict(self._tensors)
        for port in self._ports:
            if port.shape[port.axis] == 0 and (port.past, port.present, port.axis) in in_place:
                buffers[port.present] = buffer = _untouched(port, capacity)
                tensors[port.past] = port.first(buffer, self.length)
                tensors[port.past][...] = self._tensors[port.past]
        self.buffers, self._tensors, self._capacity = buffers, tensors, capacity

    def feeds(self) -> Mapping[str, NDArray[Any]]:
        """The `past` inputs of the next step."""
        return self._tensors

    def extend(self, feeds: Mapping[str, NDArray[Any]], output: str, count: int) -> NDArray[Any]:
        """Runs a step of `count` tokens, and returns one output. A failure changes nothing."""
        result: NDArray[Any]
        names = [output, *(port.present for port in self._ports)]
        result, *present = self._session.run(names, feeds, out=self.buffers)
        tensors = dict(zip(self._tensors, present, strict=True))
        self._tensors, self.length = tensors, self.length + count
        return result


def _untouched(port: CachePort, capacity: int) -> NDArray[Any]:
    """A buffer whose pages take no memory until they are written."""
    shape = (*port.shape[: port.axis], capacity, *port.shape[port.axis + 1 :])
    count = math.prod(shape)
    memory = mmap.mmap(-1, max(count * port.dtype.itemsize, 1), mmap.MAP_PRIVATE)
    # A huge page for each head would take the memory of a long text at once.
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, port.dtype, count).reshape(shape)
