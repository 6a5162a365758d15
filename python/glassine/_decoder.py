"""A decoder as a function from a text's tokens to the logits of the next one."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._arguments import Options
from glassine._compat import NodeArg
from glassine._errors import ModelError
from glassine._kv_cache import CachePort, KVCache
from glassine._last_logits import LAST_LOGITS, with_last_logits
from glassine._model_folder import ModelFolder
from glassine._session import InferenceSession

Tensors = Mapping[str, NDArray[Any]]

#: The inputs other than the cache, by their usual names, for the tokens `ids` after `start` others.
_INPUTS: dict[str, Callable[[int, list[int]], object]] = {
    "input_ids": lambda start, ids: [ids],
    "attention_mask": lambda start, ids: np.ones((1, start + len(ids)), np.int64),
    "position_ids": lambda start, ids: np.arange(start, start + len(ids))[None],
    "cache_position": lambda start, ids: np.arange(start, start + len(ids)),
    "token_type_ids": lambda start, ids: np.zeros((1, len(ids)), np.int64),
    "use_cache_branch": lambda start, ids: [start > 0],
    "num_logits_to_keep": lambda start, ids: 1,
}


@dataclass(frozen=True)
class Prediction:
    logits: NDArray[Any]
    #: How many tokens the cache already had.
    reused: int
    #: The time in the model.
    ms: float


class Decoder:
    """Runs only the tokens after those that the text shares with the previous call's."""

    def __init__(self, folder: ModelFolder, chunk_size: int, options: Options) -> None:
        self._folder, self._chunk_size = folder, chunk_size
        self._logits = folder.names["logits"]
        if edited := with_last_logits(folder.model_file, self._logits):
            options = options | {"external_data_folder": edited[1]}
            self.session, self._logits = InferenceSession(edited[0], **options), LAST_LOGITS
        else:
            self.session = InferenceSession(folder.model_file, **options)

        inputs = {port.name: port for port in self.session.get_inputs()}
        outputs = {port.name for port in self.session.get_outputs()}
        if folder.names["input_ids"] not in inputs or self._logits not in outputs:
            raise ModelError(
                f"'{folder.model_file}' is not a decoder of text: it needs the input "
                f"'{folder.names['input_ids']}' and the output '{folder.names['logits']}'"
            )
        if inputs[folder.names["input_ids"]].shape[-1:] == [1]:
            self._chunk_size = 1
        self._inputs = [
            (port.name, _dtype_of(port), make)
            for role, make in _INPUTS.items()
            if (port := inputs.pop(folder.names.get(role, role), None))
        ]
        ports = [self._cache_port(port, outputs) for port in inputs.values()]
        self._has_cache = bool(ports)
        # The branch that reads a cache may have been traced on one token, without a causal mask.
        self._is_merged = any(name == "use_cache_branch" for name, _, _ in self._inputs)
        self._cache = KVCache(self.session, ports, folder.context_length)
        #: The cache holds a prefix of these.
        self._tokens: list[int] = []
        self._lock = threading.Lock()

    def _cache_port(self, port: NodeArg, outputs: set[str]) -> CachePort:
        folder = self._folder
        partners = [re.sub(r"^past_key_values", "present", port.name)]
        for part in ("key", "value"):
            past, present = (folder.names.get(f"{t}_{part}_names") for t in ("past", "present"))
            pattern = re.escape(past or "").replace("%d", r"(\d+)")
            if present and (match := re.fullmatch(pattern, port.name)):
                partners.append(present.replace("%d", match[match.lastindex or 0]))
        present = next((name for name in partners if name != port.name and name in outputs), None)
        if present is None or len(port.shape) < 3:
            raise ModelError(
                f"'{folder.model_file}' has the input '{port.name}', which is neither a KV cache "
                f"with a 'present' output nor one of {', '.join(_INPUTS)}"
            )

        axis = len(port.shape) - 2
        defaults = [1, *[folder.cache_heads] * (axis - 1), 0, folder.head_size]
        if folder.window and "sliding" in str(port.shape[axis]):
            defaults[axis] = folder.window
        shape = []
        for dim, default in zip(port.shape, defaults, strict=True):
            if (size := dim if isinstance(dim, int) else default) is None:
                raise ModelError(
                    f"the size '{dim}' of the input '{port.name}' is unknown\n"
                    f"  hint: put the model's genai_config.json or config.json in '{folder.path}'"
                )
            shape.append(size)
        if isinstance(port.shape[axis], int):
            raise ModelError(
                f"the input '{port.name}' holds exactly {port.shape[axis]} tokens, but generating "
                "needs a cache whose length is an open dimension"
            )
        return CachePort(port.name, present, _dtype_of(port), tuple(shape), axis)

    def predict(
        self, tokens: list[int], observe: Callable[[int, list[int], Tensors, Tensors], object]
    ) -> Prediction:
        """Calls `observe` before each run, with its first position, tokens, inputs and buffers."""
        with self._lock:
            self._cache.rewind(self._reusable(tokens))
            self._tokens = list(tokens)
            reused, seconds = self._cache.length, 0.0
            while (start := self._cache.length) < len(tokens):
                ids = tokens[start : start + self._step_size(start, len(tokens))]
                feeds = {name: np.asarray(make(start, ids), t) for name, t, make in self._inputs}
                self._cache.reserve(start + len(ids))
                feeds.update(self._cache.feeds())
                observe(start, ids, feeds, self._cache.buffers)
                began = time.perf_counter()
                logits = self._cache.extend(feeds, self._logits, len(ids))
                seconds += time.perf_counter() - began
        return Prediction(logits.reshape(-1, logits.shape[-1])[-1], reused, seconds * 1000)

    def reset(self) -> None:
        with self._lock:
            self._cache.rewind(0)

    def _is_long(self, length: int) -> bool:
        return length > (self._folder.short_context or length)

    def _reusable(self, tokens: list[int]) -> int:
        if not self._has_cache or self._is_long(len(tokens)) != self._is_long(self._cache.length):
            return 0
        # The last token must run, for its logits.
        count = min(self._cache.length, len(tokens) - 1)
        if tokens[:count] != self._tokens[:count]:
            count = next(i for i in range(count) if tokens[i] != self._tokens[i])
        if self._is_merged and count < len(tokens) - 1:
            return 0
        return count if self._is_long(count) == self._is_long(len(tokens)) else 0

    def _step_size(self, start: int, total: int) -> int:
        if not self._has_cache or self._is_merged:
            return total
        # The first run must already be long, or its keys would get a short text's rotation.
        if self._is_long(total) and self._folder.short_context:
            return max(self._chunk_size, self._folder.short_context + 1 - start)
        return self._chunk_size


def _dtype_of(port: NodeArg) -> np.dtype[Any]:
    import ml_dtypes

    name = port.type.removeprefix("tensor(").removesuffix(")")
    name = {"float": "float32"}.get(name, name).replace("float8e", "float8_e")
    try:
        return np.dtype(getattr(ml_dtypes, name, name))
    except TypeError:
        raise ModelError(f"the input '{port.name}' cannot be a {port.type}") from None
