"""Choosing the next token from its logits."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glassine._errors import Error, RunError


@dataclass(frozen=True)
class Sampling:
    """The defaults are greedy. A `top_k` of 0 keeps every token."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    repetition_penalty: float = 1.0

    def __post_init__(self) -> None:
        for name, is_valid, wanted in (
            ("temperature", 0 <= self.temperature < math.inf, "0 or more"),
            ("top_k", operator.index(self.top_k) >= 0, "0 or more"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("repetition_penalty", 0 < self.repetition_penalty < math.inf, "above 0"),
        ):
            if not is_valid:
                raise Error(f"{name} must be {wanted}, not {getattr(self, name)}")

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if not config.get("do_sample"):
            return cls()
        given = {key: config[key] for key in cls.__annotations__ if config.get(key) is not None}
        return cls(**{"temperature": 1.0} | given)

    def overridden(self, settings: Mapping[str, Any]) -> "Sampling":
        """A temperature of 0 drops the model's penalty too, and a filter implies sampling."""
        given = {k: settings[k] for k in Sampling.__annotations__ if settings.get(k) is not None}
        if given.get("temperature") == 0:
            return Sampling(**given)
        if self.temperature == 0 and given.keys() & {"top_k", "top_p"}:
            given.setdefault("temperature", 1.0)
        return replace(self, **given)

    def choose(
        self, logits: NDArray[Any], earlier: Sequence[int], random: "np.random.Generator | None"
    ) -> int:
        """`random` is needed unless the choice is greedy."""
        scores = logits.astype(np.float32)
        if self.repetition_penalty != 1:
            seen, penalty = np.array(earlier), self.repetition_penalty
            scores[seen] *= np.where(scores[seen] < 0, penalty, 1 / penalty)
        # NumPy takes a NaN for the maximum.
        best = int(scores.argmax())
        if not math.isfinite(scores[best]):
            raise RunError(
                f"the logit of token {best} is {scores[best]}\n"
                "  hint: 'glassine generate --check-nan' finds the node that makes it"
            )
        if random is None or self.temperature == 0:
            return best

        ids = np.arange(len(scores))
        if 0 < self.top_k < len(scores):
            ids = np.flatnonzero(scores >= np.partition(scores, -self.top_k)[-self.top_k])
        with np.errstate(over="ignore"):
            weights = np.exp((scores[ids].astype(np.float64) - scores[best]) / self.temperature)
        if self.top_p < 1:
            # Tokens below this weight add up to less than the tail, so they need no sorting.
            total = weights.sum()
            kept = np.flatnonzero(weights >= (1 - self.top_p) * total / (len(weights) + 1))
            kept = kept[np.argsort(-weights[kept], kind="stable")]
            kept = kept[: np.searchsorted(weights[kept].cumsum(), self.top_p * total) + 1]
            ids, weights = ids[kept], weights[kept]
        sums = weights.cumsum()
        return int(ids[np.searchsorted(sums, random.random() * sums[-1], side="right")])
