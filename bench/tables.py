"""Measurements as text for a terminal."""

from collections.abc import Sequence
from math import isnan
from statistics import geometric_mean

from bench.generation.measure import Rates
from bench.limits import Demand, Limits
from bench.measure import QUANTILE, STRETCHES, Speed, Start, Timing


def speed(results: Sequence[Speed], limits: dict[int, Limits], demands: dict[str, Demand]) -> str:
    widest = max((result.timings for result in results), key=len)
    subject, *peers = widest
    rows = [["model", "threads", *(f"{timing.engine} ms" for timing in widest)]]
    rows[0] += ["FMA", "read"] + (["ratio", "spread", "error"] if peers else [])
    has_originals = any(result.over_float32 for result in results)
    rows[0] += ["float32"] * has_originals
    for result in results:
        row = [result.model, str(result.threads), *(f"{t.ms:#.4g}" for t in result.timings)]
        row += [""] * (len(widest) - len(result.timings))
        limit, demand, nanoseconds = (
            limits[result.threads],
            demands[result.model],
            result.timings[0].ms * 1e6,
        )
        row += [
            f"{demand.operations / nanoseconds / limit.gflops:.0%}",
            f"{demand.weights_bytes / nanoseconds / limit.gbps:.0%}",
        ]
        if peers:
            versus = result.against_fastest()
            error = max(comparison.error for comparison in result.comparisons)
            row += [
                f"{versus.ratio:.2f}x",
                f"{versus.ratio_low:.2f}-{versus.ratio_high:.2f}",
                "by node" if isnan(error) else f"{error:.0e}",
            ]
        row += [f"{result.over_float32:.2f}x" if result.over_float32 else ""] * has_originals
        rows.append(row)
    if peers and len(demands) > 1:
        for threads in limits:
            mean = geometric_mean(
                r.against_fastest().ratio for r in results if r.threads == threads
            )
            row = ["geometric mean", str(threads), *[""] * (len(peers) + 3), f"{mean:.2f}x"]
            rows.append(row + [""] * (len(rows[0]) - len(row)))
    notes = [
        _versions(widest),
        *(
            f"the machine, threads {threads}: {limit.gflops:.0f} GFLOP/s, {limit.gbps:.1f} GB/s"
            for threads, limit in limits.items()
        ),
        f"ms: the {QUANTILE:.0%} quantile of all runs",
        f"FMA, read: {subject.engine}'s rate through the multiply-adds and the weights of the"
        " products and convolutions, over the machine's in float32",
    ]
    if peers:
        notes += [
            f"ratio: the fastest peer's time over {subject.engine}'s",
            f"spread: the ratio's range over up to {STRETCHES} stretches of the rounds",
            "error: the largest difference from any peer, over the largest output magnitude",
        ]
    if has_originals:
        notes.append(f"float32: {subject.engine}'s time for the float32 original over this one's")
    return aligned(rows, notes)


def sweep(families: dict[str, list[tuple[str, Speed]]]) -> str:
    """Each family has a labelled result for each of its cases."""

    def ratio_of(case: tuple[str, Speed]) -> float:
        return case[1].against_fastest().ratio

    means = {name: geometric_mean(map(ratio_of, cases)) for name, cases in families.items()}
    timings = next(iter(families.values()))[0][1].timings
    rows = [["family and case", *(f"{timing.engine} ms" for timing in timings), "ratio"]]
    for name in sorted(means, key=means.get):
        rows.append([name, *[""] * len(timings), f"{means[name]:.2f}x"])
        for case in sorted(families[name], key=ratio_of):
            times = [f"{timing.ms:#.3g}" for timing in case[1].timings]
            rows.append([f"  {case[0]}", *times, f"{ratio_of(case):.2f}x"])
    notes = [_versions(timings), "a family's ratio is the geometric mean of its cases'"]
    return aligned(rows, notes)


def starts(results: Sequence[Start]) -> str:
    rows = [["model", "threads", "engine", "load s", "run s", "peak MB", "weights MB", "budget MB"]]
    for result in results:
        seconds = (result.load_seconds, result.first_run_seconds)
        sizes = (result.peak_rss_bytes, result.weights_bytes, result.rss_budget_bytes)
        rows.append(
            [result.model, str(result.threads), result.engine + ", cached" * result.cached]
            + [f"{value:.2f}" for value in seconds]
            + [f"{value / 1e6:.0f}" for value in sizes]
        )
    notes = [
        _versions(results),
        "load: creating the session; run: its first run",
        "peak: the whole process's resident memory, Python included",
        "budget: 2.5 times the weights, plus 300 MB",
    ]
    return aligned(rows, notes)


def generation(results: Sequence[Rates], limits: dict[int, Limits]) -> str:
    rows = [["model", "threads", "prompt", "phase", *results[0].tokens_per_second, "ratio", "read"]]
    for result in results:
        ours, *theirs = result.tokens_per_second.values()
        read = (result.bytes_per_token or 0) * ours / 1e9 / limits[result.threads].gbps
        rows.append(
            [result.model, str(result.threads), str(result.prompt), result.phase]
            + [f"{rate:.1f}" for rate in (ours, *theirs)]
            + [f"{ours / max(theirs):.2f}x" if theirs else "", f"{read:.0%}" if read else ""]
        )
    notes = [
        *(
            f"the machine, threads {count}: {limit.gbps:.1f} GB/s"
            for count, limit in limits.items()
        ),
        f"tokens per second, from the {QUANTILE:.0%} quantile of all runs' times",
        "ratio: the first engine's rate over the fastest peer's",
        "read: its rate through the weights and the cache, over the machine's",
    ]
    return aligned(rows, notes)


def _versions(results: Sequence[Timing | Start]) -> str:
    return ", ".join(dict.fromkeys(f"{result.engine} {result.version}" for result in results))


def aligned(rows: list[list[str]], notes: list[str]) -> str:
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest)]) for row in rows]
    return "\n".join([*map(str.rstrip, lines), "", *notes])
