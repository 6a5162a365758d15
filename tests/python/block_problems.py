"""Seeded products with weights that are quantised in blocks."""

import ml_dtypes
import numpy as np
from peer import any_of, microsoft, scales

ROWS = (0, 1, 1, 1, 2, 3, 4, 5, 7, 13, 70)
COLUMNS = (1, 7, 8, 16, 33, 64, 100)
TYPES = (ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, np.int8, np.uint8)


def few_bits(g, level=0, make_rows=None):
    bits, size = g.pick(2, 4, 4, 8), g.pick(16, 32, 32, 64, 128)
    depth, columns = g.pick(1, 2, 5) * size - g.pick(0, 0, 1, 9), g.pick(*COLUMNS)
    blocks = -(-depth // size)
    shape = g.pick((), (g.pick(*ROWS),), (g.pick(*ROWS),), (2, g.pick(*ROWS)))
    x = (make_rows or g.random)((*shape, depth))
    inputs = [
        g.feed(x, fixed=[len(shape)]),
        g.constant(any_of(g, np.uint8, (columns, blocks, size * bits // 8))),
        g.constant(scales(g, (columns, blocks))),
        g.pick(None, g.constant(any_of(g, np.uint8, (columns, -(-blocks * bits // 8))))),
    ]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": size}
    return microsoft(g, "MatMulNBits", *inputs, accuracy_level=level, **attributes)


def rounded_few_bits(g):
    """Rows of whole numbers that reach 127 in every chunk lose nothing by being rounded to int8."""

    def make_rows(shape):
        x = g.rng.integers(-127, 128, shape) if g.pick(True, False) else np.full(shape, 127)
        x[..., ::16] = g.rng.choice([-127, 127], x[..., ::16].shape)
        return (x / 64).astype(np.float32)

    return few_bits(g, 4, make_rows)


def dequantized_blocks(g):
    """Large enough that folding leaves the weights quantised."""
    dtype, size, is_transposed = g.pick(*TYPES), g.pick(0, 16, 32, 96), g.pick(True, False)
    depth, columns = g.pick(96, 128, 131), g.pick(64, 77)
    shape, axis = ((columns, depth), 1) if is_transposed else ((depth, columns), 0)
    blocks = [-(-n // size) if i == axis and size else n for i, n in enumerate(shape)]
    parameters = blocks if size else g.pick((), (columns,))
    info = ml_dtypes.iinfo(dtype)
    values, zeros = (
        np.asarray(g.rng.integers(info.min, info.max + 1, each)).astype(dtype)
        for each in (shape, parameters)
    )
    inputs = g.constant(values), g.constant(scales(g, parameters)), g.pick("", g.constant(zeros))
    g.opset = 25
    w = g.op("DequantizeLinear", *inputs, axis=axis if size else 1 - axis, block_size=size)
    x = g.input([g.pick(*ROWS), depth], fixed=[1])
    return [g.op("Relu", g.op("Gemm", x, w, transB=int(is_transposed)))]


BLOCK_PROBLEMS = (few_bits, rounded_few_bits, dequantized_blocks)
