"""One whole quantisation, from checking the samples to writing the file."""

import dataclasses
import json
import math
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx

from glassine import _native
from glassine._arguments import Options, Samples
from glassine._console import plain
from glassine._errors import Error, GlassineWarning, ModelError
from glassine._quantize import output, timing
from glassine._quantize.accuracy import Accuracy, decibels
from glassine._quantize.assembly import Choice
from glassine._quantize.float_model import FloatModel
from glassine._quantize.protos import all_tensors
from glassine._quantize.quantizer import Quantizer
from glassine._quantize.reasons import explain
from glassine._quantize.result import AccuracyError, Quantized
from glassine._quantize.samples import Sample, gather, split
from glassine._session import InferenceSession

#: The target must hold for further samples, so it is met with this many standard errors to spare.
_STANDARD_ERRORS = 2
#: How often a choice that fails on the held-out samples is made again more cautiously.
_MOST_CONFIRMATIONS = 4
#: In decibels. More than this is not chance, but values beyond the calibrated ranges.
_LARGE_SHORTFALL = 2
#: The key in the new model's metadata under which `report` finds what each layer saves and costs.
_METADATA_KEY = "glassine.quantization"


@dataclasses.dataclass(frozen=True)
class Request:
    output: Path
    min_sqnr: float
    weights: str | None
    keep: list[str]
    reduce_range: bool
    session_options: Options
    progress: Callable[[str], object]


def _read(
    original: InferenceSession, request: Request, scratch: Path, fed: set[str]
) -> tuple[FloatModel, int]:
    """Also returns the size of the model's files."""
    source, is_path = original._sess.model()
    if is_path:
        path = Path(os.fsdecode(source))
        form = "onnxtxt" if path.suffix == ".onnxtxt" else "protobuf"
        with warnings.catch_warnings(action="ignore"):
            proto = onnx.load(path, form, load_external_data=False)
        folder, size = path.parent, path.stat().st_size
    else:
        proto, size = onnx.load_from_string(source), len(source)
        folder = Path(request.session_options.get("external_data_folder") or "")
    entries = (entry for tensor in all_tensors(proto) for entry in tensor.external_data)
    files = {folder / entry.value for entry in entries if entry.key == "location"}
    return FloatModel(proto, folder, scratch, fed), size + sum(
        file.stat().st_size for file in files
    )


def _compare(
    session: InferenceSession, original: InferenceSession, samples: Sequence[Sample]
) -> Accuracy:
    accuracy = Accuracy()
    for sample in samples:
        feeds = sample.read()
        accuracy.add(session.run(None, feeds), original.run(None, feeds))
    return accuracy


def _require_measurable(
    original: InferenceSession, samples: Sequence[Sample], target: float
) -> None:
    itself = _compare(original, original, samples[:8])
    if not itself.has_signal:
        itself = _compare(original, original, samples)
    if not itself.has_signal:
        raise ModelError(
            "the model has no float output with any signal, so its accuracy cannot be measured\n"
            "  hint: make the scores behind its labels an output too"
        )
    if itself.sqnr() < target:
        raise AccuracyError(
            f"the target of {target:g} dB cannot be met: the model is random, and two runs of the "
            f"original agree to only {itself.sqnr():.1f} dB\n"
            "  hint: give samples that turn its noise off"
        )


