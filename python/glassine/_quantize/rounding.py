"""Rounds weights to integers. All functions take them as one row for each output."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassine._quantize.layers import Floats

#: How many weights share a scale in the formats that quantise only the weights.
BLOCK = 32
#: Small enough to stay in a core's cache while each scale is tried.
_CHUNK_WEIGHTS = 1 << 16

Codes = NDArray[np.int8]


def _rounded(values: Floats, scales: Floats, low: int, high: int) -> Floats:
    codes: Floats = values / np.where(scales == 0, np.float32(1), scales)
    return np.clip(np.rint(codes, out=codes), low, high, out=codes)


def _best_scales(
    spans: Floats, importance: Floats, first: Floats, factors: NDArray[Any], low: int, high: int
) -> Floats:
    """Tries multiples of each span's `first` scale, and refits each to the codes that it gives."""
    best, most = first.copy(), np.zeros_like(first)
    weighted = spans * importance
    for factor in factors.astype(np.float32):
        codes = _rounded(spans, (first * factor)[..., None], low, high)
        along = np.einsum("...k,...k->...", weighted, codes)
        norm = np.einsum("...k,...k,...k->...", codes, codes, importance)
        scales = along / np.maximum(norm, np.float32(1e-30))
        # The error is the weights' own energy less this.
        explained = scales * along
        best = np.where(explained > most, scales, best)
        most = np.maximum(most, explained)
    return best


def _normalized(importance: Floats) -> Floats:
    """No weight may count for nothing, since the samples may only have missed its input."""
    typical = importance.mean(-1, keepdims=True)
    relative: Floats = importance / np.where(typical > 0, typical, np.float32(1)) + np.float32(0.01)
    return relative


def round_rows(rows: Floats, importance: Floats | None, limit: int) -> tuple[Codes, Floats]:
    """Codes within `limit`, and a scale for each row.

    `importance` is the power of each weight's input. With it, a row's scale may clip its largest
    weights, if that lowers the error of its result.
    """
    scales = np.abs(rows).max(1) / np.float32(limit)
    if importance is not None:
        weights = np.broadcast_to(_normalized(importance), rows.shape)
        scales = _best_scales(rows, weights, scales, np.linspace(1, 0.7, 7), -limit, limit)
    scales = np.where(scales > 1e-30, scales, np.float32(1))
    return _rounded(rows, scales[:, None], -limit, limit).astype(np.int8), scales


def _in_blocks(rows: NDArray[Any]) -> NDArray[Any]:
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % BLOCK)]).reshape(len(rows), -1, BLOCK)


def block_scales(rows: Floats, bits: int, importance: Floats | None) -> Floats:
    """A scale for each block, whose sign gives the largest weight the longer side of the codes."""
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    blocks = _in_blocks(rows)
    largest = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)[..., 0]
    scales: Floats = largest / np.float32(low if bits == 4 else -high)
    if importance is None:
        return scales
    weights = _normalized(_in_blocks(importance[None]))
    step = max(_CHUNK_WEIGHTS // blocks[0].size, 1)
    for start in range(0, len(blocks), step):
        part = slice(start, start + step)
        factors = 8 / np.linspace(7, 9.4, 9)
        scales[part] = _best_scales(blocks[part], weights, scales[part], factors, low, high)
    return scales


def round_blocks(rows: Floats, scales: Floats, bits: int) -> Codes:
    half = 1 << bits - 1
    codes = _rounded(_in_blocks(rows), scales[..., None], -half, half - 1)
    return codes.reshape(len(rows), -1)[:, : rows.shape[1]].astype(np.int8)


class Gptq:
    """Rounds one input's weights at a time, and has the rest make up for the error.

    The method is that of Frantar et al., "GPTQ" (2022), with the strongest inputs first.
    """

    def __init__(self, covariance: Floats) -> None:
        hessian = covariance.astype(np.float64)
        self._order = np.argsort(-hessian.diagonal(), kind="stable")
        # A few outlier channels would dominate the mean. Damping also keeps few samples from
        # steering the weights.
        damping = 0.05 * np.median(hessian.diagonal()) + 1e-4 * hessian.diagonal().mean() or 1.0
        hessian[np.diag_indices_from(hessian)] += damping + 0.01 * hessian.diagonal()
        # The upper factor of the inverse is the inverse of the factor in reverse order.
        reverse = self._order[::-1]
        upper = np.linalg.inv(np.linalg.cholesky(hessian[np.ix_(reverse, reverse)]))[::-1, ::-1]
        self._spread = (upper / upper.diagonal()[:, None]).astype(np.float32)

    def round(self, rows: Floats, scales: Floats, bits: int) -> Codes:
        half, spread = 1 << bits - 1, self._spread
        columns, scales_by_block = rows.T[self._order], np.ascontiguousarray(scales.T)
        codes = np.empty(columns.shape, np.int8)
        # A column becomes its error once it is rounded, and later ones take that up in batches.
        for start in range(0, len(columns), 128):
            batch = slice(start, start + 128)
            columns[batch] -= spread[:start, batch].T @ columns[:start]
            for step, channel in enumerate(self._order[batch], start):
                scale = scales_by_block[channel // BLOCK]
                columns[step] -= spread[start:step, step] @ columns[start:step]
                codes[channel] = rounded = _rounded(columns[step], scale, -half, half - 1)
                columns[step] -= rounded * scale
        return codes.T


def packed(codes: Codes, bits: int) -> NDArray[Any]:
    """As MatMulNBits has them: [rows, blocks, bytes], unsigned, and a byte's low half first."""
    unsigned = (_in_blocks(codes).astype(np.int16) + (1 << bits - 1)).astype(np.uint8)
    return unsigned if bits == 8 else unsigned[..., ::2] | unsigned[..., 1::2] << 4
