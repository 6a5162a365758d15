"""`glassine generate`, which the program hands over to Python because the tokenizer is there."""

import argparse
import contextlib
import dataclasses
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from glassine._arguments import Options
from glassine._command import FOUND, Parser
from glassine._console import report, show, show_json
from glassine._errors import Error, InputError
from glassine._generate import CHUNK_SIZE, GenerationOptions, TextGenerator
from glassine._generate_watch import Found, Watcher
from glassine._model_folder import ModelFolder
from glassine._text import Message, require_tokenizer

_EXAMPLES = """Examples:
  glassine generate smollm2 "Why is the sky blue?"
  glassine generate smollm2 --system "Answer in French."
  glassine generate gpt2 "Monday, Tuesday," --max-tokens 8 --profile"""


def _parse(words: list[str]) -> argparse.Namespace:
    summary = "Generate text with a language model, or chat with it"
    parser = Parser("generate", "[OPTIONS] FOLDER [PROMPT]", summary, _EXAMPLES)
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="A decoder with its tokenizer and configuration")
    add("prompt", metavar="PROMPT", nargs="?", help="- reads stdin; without one, a chat starts")
    add("--model-file", metavar="FILE", help="Which of the folder's .onnx files to run")
    add("--system", metavar="TEXT", help="The system message")
    add("--raw", action="store_true", help="Continue the prompt, without the chat template")
    add("--max-tokens", metavar="N", type=int, help="The most tokens of a reply")
    add("--stop", metavar="TEXT", action="append", default=[], help="End before this text")
    add("--json", action="store_true", help="Print each reply as a line of JSON")

    add = parser.add_argument_group("Sampling (default: as the folder says)").add_argument
    add("--temperature", metavar="T", type=float, help="0 is greedy")
    add("--top-k", metavar="K", type=int, help="Choose among the K likeliest tokens")
    add("--top-p", metavar="P", type=float, help="Choose among the likeliest that add up to P")
    add("--repetition-penalty", metavar="R", type=float, help="Above 1, avoid earlier tokens")
    add("--seed", metavar="N", type=int, help="Make the choices repeatable")

    add = parser.add_argument_group("Probes").add_argument
    add("--probe", metavar="SELECTOR", action="append", help="Show these tensors for each token")
    add("--probe-show", choices=["signature", "stats", "values"], help="How (default: stats)")
    flag: dict[str, Any] = {"action": "store_const", "dest": "check_nan"}
    add("--check-nan", **flag, const="harmful", help="Stop at the first NaN or infinity")
    add("--check-nan=all", **flag, const="all", help="Count masks too")
    add("--check-nan=harmful", **flag, const="harmful", help=argparse.SUPPRESS)
    add("--profile", action="store_true", help="Time prefill and decode, and their kernels")
    add("--by", choices=["kernel", "op", "module"], help="What a row of it is (default: op)")

    add = parser.add_argument_group("Engine").add_argument
    add("--chunk-size", metavar="N", type=int, default=CHUNK_SIZE, help="Prompt tokens per run")
    add("-O", dest="opt_level", metavar="LEVEL", help="0: scalar loops; 2: the default")
    add("--backend", metavar="NAME", help="native (the default), or interp")
    add("--threads", metavar="N", type=int, help="Threads per run (default: all)")
    add("--cpu", metavar="NAME", help="An LLVM CPU name (default: this machine's)")
    add("--custom-ops", metavar="LIBRARY", action="append", help="Load the ops of a library")
    add("--no-cache", dest="cache", action="store_false", help="Neither read nor fill the cache")
    add("--memory-limit", metavar="SIZE", help="Refuse a model or a run that needs more")
    add("--disable-rewrite", metavar="NAME", action="append", help="Turn one rewrite off")
    add("--fold-growth-limit", metavar="SIZE", help="What one fold may add to the weights")

    # Python's parser for intermixed arguments loses track of `--`, so it never sees what follows.
    split = words.index("--") if "--" in words else len(words)
    literal = {f"\0{index}": word for index, word in enumerate(words[split + 1 :])}
    args = parser.parse_intermixed_args([*words[:split], *literal])
    args.folder, args.prompt = (literal.get(word, word) for word in (args.folder, args.prompt))
    if args.probe_show and not args.probe:
        parser.error("--probe-show needs --probe")
    if args.by and not args.profile:
        parser.error("--by needs --profile")
    if args.raw and args.system is not None:
        parser.error("--system needs the chat template, which --raw turns off")
    return args


