"""Finds the scales, codes and biases of layers in each format."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto

from glassine._quantize import ranges, rounding
from glassine._quantize.calibration import ChannelStatistics, Covariance, Histogram, observe
from glassine._quantize.float_model import FloatModel
from glassine._quantize.formats import Format
from glassine._quantize.fragments import Fragment, QuantizedInput, Writer
from glassine._quantize.layers import Activation, Floats, Layer
from glassine._quantize.protos import Names
from glassine._quantize.samples import Sample
from glassine._quantize.store import Store
from glassine._session import InferenceSession

#: GPTQ's matrices are gathered in as many passes over the samples as keep them within this.
_COVARIANCE_BYTES = 1 << 29


@dataclass
class Fits:
    """Layers in one format."""

    fragments: dict[Layer, Fragment] = field(default_factory=dict)
    initializers: dict[str, TensorProto] = field(default_factory=dict)


class Fitter:
    def __init__(
        self,
        model: FloatModel,
        session: InferenceSession,
        samples: Sequence[Sample],
        layers: Sequence[Layer],
        weight_limit: int,
    ) -> None:
        """`session` runs the float model. `weight_limit` bounds the codes of integer products."""
        self._model, self._session, self._samples = model, session, samples
        self._weight_limit = weight_limit
        self._names, self._files = Names(model.names), itertools.count()
        self._smoothings: dict[Activation, Floats | None] = {}
        self.statistics = {
            activation: ChannelStatistics(_channels_of(users[0]))
            for activation, users in _by_input(layers).items()
        }
        observe(session, samples, {key: item.add for key, item in self.statistics.items()})

    def fit(self, form: Format, layers: Sequence[Layer], *, roughly: bool = False) -> Fits:
        """A rough fit is as fast to run as a careful one, but takes no search and no samples."""
        # A rough fit is only timed, so it leaves the plainest names to the careful ones.
        names = Names(self._model.names) if roughly else self._names
        writer = Writer(names, Store(self._model.scratch / f"{next(self._files)}.data"))
        fits = Fits(initializers=writer.initializers)
        if form.quantizes_input:
            fits.fragments.update(self._fit_products(writer, form, layers, roughly))
            return fits
        for layer in layers:
            if layer.is_conv:
                source = QuantizedInput([], [layer.activation.name])
                fits.fragments[layer] = self._by_channel(writer, layer, form, source, None, roughly)
        matrices = [layer for layer in layers if not layer.is_conv]
        fits.fragments.update(self._fit_blocks(writer, form.bits, matrices, roughly))
        return fits

    def _is_shared(self, layer: Layer) -> bool:
        return layer.weight.source in self._model.shared

    def _smoothing(self, activation: Activation, users: list[Layer]) -> Floats | None:
        if activation not in self._smoothings and not any(map(self._is_shared, users)):
            all_rows = [layer.rows() for layer in users]
            self._smoothings[activation] = ranges.smoothing_for(
                self.statistics[activation], all_rows
            )
        return self._smoothings.get(activation)

    def _fit_products(
        self, writer: Writer, form: Format, layers: Sequence[Layer], roughly: bool
    ) -> Iterator[tuple[Layer, Fragment]]:
        inputs, histograms = _by_input(layers), {}
        for activation, users in inputs.items() if form is Format.STATIC else ():
            statistics, divisors = self.statistics[activation], self._smoothing(activation, users)
            factors = np.ones_like(statistics.low) if divisors is None else 1 / divisors
            weights = ranges.channel_weights([layer.rows() for layer in users]) / factors**2
            bounds = (
                float((statistics.low * factors).min()),
                float((statistics.high * factors).max()),
            )
            histograms[activation] = Histogram(*bounds, factors, weights)
        if not roughly:
            observe(self._session, self._samples, {key: x.add for key, x in histograms.items()})

        for activation, users in inputs.items():
            divisors, static = self._smoothing(activation, users), None
            if histogram := histograms.get(activation):
                static = ranges.scale_and_zero_point(*ranges.clipped_range(histogram))
            source = writer.quantized_input(users[0], divisors, static)
            for layer in users:
                yield layer, self._by_channel(writer, layer, form, source, divisors, roughly)

    def _by_channel(
        self,
        writer: Writer,
        layer: Layer,
        form: Format,
        source: QuantizedInput,
        divisors: Floats | None,
        roughly: bool,
    ) -> Fragment:
        statistics, rows = self.statistics[layer.activation], layer.rows()
        by_channel = (len(rows), 1, -1, 1)
        mean, power = statistics.mean.reshape(by_channel), statistics.power.reshape(by_channel)
        if divisors is not None:
            divisors = divisors.reshape(by_channel)
            rows, mean, power = rows * divisors, mean / divisors, power / divisors**2
        flat = (rows.shape[0] * rows.shape[1], -1)
        importance = None
        if not roughly and not self._is_shared(layer):
            importance = np.broadcast_to(power, rows.shape).reshape(flat)
        limit = self._weight_limit if form.quantizes_input else 127
        codes, scales = rounding.round_rows(rows.reshape(flat), importance, limit)
        # Bias correction: what the rounded weights add to each result on average is taken off.
        errors = (codes * scales[:, None]).reshape(rows.shape) - rows
        shift, bias = (errors * mean).sum((2, 3)).ravel(), layer.bias()
        return writer.by_channel(
            layer, form, source, codes, scales, -shift if bias is None else bias - shift
        )

    def _fit_blocks(
        self, writer: Writer, bits: int, layers: Sequence[Layer], roughly: bool
    ) -> Iterator[tuple[Layer, Fragment]]:
        searches = bits == 4 and not roughly
        learned = [x for x in layers if searches and not x.is_table and not self._is_shared(x)]
        for layer in sorted(set(layers) - set(learned), key=lambda layer: layer.position):
            rows = layer.rows()[0, :, :, 0]
            scales = rounding.block_scales(
                rows, bits, self._importance(layer) if searches else None
            )
            yield (
                layer,
                writer.by_block(layer, bits, rounding.round_blocks(rows, scales, bits), scales),
            )
        for layer, gptq in self._with_gptq(learned):
            rows = layer.rows()[0, :, :, 0]
            scales = rounding.block_scales(rows, bits, self._importance(layer))
            yield layer, writer.by_block(layer, bits, gptq.round(rows, scales, bits), scales)

    def _importance(self, layer: Layer) -> Floats:
        """The same for all the layers that share weights, so that they round them alike."""
        importance = np.zeros(layer.depth, np.float32)
        for other in self._model.layers if self._is_shared(layer) else [layer]:
            if other.weight.source != layer.weight.source or other.depth != layer.depth:
                continue
            statistics = self.statistics.get(other.activation)
            power = statistics.power if statistics else np.ones_like(importance)
            importance += power / max(power.mean(), 1e-30)
        return importance

    def _with_gptq(self, layers: Sequence[Layer]) -> Iterator[tuple[Layer, rounding.Gptq]]:
        waiting = _by_input(layers)
        while waiting:
            batch: dict[Activation, Covariance] = {}
            size = 0
            for activation, users in waiting.items():
                if batch and (size + 4 * users[0].depth ** 2) > _COVARIANCE_BYTES:
                    break
                batch[activation] = Covariance(users[0].depth)
                size += batch[activation].matrix.nbytes
            observe(self._session, self._samples, {key: item.add for key, item in batch.items()})
            for activation, covariance in batch.items():
                gptq = rounding.Gptq(covariance.matrix)
                yield from ((layer, gptq) for layer in waiting.pop(activation))


def _channels_of(layer: Layer) -> int:
    groups, _, channels, _ = layer.rows().shape
    return int(groups * channels)


def _by_input(layers: Sequence[Layer]) -> dict[Activation, list[Layer]]:
    users: dict[Activation, list[Layer]] = {}
    for layer in layers:
        if not layer.is_table:
            users.setdefault(layer.activation, []).append(layer)
    return users