def _confirmed(
    quantizer: Quantizer, original: InferenceSession, held_out: Sequence[Sample], request: Request
) -> tuple[Choice, InferenceSession, float]:
    """A choice that meets the target on the held-out samples, with its session and its SQNR."""
    target = request.min_sqnr
    for attempt in range(_MOST_CONFIRMATIONS):
        choice = quantizer.search(target, _STANDARD_ERRORS)
        if quantizer.options and not choice:
            break
        request.progress(f"confirming on {len(held_out)} held-out samples")
        session = quantizer.open(quantizer.assemble(choice))
        accuracy = _compare(session, original, held_out)
        if (shortfall := request.min_sqnr - accuracy.sqnr(_STANDARD_ERRORS / 2)) <= 0:
            return choice, session, accuracy.sqnr()
        if shortfall > _LARGE_SHORTFALL or attempt > 0:
            quantizer.drop_static_ranges()
        target += min(shortfall, _LARGE_SHORTFALL) + 0.25
    options = [option for options in quantizer.options.values() for option in options]
    gentlest = min(options, key=lambda option: option.noise.max(), default=None)
    best = decibels(float(gentlest.noise.max())) if gentlest else math.inf
    if gentlest and best == -math.inf:
        name = original.get_outputs()[int(gentlest.noise.argmax())].name
        cause = f"quantising any layer changes the shape of {name!r}, or makes a NaN there"
        hint = "quantise the model without its last steps, such as a threshold or NMS"
    elif best < request.min_sqnr:
        cause = f"even the least sensitive layer alone leaves {best:.1f} dB"
        hint = "lower --min-sqnr"
    else:
        cause = "no choice keeps it on the held-out samples"
        hint = "give more samples, or lower --min-sqnr"
    raise AccuracyError(
        f"the target of {request.min_sqnr:g} dB cannot be met: {cause}\n  hint: {hint}"
    )


def _warn(message: str) -> None:
    warnings.warn(message, GlassineWarning, stacklevel=4)


def run(original: InferenceSession, samples: Samples, request: Request, scratch: Path) -> Quantized:
    output.reserve(request.output)
    request.progress("checking the samples")
    calibration, held_out = split(gather(samples, original, scratch))
    _require_measurable(original, held_out + calibration, request.min_sqnr)
    defaults = {port.name for port in original.get_overridable_initializers()}
    fed = {name for x in (calibration + held_out if defaults else ()) for name in x.read()}
    model, bytes_before = _read(original, request, scratch, fed)
    if not model.layers:
        raise ModelError(
            "the model has nothing to quantise: no MatMul, Gemm or Conv of its main graph has "
            "constant float32 weights"
            + "".join(f"\n  {name!r}: {why}" for name, why in model.weighted[:3])
        )
    first = original._native_feeds(calibration[0].read())
    kept = _native.selected_nodes(original._sess, request.keep, first) if request.keep else set()
    layers = [layer for layer in model.layers if layer.name not in kept]
    if not layers:
        raise Error("there is nothing to quantise, since every layer is to be kept")

    quantizer = Quantizer(
        model,
        layers,
        calibration,
        request.weights,
        request.reduce_range,
        request.session_options,
        request.progress,
    )
    choice, session, sqnr = _confirmed(quantizer, original, held_out, request)
    (before, _), (after, _) = timing.kernel_times([original, session], quantizer.typical)
    if not choice or not (request.weights or after < before):
        gain = "smaller" if request.weights else "faster on this machine"
        _warn(f"quantising makes this model no {gain}, so all of it stays in float")
        quantizer.options.clear()
        choice, sqnr, after = {}, math.inf, before

    names = [port.name for port in original.get_outputs()]
    explained = explain(quantizer, choice, request.min_sqnr, names)
    proto = quantizer.assemble(choice)
    if gone := {x.name for x in model.proto.graph.input} - {x.name for x in proto.graph.input}:
        _warn(f"{len(gone)} weights, such as {min(gone)!r}, are no longer inputs that can be fed")
    scored = [[x.node, x.format, x.sqnr, x.saved_ms] for x in explained if x.sqnr is not None]
    properties = {entry.key: entry.value for entry in proto.metadata_props}
    onnx.helper.set_model_props(proto, properties | {_METADATA_KEY: json.dumps(plain(scored))})
    request.progress(f"writing {request.output}")
    data = output.write(proto, scratch, request.output, model.had_external_data)
    bytes_after = proto.ByteSize() + (data.stat().st_size if data else 0)
    counts = len(calibration), len(held_out)
    return Quantized(sqnr, before / after, bytes_before, bytes_after, explained, *counts, data)
