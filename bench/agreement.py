"""How far one engine's result is from another's."""

from pathlib import Path

import numpy as np
import onnx

from bench import Feeds

#: Bounds on `worst_error`.
FLOAT32_TOLERANCE = 1e-3
FLOAT16_TOLERANCE = 2e-2
#: The bound on the ratio of `int8_distances`.
INT8_MARGIN = 1.2


def worst_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest error of an element, over its own magnitude plus its row's root mean square.

    An element is a sum of terms about as large as its neighbours, so one that cancels to nearly
    zero keeps their rounding errors. A large row excuses nothing in any other. Whatever is not a
    finite float must be the same, or the result is infinite.
    """
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    if expected.dtype.kind != "f":
        return 0 if np.array_equal(actual, expected) else np.inf
    actual, expected = (np.atleast_1d(x).astype(np.float64) for x in (actual, expected))
    is_finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(actual[~is_finite], expected[~is_finite], equal_nan=True):
        return np.inf
    actual, expected = (np.where(is_finite, x, 0) for x in (actual, expected))
    differs = actual != expected
    if not differs.any():
        return 0
    rows = tuple(range(_first_axis_of_row(expected.shape), expected.ndim))
    size = np.abs(expected) + np.sqrt(np.mean(expected**2, axis=rows, keepdims=True))
    with np.errstate(divide="ignore"):
        return float((np.abs(actual - expected)[differs] / size[differs]).max())


def _first_axis_of_row(shape: tuple[int, ...]) -> int:
    """A row is the last axis, with as many before it as it takes to have enough for a mean."""
    return next((i for i in reversed(range(len(shape))) if np.prod(shape[i:]) >= 16), 0)


def int8_distances(
    actual: np.ndarray, model: Path, original: Path, feeds: Feeds
) -> tuple[float, float]:
    """How far a model's first output is from its float32 original's, and how far it should be.

    One rounding that tips the other way tips thousands after it, so no two engines agree on an int8
    model. The second distance is ONNX Runtime's with no optimisation, whose fused kernels saturate.
    """
    # Imported late, so that a benchmark's processes do not count it in their memory.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    exact, written = (
        onnxruntime.InferenceSession(path, options).run(None, feeds)[0]
        for path in (original, model)
    )
    return float(np.linalg.norm(actual - exact)), float(np.linalg.norm(written - exact))


def without_ties(outputs: list[np.ndarray]) -> list[np.ndarray]:
    """A classifier's labels and scores, with the label -1 where its two best classes tie.

    A forest's votes often do, and the order of a sum then decides. ONNX Runtime's order depends on
    its threads. A regressor's one output is left as it is.
    """
    if len(outputs) == 1:
        return outputs
    labels, scores = outputs
    second, best = np.sort(scores)[:, -2:].T
    return [np.where(best - second < 1e-4, -1, labels), scores]


def first_faulty_node(model: Path, feeds: Feeds) -> str | None:
    """Compares each node with ONNX Runtime's, on that engine's own inputs to it."""
    import glassine

    first = glassine.InferenceSession(model).diff(feeds, against="onnxruntime").first
    return first and first.node


def at_full_accuracy(path: Path, folder: Path) -> Path:
    """The model, or a copy in `folder` in which MatMulNBits may not round its input to 8 bits.

    Its 'accuracy_level' permits that, and engines that do it would not agree closely.
    """
    graph = onnx.load(path, load_external_data=False).graph
    if not any(a.name == "accuracy_level" and a.i for node in graph.node for a in node.attribute):
        return path
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    onnx.save(model, folder / "accurate.onnx")
    return folder / "accurate.onnx"
