"""The number formats that a layer can have."""

import enum

from glassine._quantize.float_model import Group
from glassine._quantize.layers import Layer
from glassine._quantize.rounding import BLOCK

#: A longer sum of products of bytes could overflow int32.
_LONGEST_SUM = 33025


class Format(enum.StrEnum):
    FLOAT = "float"
    #: Both operands are bytes, and the input's range comes from calibration.
    STATIC = "static-int8"
    #: Both operands are bytes, and the input's range is found in each run.
    DYNAMIC = "dynamic-int8"
    #: Only the weights are stored in fewer bits, with a scale for each block.
    WEIGHTS8 = "int8-weights"
    WEIGHTS4 = "int4-weights"

    @property
    def quantizes_input(self) -> bool:
        return self in (Format.STATIC, Format.DYNAMIC)

    @property
    def bits(self) -> int:
        return {Format.FLOAT: 32, Format.WEIGHTS4: 4}.get(self, 8)

    def suits(self, layer: Layer) -> bool:
        if self.quantizes_input:
            return not layer.is_table and layer.depth <= _LONGEST_SUM
        return not layer.is_conv or self is not Format.WEIGHTS4

    def bytes_of(self, group: Group) -> int:
        """The size of the group's weights and scales."""
        sizes = {}
        for layer in group:
            rows, blocks = layer.size // layer.depth, -(-layer.depth // BLOCK)
            if self is Format.FLOAT:
                sizes[layer.weight.source] = 4 * layer.size
            elif self.quantizes_input or layer.is_conv:
                sizes[layer.weight.source] = layer.size + 4 * rows
            else:
                sizes[layer.weight.source] = rows * blocks * (BLOCK * self.bits // 8 + 4)
        return sum(sizes.values())
