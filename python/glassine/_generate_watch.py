"""The probes, the check and the profile of `glassine generate`, by token."""

import dataclasses
import math
import statistics
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._console import printable, show
from glassine._generate import Generation, GenerationStep
from glassine._probes import CheckResult, Statistics
from glassine._session import InferenceSession

#: The timed runs of each phase's kernel table. A prompt's chunk can take seconds.
_PROFILE_RUNS = {"prefill": 3, "decode": 20}


class Found(Exception):
    """The check has a finding, which ends the text."""


class Watcher:
    """Observes the steps of one reply."""

    def __init__(self, session: InferenceSession, args: Namespace) -> None:
        self._session, self._args = session, args
        self._probes: list[dict[str, Any]] = []
        self._check: tuple[GenerationStep, CheckResult] | None = None
        self._profiled: dict[str, GenerationStep] = {}

    def __call__(self, step: GenerationStep) -> None:
        if self._args.probe:
            self._probe(step)
        if self._args.check_nan:
            result = self._session.check_nan(step.feeds, all=self._args.check_nan == "all")
            self._check = step, result
            if result.findings:
                raise Found
        if self._args.profile and len(step.ids) >= len(self._profiled.get(step.phase, step).ids):
            self._profiled[step.phase] = step

    def _probe(self, step: GenerationStep) -> None:
        entries: list[dict[str, Any]] = []
        detail, recomputed = self._args.probe_show or "stats", frozenset[str]()

        def receive(name: str, value: object) -> None:
            entry: dict[str, Any] = {"tensor": name, "dtype": None, "shape": None}
            if isinstance(value, np.ndarray):
                entry |= {"dtype": value.dtype.name, "shape": list(value.shape)}
                if detail == "values":
                    entry["values"] = value.ravel() if self._args.json else value
                elif detail == "stats" and value.dtype.kind not in "OUS":
                    entry["stats"] = dataclasses.asdict(_statistics(value))
            entries.append(entry)

        try:
            recomputed = self._session.probe(self._args.probe, step.feeds, receive).recomputed
        finally:
            for entry in entries:
                entry |= _place(step) | {"recomputed": entry["tensor"] in recomputed}
            if self._args.json:
                self._probes += entries
            elif entries:
                show(f"{_heading(step)}\n{''.join(map(_probe_text, entries))}")

    def finish(self, record: Generation, is_complete: bool) -> dict[str, Any]:
        """Prints what comes after the text, or with `--json` returns it."""
        document: dict[str, Any] = {"probes": self._probes}
        text = ""
        if self._check and is_complete:
            step, result = self._check
            findings = [dataclasses.asdict(item) | _place(step) for item in result.findings]
            notes = [dataclasses.asdict(item) | _place(step) for item in result.notes]
            document |= {"findings": findings, "notes": notes, "first": next(iter(findings), None)}
            text += f"{_heading(step)}\n{result}\n" if findings else f"{result}\n"
        if self._args.profile and is_complete:
            document["profile"] = {}
            text += _times_text(record)
            for phase, step in self._profiled.items():
                profile = self._session.profile(
                    step.feeds,
                    runs=_PROFILE_RUNS[phase],
                    warmup=1,
                    by=self._args.by or "op",
                    out=step.out,
                )
                fields = dataclasses.asdict(profile) | _place(step)
                document["profile"][phase] = {k: x for k, x in fields.items() if k != "_text"}
                text += f"\nProfile of {_heading(step)}\n{profile}\n"
        if not self._args.json:
            show(text)
        return document


def _place(step: GenerationStep) -> dict[str, Any]:
    return {"token": step.token, "phase": step.phase, "position": step.position}


def _heading(step: GenerationStep) -> str:
    last = step.position + len(step.ids) - 1
    span = f"position {last}" if last == step.position else f"positions {step.position} to {last}"
    return f"token {step.token} ({step.phase}, {span})"


def _statistics(array: NDArray[Any]) -> Statistics:
    import ml_dtypes

    values = array.astype(np.float64)
    finite = values[np.isfinite(values)]
    is_float = "float" in array.dtype.name
    finfo: Any = ml_dtypes.finfo
    smallest = float(finfo(array.dtype).smallest_normal) if is_float else 0
    low, high, mean, std = (
        float(measure(finite)) if finite.size else math.nan
        for measure in (np.min, np.max, np.mean, np.std)
    )
    masks = (
        np.isnan(values),
        np.isinf(values),
        finite == 0,
        (finite != 0) & (abs(finite) < smallest),
    )
    return Statistics(low, high, mean, std, *(int(mask.sum()) for mask in masks))


def _probe_text(entry: dict[str, Any]) -> str:
    kind = f"{entry['dtype']}{entry['shape']}" if entry["dtype"] else "not a tensor"
    lines = [f"  {printable(entry['tensor'])}: {kind}{' (recomputed)' * entry['recomputed']}"]
    if stats := entry.get("stats"):
        numbers = (f"{k} {x:.6g}" if isinstance(x, float) else f"{k} {x}" for k, x in stats.items())
        lines.append("    " + "  ".join(numbers))
    if "values" in entry:
        lines += ["    " + line for line in np.array2string(entry["values"]).splitlines()]
    return "\n".join(lines) + "\n"


def _times_text(record: Generation) -> str:
    def row(phase: str, count: int, ms: float) -> str:
        return f"{phase:8}{count:7}{ms:11.1f}{ms / count:10.2f}{1000 * count / ms:10.1f}\n"

    text = f"\n{'Phase':8}{'Tokens':>7}{'ms':>11}{'ms/token':>10}{'Tokens/s':>10}\n"
    if record.prefill_ms:
        text += row("prefill", record.prompt_tokens - record.reused_tokens, record.prefill_ms)
    if times := record.decode_ms:
        text += row("decode", len(times), sum(times))
        slowest = times.index(max(times))
        text += (
            f"Decoding took {times[0]:.2f} ms for token 1 and {times[-1]:.2f} ms for token "
            f"{len(times)}. The median is {statistics.median(times):.2f} ms, and the slowest is "
            f"token {slowest + 1} at {times[slowest]:.2f} ms.\n"
        )
    return text
