"""Says for each layer why it has its format."""

from collections.abc import Sequence

from glassine._quantize.accuracy import decibels
from glassine._quantize.assembly import Choice
from glassine._quantize.float_model import Group
from glassine._quantize.formats import Format
from glassine._quantize.layers import Layer
from glassine._quantize.quantizer import Quantizer
from glassine._quantize.result import QuantizedLayer

#: Beyond this ratio of its largest value to a typical one, an input leaves most of 8 bits unused.
_OUTLIER_RATIO = 50


def explain(
    quantizer: Quantizer, choice: Choice, target: float, outputs: Sequence[str]
) -> list[QuantizedLayer]:
    groups = {layer: group for group in quantizer.groups for layer in group}
    layers = []
    for name, found in quantizer.model.weighted:
        if isinstance(found, Layer) and found in groups:
            layers.append(_explain_layer(quantizer, found, groups[found], choice, target, outputs))
        else:
            reason = found if isinstance(found, str) else "it was asked to be kept"
            layers.append(QuantizedLayer(name, Format.FLOAT.value, reason))
    return layers


def _explain_layer(
    quantizer: Quantizer,
    layer: Layer,
    group: Group,
    choice: Choice,
    target: float,
    outputs: Sequence[str],
) -> QuantizedLayer:
    form, options = choice.get(group, Format.FLOAT), quantizer.options.get(group)
    if not options:
        reason = "no format makes it smaller" if quantizer.weights else "no format makes it faster"
        return QuantizedLayer(layer.name, form.value, reason)
    option = min(options, key=lambda x: (x.format is not form, x.noise.max()))
    sqnr = decibels(float(option.noise.max()))
    saved_ms = quantizer.savings[group][option.format] * layer.size / sum(x.size for x in group)
    gain = f"{saved_ms:.2g} ms"
    if quantizer.weights:
        gain = (
            f"{(Format.FLOAT.bytes_of((layer,)) - option.format.bytes_of((layer,))) / 1e3:,.0f} kB"
        )
    reason = f"saves {gain}, and alone leaves {sqnr:.1f} dB"
    if form is Format.FLOAT:
        reason = f"too sensitive: {option.format} would save {gain}, but alone leaves {sqnr:.1f} dB"
        reason += f" at {outputs[int(option.noise.argmax())]!r}"
        if sqnr >= target:
            reason += ", and other layers gain more for such an error"
        statistics = quantizer.fitter.statistics.get(layer.activation)
        if statistics and statistics.outlier_ratio > _OUTLIER_RATIO:
            reason += (
                f"; its input has outliers of {statistics.outlier_ratio:,.0f} times a typical value"
            )
    return QuantizedLayer(layer.name, form.value, reason, sqnr, saved_ms)
