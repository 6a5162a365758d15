"""What `quantize` returns."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from glassine._console import printable
from glassine._errors import Error
from glassine._tables import Tabular


class AccuracyError(Error):
    """No layer can be quantised within the signal to noise ratio that was asked for."""

    __module__ = "glassine"


@dataclass(frozen=True)
class QuantizedLayer:
    """For a layer in float, the last two fields are those of the finest format that was tried."""

    node: str
    format: str
    reason: str
    #: The outputs' SQNR while all other layers are in float, but for those that share its input.
    sqnr: float | None = None
    saved_ms: float | None = None


@dataclass(frozen=True)
class Quantized(Tabular):
    """Prints as the command would."""

    #: Of the worst float output, over the samples that calibration did not see.
    sqnr: float
    #: The original's time over the new model's, for a sample of middle size.
    speedup: float
    bytes_before: int
    bytes_after: int
    layers: list[QuantizedLayer]
    calibration_samples: int
    held_out_samples: int
    external_data: Path | None

    def __str__(self) -> str:
        rows = [("Layer", "Format", "Reason")]
        rows += [
            (printable(x.node).replace("\n", " "), x.format, printable(x.reason))
            for x in self.layers
        ]
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        counts = Counter(layer.format for layer in self.layers).most_common()
        return "\n".join(
            [
                *(f"{node:{first}}  {form:{second}}  {reason}" for node, form, reason in rows),
                "",
                "Layers    " + ", ".join(f"{count} {form}" for form, count in counts),
                f"Accuracy  {self.sqnr:.1f} dB on {self.held_out_samples} held-out samples, "
                f"after calibration on {self.calibration_samples}",
                f"Speed     {self.speedup:.2f}x the original's",
                f"Size      {self.bytes_before / 1e6:.2f} MB to {self.bytes_after / 1e6:.2f} MB",
            ]
        )
