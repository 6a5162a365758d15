"""Times Glassine beside its peers on real models, after checking that their outputs agree.

Exit status: 0 done; 1 the outputs differ; 2 the call was refused or an engine failed.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

from bench import BenchError, limits, measure, models, tables
from bench.engines import ENGINES, Settings

GROUPS = {"--int8": models.INT8, "--apps": models.APPLICATIONS, "--trees": models.TREES}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        type=models.model_name,
        metavar="MODEL",
        help=f"default: {' '.join(models.SUITE)}",
    )
    add(
        "--engines",
        nargs="+",
        choices=ENGINES,
        default=list(ENGINES),
        metavar="ENGINE",
        help="the first is compared with the rest; name one twice to see the machine's noise"
        f" (default: {' '.join(ENGINES)})",
    )
    groups = parser.add_mutually_exclusive_group()
    for option, names in GROUPS.items():
        groups.add_argument(
            option,
            dest="group",
            action="store_const",
            const=names,
            help=f"the default models are {' '.join(names)}",
        )
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=30, metavar="N", help="turns per engine (default: 30)")
    add("--batch", type=positive, default=1, metavar="N", help="default: 1")
    add("--length", type=positive, metavar="N", help="tokens of text (default: 128; gpt2: 1)")
    add("--past", type=int, metavar="N", help="tokens in a KV cache (default: 0; gpt2: 256)")
    add("--cpu", metavar="NAME", help="the CPU that Glassine compiles for (default: the host's)")
    add("--cold", action="store_true", help="measure load time and peak memory instead")
    add("--json", action="store_true", help="print one JSON document instead of a table")
    return parser


def run(args: argparse.Namespace) -> str:
    names = args.models or args.group or models.SUITE
    paths = {name: models.fetch(name) for name in names}
    sizes = {
        key: vars(args)[key] for key in ("batch", "length", "past") if vars(args)[key] is not None
    }
    results, demands = [], {}
    for name, path in paths.items():
        if name in models.APPLICATIONS:
            feeds = models.APPLICATIONS[name]()
        else:
            feeds = models.feeds(name, **models.SUITE.get(name, {}) | sizes)
        batch = len(next(iter(feeds.values())))
        for threads in args.threads:
            if sys.stderr.isatty():
                print(f"measuring {name}, threads: {threads}", file=sys.stderr)
            settings = Settings(path, threads, batch, cpu=args.cpu)
            if args.cold:
                results += measure.starts(args.engines, settings, feeds)
            else:
                results.append(measure.speed(args.engines, settings, feeds, args.rounds))
        if not args.cold:
            demands[name] = limits.demand(path, feeds)
    machine = {} if args.cold else {threads: limits.measure(threads) for threads in args.threads}

    host = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    setup = {"host": host[1] if host else "unknown", "cpu": args.cpu or "host", **sizes}
    if args.json:
        document = {
            **setup,
            "limits": list(machine.values()),
            "demands": demands,
            "results": results,
        }
        return json.dumps(document, indent=2, default=asdict)
    table = tables.starts(results) if args.cold else tables.speed(results, machine, demands)
    return table + "\n" + ", ".join(f"{key}: {value}" for key, value in setup.items())


def main() -> None:
    parser = make_parser()
    try:
        print(run(parser.parse_args()))
    except (BenchError, OSError) as error:
        parser.exit(1 if isinstance(error, measure.MismatchError) else 2, f"error: {error}\n")


if __name__ == "__main__":
    main()
