"""Generating text with a language model."""

import operator
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from glassine._arguments import Options
from glassine._decoder import Decoder, Tensors
from glassine._errors import Error, GlassineWarning, InputError
from glassine._model_folder import ModelFolder
from glassine._session import InferenceSession
from glassine._text import Message, Tokenizer, until

#: A larger chunk reads the weights less often, and needs more memory for activations.
CHUNK_SIZE = 512


@dataclass(frozen=True)
class GenerationStep:
    """A run that is about to start. `feeds` and `out` are for `TextGenerator.session`."""

    #: Which new token it leads to, from 0. Token 0 comes from the prompt, in one or more runs.
    token: int
    phase: Literal["prefill", "decode"]
    #: The position of the first of `ids` in the whole text.
    position: int
    ids: list[int]
    feeds: Tensors = field(repr=False)
    #: The buffers of the caches that it extends in place.
    out: Tensors = field(repr=False)


@dataclass
class Generation:
    """What one call has done so far. The times are those of the model's runs."""

    prompt_tokens: int
    #: The prompt's tokens that were still in the cache.
    reused_tokens: int = 0
    ids: list[int] = field(default_factory=list)
    #: None until it ends by itself.
    stop_reason: Literal["stop", "max_tokens", "context"] | None = None
    prefill_ms: float = 0.0
    #: For each token after the first, including a final stop token.
    decode_ms: list[float] = field(default_factory=list)


class GenerationOptions(TypedDict, total=False):
    """The keywords of `generate` and `generate_ids`. None means the model's own setting."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop_ids: Iterable[int] | None
    observe: Callable[[GenerationStep], object] | None


class TextGenerator:
    """A language model in a folder from the model hub or from ONNX Runtime's model builder.

    It keeps the KV cache of its last text, so a call that continues that text runs only what is
    new. Keywords other than its own are those of `InferenceSession`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        model_file: str | os.PathLike[str] | None = None,
        *,
        chunk_size: int = CHUNK_SIZE,
        **options: Unpack[Options],
    ) -> None:
        if operator.index(chunk_size) < 1:
            raise Error(f"chunk_size must be 1 or more, not {chunk_size}")
        self._folder = ModelFolder(folder, model_file)
        self._decoder = Decoder(self._folder, chunk_size, options)
        #: The record of the latest call.
        self.last: Generation | None = None

    @property
    def session(self) -> InferenceSession:
        return self._decoder.session

    @property
    def context_length(self) -> int | None:
        """The most tokens that a prompt and its continuation may have, if the folder says."""
        return self._folder.context_length

    @property
    def has_chat_template(self) -> bool:
        return self._tokenizer.template is not None

    def reset(self) -> None:
        """Forgets the last text, so that the next call runs its whole prompt."""
        self._decoder.reset()

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder)

    def generate(
        self,
        prompt: str | Sequence[Message],
        *,
        system: str | None = None,
        raw: bool = False,
        stop: str | Iterable[str] = (),
        **options: Unpack[GenerationOptions],
    ) -> Iterator[str]:
        """Yields the reply to a prompt or to chat messages, in pieces of whole characters.

        A prompt is a user's message if the model has a chat template, unless it is `raw`. The reply
        ends before the first of the strings in `stop`.
        """
        stops = [stop] if isinstance(stop, str) else list(stop)
        if "" in stops:
            raise Error("a stop string cannot be empty")
        tokenizer = self._tokenizer
        if raw and (system is not None or not isinstance(prompt, str)):
            raise Error("a raw prompt has no chat template, so it takes no chat or system message")
        if isinstance(prompt, str) and system is None and (raw or not self.has_chat_template):
            ids = before = tokenizer.encode(prompt, add_special_tokens=True)
        else:
            ids, before = tokenizer.encode_chat(_messages(prompt, system)), []
        if options.get("stop_ids") is None:
            options["stop_ids"] = self._folder.stop_ids | tokenizer.stop_ids
        record, tokens = self._start(ids, options)

        def pieces() -> Iterator[str]:
            for piece in until(stops, tokenizer.stream(before, tokens)):
                if piece is None:
                    record.stop_reason = "stop"
                elif piece:
                    yield piece

        return pieces()

    def generate_ids(
        self, ids: Iterable[int], **options: Unpack[GenerationOptions]
    ) -> Iterator[int]:
        """Yields the tokens that follow `ids`, without the stop token. It needs no tokenizer."""
        return self._start([operator.index(token) for token in ids], options)[1]

    def _start(
        self, tokens: list[int], options: GenerationOptions
    ) -> tuple[Generation, Iterator[int]]:
        """Checks the call at once, though the model runs only as tokens are asked for."""
        for name in options.keys() - GenerationOptions.__optional_keys__:
            known = ", ".join(sorted(GenerationOptions.__optional_keys__))
            raise TypeError(f"there is no option {name!r}; the options are {known}")
        limit, seed = options.get("max_tokens"), options.get("seed")
        for name, count in (("max_tokens", limit), ("seed", seed)):
            if count is not None and operator.index(count) < 0:
                raise Error(f"{name} must be 0 or more, not {count}")
        self._check_prompt(tokens)
        sampling = self._folder.sampling.overridden(options)
        random = np.random.default_rng(seed) if sampling.temperature else None
        given_stops, observe = options.get("stop_ids"), options.get("observe")
        stop_ids = self._folder.stop_ids if given_stops is None else set(given_stops)
        record = self.last = Generation(len(tokens))

        def announce(position: int, ids: list[int], feeds: Tensors, out: Tensors) -> None:
            if observe:
                made = len(record.ids)
                observe(
                    GenerationStep(made, "decode" if made else "prefill", position, ids, feeds, out)
                )

        def run(text: list[int]) -> Iterator[int]:
            while len(record.ids) != limit:
                if len(text) == self.context_length:
                    record.stop_reason = "context"
                    message = f"the text ends here: the context of {len(text)} tokens is full"
                    warnings.warn(message, GlassineWarning, stacklevel=2)
                    return
                prediction = self._decoder.predict(text, announce)
                if record.ids:
                    record.decode_ms.append(prediction.ms)
                else:
                    record.prefill_ms, record.reused_tokens = prediction.ms, prediction.reused
                token = sampling.choose(prediction.logits, text, random)
                if token in stop_ids:
                    record.stop_reason = "stop"
                    return
                text.append(token)
                record.ids.append(token)
                yield token
            record.stop_reason = "max_tokens"

        return record, run(list(tokens))

    def _check_prompt(self, tokens: list[int]) -> None:
        if not tokens:
            raise InputError("the prompt is empty")
        if self.context_length and len(tokens) >= self.context_length:
            raise InputError(
                f"the prompt has {len(tokens)} tokens, which leaves no room in the model's "
                f"context of {self.context_length}"
            )
        size = self._folder.vocabulary_size
        for token in (min(tokens), max(tokens)):
            if not 0 <= token < (size or 2**31):
                raise InputError(f"the prompt's token {token} is not in the model's vocabulary")


def _messages(prompt: str | Iterable[Any], system: str | None) -> list[Message]:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    if not messages:
        raise InputError("the chat has no messages")
    for message in messages:
        if not isinstance(message, Mapping) or "role" not in message:
            raise InputError(f"a chat message is a dict with 'role' and 'content', not {message!r}")
    return [*([] if system is None else [{"role": "system", "content": system}]), *messages]
