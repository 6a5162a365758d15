"""The steps from a float model to a choice of formats."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import ModelProto

from glassine._arguments import Feeds, Options
from glassine._quantize import assembly, selection, timing
from glassine._quantize.accuracy import Accuracy
from glassine._quantize.assembly import Choice
from glassine._quantize.fitting import Fits, Fitter
from glassine._quantize.float_model import FloatModel, Group, groups_of
from glassine._quantize.formats import Format
from glassine._quantize.layers import Layer
from glassine._quantize.samples import Sample
from glassine._quantize.selection import Option
from glassine._session import InferenceSession

#: A format must save this share of a group's time, or the saving may be only the timer's noise.
_LEAST_SAVING = 0.05
#: The share by which two measurements of a saving may differ.
_TIMER_NOISE = 0.02
#: Four bits add over a hundred times the noise of eight, so they must be clearly faster than those.
_FOUR_BIT_TIME = 0.9
#: The arithmetic that scoring may do, and the least and the most samples that it takes.
_SCORING_OPERATIONS, _LEAST_SCORED, _MOST_SCORED = 2e12, 2, 16
#: The most samples on which the search measures a choice.
_MOST_SEARCHED = 64

_FORMATS = {
    None: (Format.STATIC, Format.DYNAMIC, Format.WEIGHTS8, Format.WEIGHTS4),
    "int8": (Format.STATIC, Format.DYNAMIC, Format.WEIGHTS8),
    "int4": (Format.WEIGHTS8, Format.WEIGHTS4),
}


@dataclass
class Quantizer:
    model: FloatModel
    layers: list[Layer]
    samples: Sequence[Sample]
    #: None for the fastest model, or else the size of weights that the user wants.
    weights: str | None
    reduce_range: bool
    session_options: Options
    progress: Callable[[str], object]

    #: For each group, the milliseconds that each format saves, or loses.
    savings: dict[Group, dict[Format, float]] = field(default_factory=dict, init=False)
    options: dict[Group, list[Option]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._files = itertools.count()
        self._measured: dict[tuple[int, ...], Accuracy] = {}
        self.groups = groups_of(self.layers)
        self._staying = self.model.sources_read_beside(self.layers)
        self.progress(f"calibrating on {len(self.samples)} samples")
        # A range or a rounding looks better than it is on the samples that it was fitted to.
        self._trial_samples = self.samples[: min(len(self.samples) // 3, _MOST_SEARCHED)]
        fitted = self.samples[len(self._trial_samples) :]
        self._float = self.open(self.model.proto)
        limit = 63 if self.reduce_range else 127
        self.fitter = Fitter(self.model, self._float, fitted, self.layers, limit)
        self.typical = _of_middle_size(self.samples)
        self._forms = self._worthwhile_formats()
        self._fits = {}
        for form in _FORMATS[self.weights]:
            if layers := [
                x for group, forms in self._forms.items() if form in forms for x in group
            ]:
                self.progress(f"fitting {len(layers)} layers to {form}")
                self._fits[form] = self.fitter.fit(form, layers)
        if self._forms:
            self._score()

    def open(self, proto: ModelProto) -> InferenceSession:
        path = self.model.scratch / f"{next(self._files)}.onnx"
        path.write_bytes(proto.SerializeToString())
        return InferenceSession(path, **(self.session_options | Options(cache=False)))

    def assemble(self, choice: Choice) -> ModelProto:
        return assembly.quantized_model(self.model, self._fits, choice)

    def _worthwhile_formats(self) -> dict[Group, list[Format]]:
        """Times a model that is wholly in each format, and keeps for each group those that gain."""
        fits: dict[Format, Fits] = {}
        choices: dict[Format, dict[Group, Format]] = {}
        sessions = [self._float]
        for form in _FORMATS[self.weights]:
            if choice := {group: form for group in self.groups if self._may_have(group, form)}:
                self.progress(f"timing {form}")
                fits[form] = self.fitter.fit(
                    form, [x for group in choice for x in group], roughly=True
                )
                choices[form] = choice
                sessions.append(
                    self.open(assembly.quantized_model(self.model, {form: fits[form]}, choice))
                )
        plain, *others = (kernels for _, kernels in timing.kernel_times(sessions, self.typical))

        owners = {layer.name: group for group in self.groups for layer in group}
        names = {name for name, _ in self.model.weighted}
        before = timing.by_group(plain, owners, names, plain)
        self.savings = {group: {} for group in self.groups}
        for (form, choice), kernels in zip(choices.items(), others, strict=True):
            added = {
                node.name: owners[layer.name]
                for layer, fragment in fits[form].fragments.items()
                for node in (*fragment.conversion, *fragment.nodes)
            }
            after = timing.by_group(kernels, added, names, plain)
            for group in choice:
                self.savings[group][form] = before[group] - after[group]
        worthwhile = {group: self._gaining(group, before[group]) for group in self.groups}
        return {group: forms for group, forms in worthwhile.items() if forms}

    def _may_have(self, group: Group, form: Format) -> bool:
        # A float convolution is no faster for smaller weights, and nor is a look-up.
        is_only_smaller = not form.quantizes_input and all(x.is_conv or x.is_table for x in group)
        return all(map(form.suits, group)) and (self.weights is not None or not is_only_smaller)

    def _gaining(self, group: Group, float_ms: float) -> list[Format]:
        savings = self.savings[group]
        if self.weights and any(layer.weight.source in self._staying for layer in group):
            return []
        if self.weights:
            return [form for form in savings if form.bytes_of(group) < Format.FLOAT.bytes_of(group)]
        forms = [form for form, ms in savings.items() if ms > _LEAST_SAVING * float_ms]
        others = (savings[form] for form in forms if form is not Format.WEIGHTS4)
        longest = _FOUR_BIT_TIME * (float_ms - max(others, default=0))
        return [x for x in forms if x is not Format.WEIGHTS4 or float_ms - savings[x] < longest]

    def _gain(self, group: Group, form: Format) -> float:
        if not self.weights:
            return self.savings[group][form]
        # Among formats of as many bits, time decides.
        weights = Format.FLOAT.bytes_of(group) / 4
        return weights * (32 - form.bits) / 8 + self.savings[group][form]

    def _run(self, feeds: Feeds, switches: Sequence[int]) -> list[Any]:
        return self._trial.run(None, {**feeds, self._switch: np.array(switches, np.int64)})

    def _measure(
        self, trials: Sequence[tuple[int, ...]], samples: Sequence[Sample]
    ) -> list[Accuracy]:
        results = [Accuracy() for _ in trials]
        for sample in samples:
            feeds = sample.read()
            expected = self._run(feeds, [0] * len(self._forms))
            for switches, accuracy in zip(trials, results, strict=True):
                accuracy.add(self._run(feeds, switches), expected)
        return results

    def _switches(self, choice: Choice) -> tuple[int, ...]:
        return tuple(
            forms.index(choice[group]) + 1 if group in choice else 0
            for group, forms in self._forms.items()
        )

    def _score(self) -> None:
        """Measures at the outputs what each format does in each group alone."""
        trials = [(group, form) for group, forms in self._forms.items() for form in forms]
        affordable = (
            _SCORING_OPERATIONS / len(trials) / max(timing.operations(self._float, self.typical), 1)
        )
        samples = self._trial_samples[: int(np.clip(affordable, _LEAST_SCORED, _MOST_SCORED))]
        self.progress(f"scoring {len(trials)} options on {len(samples)} samples")
        proto, self._switch = assembly.switchable_model(self.model, self._fits, self._forms)
        self._trial = self.open(proto)
        measured = self._measure([self._switches({group: x}) for group, x in trials], samples)
        for (group, form), accuracy in zip(trials, measured, strict=True):
            option = Option(form, self._gain(group, form), accuracy.shares())
            self.options.setdefault(group, []).append(option)
        for group, options in self.options.items():
            self.options[group] = [x for x in options if not self._is_outdone(group, x, options)]

    def _is_outdone(self, group: Group, option: Option, options: list[Option]) -> bool:
        """Whether another is as small, more accurate, and as fast as far as a timer can tell."""
        saved = self.savings[group][option.format]
        return any(
            other.format.bits <= option.format.bits
            and other.noise.max() < option.noise.max()
            and self.savings[group][other.format] > saved - _TIMER_NOISE * abs(saved)
            for other in options
        )

    def drop_static_ranges(self) -> None:
        """For when further samples do not keep to the ranges that calibration has found."""
        for group, options in self.options.items():
            self.options[group] = [x for x in options if x.format is not Format.STATIC] or options

    def search(self, target: float, standard_errors: float) -> Choice:
        def measure(choice: Choice) -> float:
            if (switches := self._switches(choice)) not in self._measured:
                [self._measured[switches]] = self._measure([switches], self._trial_samples)
                count, sqnr = sum(map(len, choice)), self._measured[switches].sqnr()
                self.progress(f"trying {count} quantised layers: {sqnr:.1f} dB")
            return self._measured[switches].sqnr(standard_errors)

        return selection.search(self.options, target, measure)


def _of_middle_size(samples: Sequence[Sample]) -> Feeds:
    def size_of(sample: Sample) -> int:
        return sum(getattr(value, "size", 0) for value in sample.read().values())

    return sorted(samples, key=size_of)[len(samples) // 2].read()
