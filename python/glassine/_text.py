"""Text to tokens and back: a folder's tokenizer and chat template."""

import importlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from glassine._errors import Error, InputError, ModelError
from glassine._model_folder import ModelFolder

if TYPE_CHECKING:
    import jinja2

Message = Mapping[str, Any]

_INSTALL = "\n  hint: pip install 'glassine[text]'"


def _require(package: str) -> None:
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise Error(f"generating text needs the package '{package}': {error}{_INSTALL}") from None


def require_tokenizer(folder: ModelFolder) -> None:
    if not (folder.path / "tokenizer.json").exists():
        raise ModelError(
            f"'{folder.path}' has no tokenizer.json\n"
            "  hint: copy it from the original model; only generate_ids works without it"
        )
    _require("tokenizers")
    import tokenizers

    if not hasattr(tokenizers.Tokenizer, "compile"):
        raise Error(f"tokenizers {tokenizers.__version__} is older than 1.0{_INSTALL}")


class Tokenizer:
    def __init__(self, folder: ModelFolder) -> None:
        require_tokenizer(folder)
        import tokenizers

        self._folder = folder
        definition = folder.read_text("tokenizer.json") or ""
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(definition).compile()
        except ValueError as error:
            raise ModelError(f"cannot read '{folder.path / 'tokenizer.json'}': {error}") from None
        self._config = folder.read_json("special_tokens_map.json")
        self._config |= folder.read_json("tokenizer_config.json")
        self._special = {
            key: text
            for key, token in self._config.items()
            if key.endswith("_token")
            and isinstance(text := token.get("content") if isinstance(token, dict) else token, str)
        }
        end = self._tokenizer.token_to_id(self._special.get("eos_token", ""))
        self.stop_ids = set() if end is None else {end}

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeError as error:
            raise InputError(f"the prompt is not valid Unicode: {error}") from None
        encoding = self._tokenizer.encode(
            text, add_special_tokens=add_special_tokens, padding=None, truncation=None
        )
        return list(encoding.ids)

    def stream(self, before: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
        """The text of `tokens`, in whole characters. One that never ends is left out."""
        # What came before decides whether a word starts with a space. The stream would take a final
        # replacement character for an unfinished one, and repeat it all.
        if self._tokenizer.decode(before).endswith("\N{REPLACEMENT CHARACTER}"):
            before = []
        stream = self._tokenizer.decode_stream(before, skip_special_tokens=True)
        for token in tokens:
            if piece := stream.step(token):
                yield piece

    @cached_property
    def template(self) -> "jinja2.Template | None":
        source: Any = self._folder.read_text("chat_template.jinja")
        source = source or self._config.get("chat_template")
        if isinstance(source, list):
            named = (item for item in source if isinstance(item, dict))
            source = {item.get("name"): item.get("template") for item in named}.get("default")
        if not source:
            return None
        _require("jinja2")
        import jinja2

        try:
            return _environment().from_string(source)
        except (jinja2.TemplateError, TypeError, RecursionError) as error:
            raise ModelError(
                f"the chat template in '{self._folder.path}' is malformed: {error}"
            ) from None

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """The tokens of the messages, and those that start the assistant's reply."""
        if self.template is None:
            raise InputError(
                f"'{self._folder.path}' has no chat template, so it takes no chat or system "
                "message\n  hint: give a plain prompt, which the model continues"
            )
        try:
            text = self.template.render(
                self._special, messages=messages, tools=None, add_generation_prompt=True
            )
        except Exception as error:  # The template is a program, and may raise anything.
            raise InputError(
                f"the chat template in '{self._folder.path}' failed: {error}"
            ) from None
        return self.encode(text, add_special_tokens=False)


def _environment() -> "jinja2.Environment":
    """The dialect that Transformers defines, in a sandbox, since a model may come from anyone."""
    from jinja2 import ext, nodes, parser, sandbox

    class Generation(ext.Extension):
        """`{% generation %}` marks the assistant's text for training, and prints its body."""

        tags = {"generation"}  # noqa: RUF012 (the base class declares it)

        def parse(self, source: parser.Parser) -> list[nodes.Node]:
            next(source.stream)
            return source.parse_statements(("name:endgeneration",), drop_needle=True)

    def raise_exception(message: str) -> NoReturn:
        raise ValueError(message)

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[ext.loopcontrols, Generation]
    )
    # Jinja's own filter escapes HTML.
    environment.filters["tojson"] = lambda x, **how: json.dumps(x, **{"ensure_ascii": False} | how)
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return environment


def until(stops: Sequence[str], pieces: Iterable[str]) -> Iterator[str | None]:
    """The text before the first of `stops`, and then None if there was one."""
    held = ""
    for piece in pieces:
        held += piece
        if found := [at for stop in stops if (at := held.find(stop)) >= 0]:
            yield from (held[: min(found)], None)
            return
        starts = (i for i in range(len(held)) if any(s.startswith(held[i:]) for s in stops))
        safe = next(starts, len(held))
        yield held[:safe]
        held = held[safe:]
    yield held
