"""The engines that generate text. Each makes greedy tokens, as its users would."""

import ctypes
import json
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Protocol

import numpy as np

from bench import Feeds
from bench.engines import Run, Settings

#: The tokens that one timed run decodes.
STEPS = 16
#: Room for the longest prompt and those.
CONTEXT = 4096


class Decoder(Protocol):
    def prefill(self, prompt: list[int]) -> np.ndarray:
        """Starts a new text, and returns the logits of its next token."""

    def decode(self, prompt: list[int]) -> None:
        """Goes back to the end of the last prompt, and runs the model for `STEPS` tokens."""


class Glassine:
    def __init__(self, glassine: ModuleType, settings: Settings) -> None:
        self.model = glassine.TextGenerator(settings.model, threads=settings.threads)
        self.logits: np.ndarray | None = None

    def generate(self, ids: list[int], count: int, **options: object) -> None:
        list(self.model.generate_ids(ids, max_tokens=count, temperature=0, stop_ids=[], **options))

    def prefill(self, prompt: list[int]) -> np.ndarray:
        self.model.reset()
        steps = []
        self.generate(prompt, 1, observe=steps.append)
        # The generator yields only tokens. The first run is not timed, so it repeats its last step.
        if self.logits is None:
            self.logits = self.model.session.run(["glassine.last_logits"], steps[-1].feeds)[0]
        return self.logits

    def decode(self, prompt: list[int]) -> None:
        self.generate([*prompt, prompt[0]], STEPS)


class GenAI:
    def __init__(self, genai: ModuleType, settings: Settings) -> None:
        config = genai.Config(str(settings.model))
        session = {"session_options": {"intra_op_num_threads": settings.threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self.model = genai.Model(config)
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(do_sample=False, max_length=CONTEXT, min_length=CONTEXT)
        self.generator = genai.Generator(self.model, parameters)

    def prefill(self, prompt: list[int]) -> np.ndarray:
        self.generator.rewind_to(0)
        self.generator.append_tokens(prompt)
        return self.generator.get_logits()

    def decode(self, prompt: list[int]) -> None:
        self.generator.rewind_to(len(prompt))
        self.generator.append_tokens(prompt[:1])
        # The first of these only picks a token from the logits that it has.
        for _ in range(STEPS):
            self.generator.generate_next_token()


class LlamaCpp:
    def __init__(self, llama: ModuleType, settings: Settings) -> None:
        self.llama = llama
        llama.llama_backend_init()
        self.ignore = llama.llama_log_callback(lambda *_: None)
        llama.llama_log_set(self.ignore, None)
        path = bytes(settings.model / "model.gguf")
        model = llama.llama_model_load_from_file(path, llama.llama_model_default_params())
        parameters = llama.llama_context_default_params()
        parameters.n_ctx = CONTEXT
        parameters.n_threads = parameters.n_threads_batch = settings.threads
        self.context = llama.llama_init_from_model(model, parameters)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def run(self, ids: list[int]) -> np.ndarray:
        tokens = (ctypes.c_int32 * len(ids))(*ids)
        if status := self.llama.llama_decode(
            self.context, self.llama.llama_batch_get_one(tokens, len(ids))
        ):
            raise RuntimeError(f"llama_decode returned {status}")
        logits = self.llama.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,))

    def rewind(self, length: int) -> None:
        self.llama.llama_memory_seq_rm(self.llama.llama_get_memory(self.context), 0, length, -1)

    def prefill(self, prompt: list[int]) -> np.ndarray:
        self.rewind(0)
        return self.run(prompt)

    def decode(self, prompt: list[int]) -> None:
        self.rewind(len(prompt))
        token = prompt[0]
        for _ in range(STEPS):
            token = int(self.run([token]).argmax())


#: Keyed by the module to import.
DECODERS: dict[str, Callable[[ModuleType, Settings], Decoder]] = {
    "glassine": Glassine,
    "onnxruntime_genai": GenAI,
    "llama_cpp": LlamaCpp,
}


def open_decoder(engine: str, module: ModuleType, settings: Settings) -> Run:
    """A run is fed a prompt under the name of its phase: "prefill" or "decode"."""
    decoder = DECODERS[engine](module, settings)

    def run(feeds: Feeds) -> Sequence[np.ndarray]:
        if "prefill" in feeds:
            return [decoder.prefill(feeds["prefill"].tolist()).ravel()]
        decoder.decode(feeds["decode"].tolist())
        return []

    return run
