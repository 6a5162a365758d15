"""`glassine quantize`."""

import dataclasses
import sys
import time

from glassine._command import FOUND, Parser
from glassine._console import printable, report, show, show_json
from glassine._quantize import quantize
from glassine._quantize.result import AccuracyError

_EXAMPLES = """Examples:
  glassine quantize runs/model/model.onnx --samples runs/model -o int8.onnx
  glassine quantize bert.onnx --samples texts -o int8.onnx --min-sqnr 25 --keep module:pooler
  glassine quantize llama.onnx --samples prompts -o int4.onnx --weights int4 --min-sqnr 0"""


def _parser() -> Parser:
    summary = "Write the fastest quantised model that keeps a given accuracy"
    parser = Parser("quantize", "[OPTIONS] MODEL -o OUT.onnx --samples DIR", summary, _EXAMPLES)
    add = parser.add_argument
    add("model", metavar="MODEL", help="A float32 model")
    add("-o", "--output", metavar="OUT.onnx", required=True, help="Where to write the new one")
    add(
        "--samples", metavar="DIR", required=True, help="A folder with an .npz file for each sample"
    )
    add(
        "--min-sqnr",
        metavar="DB",
        type=float,
        default=20,
        help="For every float output (default: 20)",
    )
    add(
        "--weights",
        choices=["int8", "int4"],
        help="Make the weights small, even where that is slower",
    )
    add(
        "--keep", metavar="SELECTOR", action="append", default=[], help="Leave these nodes in float"
    )
    add(
        "--reduce-range",
        action="store_true",
        help="Use 7-bit weights, for other engines without VNNI",
    )
    add("--json", action="store_true", help="Print the result as JSON")
    add = parser.add_argument_group("Engine").add_argument
    add(
        "--threads",
        metavar="N",
        type=int,
        help="Threads per run, as it is to be deployed (default: all)",
    )
    add("--cpu", metavar="NAME", help="An LLVM CPU name (default: this machine's)")
    add("--no-cache", dest="cache", action="store_false", help="Neither read nor fill the cache")
    add("--memory-limit", metavar="SIZE", help="Refuse a model or a run that needs more")
    add("--custom-ops", metavar="LIBRARY", action="append", help="Load the ops of a library")
    return parser


def run(words: list[str]) -> int:
    arguments, start = vars(_parser().parse_args(words)), time.monotonic()
    as_json = arguments.pop("json")

    def progress(step: str) -> None:
        print(f"{time.monotonic() - start:5.1f} s  {printable(step)}", file=sys.stderr, flush=True)

    try:
        result = quantize(**arguments, progress=progress)
    except AccuracyError as error:
        report("error", error)
        return FOUND
    if as_json:
        data = result.external_data and str(result.external_data)
        show_json(dataclasses.asdict(result) | {"external_data": data})
    else:
        show(f"{result}\n")
    return 0
