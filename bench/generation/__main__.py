"""Times text generation in Glassine, onnxruntime-genai and llama.cpp, after comparing logits."""

import argparse
import json
from dataclasses import asdict

from bench import BenchError, limits, tables
from bench.__main__ import positive
from bench.generation import measure
from bench.generation.engines import CONTEXT, DECODERS, STEPS


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench generation", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=measure.MODELS, default=list(measure.MODELS))
    add("--engines", nargs="+", choices=DECODERS, default=list(DECODERS))
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add(
        "--prompts",
        nargs="+",
        type=positive,
        default=[256, 2048],
        metavar="N",
        help="default: 256 2048",
    )
    add("--rounds", type=positive, default=5, metavar="N", help="turns per engine (default: 5)")
    add("--json", action="store_true", help="print one JSON document instead of a table")
    args = parser.parse_args()
    if max(args.prompts) > CONTEXT - 2 * STEPS:
        parser.error(f"a prompt may have up to {CONTEXT - 2 * STEPS} tokens")
    try:
        if args.engines != ["glassine"]:
            measure.install_peers()
        results = [
            rates
            for name in args.models
            for threads in args.threads
            for length in args.prompts
            for rates in measure.rates(args.engines, name, threads, length, args.rounds)
        ]
        machine = {threads: limits.measure(threads) for threads in args.threads}
    except (BenchError, OSError) as error:
        parser.exit(1 if isinstance(error, measure.MismatchError) else 2, f"error: {error}\n")
    document = {"limits": list(machine.values()), "results": results}
    print(
        json.dumps(document, indent=2, default=asdict)
        if args.json
        else tables.generation(results, machine)
    )


if __name__ == "__main__":
    main()