def _keywords(args: argparse.Namespace, names: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in names}


def _reply(
    model: TextGenerator, prompt: str | list[Message], args: argparse.Namespace, text: list[str]
) -> int:
    """Prints one reply, whose pieces `text` gets even if it is cut short. Returns the status."""
    watcher = Watcher(model.session, args)
    options = _keywords(args, GenerationOptions.__optional_keys__)
    pieces = model.generate(
        prompt, system=args.system, raw=args.raw, stop=args.stop, observe=watcher, **options
    )
    record = model.last
    assert record is not None
    # Probes would break up the text, so it then comes after them.
    streams = not args.json and not args.probe
    ending: dict[str, Any] = {}
    failure: BaseException | None = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            for piece in pieces:
                text.append(piece)
                if streams:
                    show(piece)
        except Found:
            ending = {"stop_reason": "finding"}
        except KeyboardInterrupt as interruption:
            ending, failure = {"stop_reason": "interrupted"}, interruption
        except Error as error:
            ending, failure = {"stop_reason": "error", "error": str(error)}, error
    if not args.json and (text or not ending):
        show("\n" if streams else "".join(text) + "\n")
    for warning in caught:
        report("warning", warning.message)
    seen = watcher.finish(record, is_complete=failure is None)
    if args.json:
        show_json({"text": "".join(text)} | dataclasses.asdict(record) | ending | seen)
    if failure:
        raise failure
    return FOUND if ending else 0


def _lines() -> Iterator[str]:
    """The user's turns. On a terminal, they can be edited and recalled."""
    if not sys.stdin.isatty():
        yield from (line.rstrip("\r\n") for line in sys.stdin)
        return
    report("note", "Ctrl-C stops a reply, /clear starts a new chat, and Ctrl-D ends")
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (importing it changes `input`)
    with contextlib.suppress(EOFError):
        while True:
            if not sys.stdout.isatty():
                print("> ", end="", file=sys.stderr, flush=True)
            yield input("> " if sys.stdout.isatty() else "")
    print(file=sys.stderr)


def _chat(model: TextGenerator, args: argparse.Namespace) -> int:
    """Without a template there are no turns, so each line is a prompt of its own."""
    has_turns = not args.raw and model.has_chat_template
    history: list[Message] = []
    for line in _lines():
        if line.strip() == "/clear":
            history = []
        elif line.strip():
            messages, text = [*history, {"role": "user", "content": line}], list[str]()
            try:
                if status := _reply(model, messages if has_turns else line, args, text):
                    return status
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                report("note", "the reply was stopped")
            except InputError as error:
                if not sys.stdin.isatty():
                    raise
                report("error", f"{error}\n  hint: /clear starts a new chat")
                continue
            history = [*messages, {"role": "assistant", "content": "".join(text)}]
    return 0


def run(words: list[str]) -> int:
    args = _parse(words)
    if args.prompt in (None, "-"):
        sys.stdin.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    prompt = sys.stdin.read() if args.prompt == "-" else args.prompt
    # Compiling may take a while, and would be in vain.
    require_tokenizer(ModelFolder(args.folder, args.model_file))
    model = TextGenerator(
        args.folder,
        args.model_file,
        chunk_size=args.chunk_size,
        **_keywords(args, Options.__optional_keys__),
    )
    return _chat(model, args) if prompt is None else _reply(model, prompt, args, [])
