"""What the tests of branches, loops and sequences share."""

import numpy as np
import onnx
import onnxruntime
import pytest

ENGINES = [{}, {"opt_level": 0}, {"backend": "interp"}]
every_engine = pytest.mark.parametrize("options", ENGINES, ids=str)
onnxruntime.set_default_logger_severity(4)


def parsed(graph, opset=21):
    text = f'<ir_version: 10, opset_import: ["": {opset}]> g {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def assert_same(actual, expected):
    if isinstance(expected, list):
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other)
    elif expected is None:
        assert actual is None
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


# The cache grows by a row in each iteration, until the total passes a limit.
GROWING = parsed("""(float[n, 3] x, int64 trips, float limit) => (float[?, 3] all, float[?, 3] sums)
    <bool yes = {1}, int64[1] rows = {0}> {
    all, sums = Loop(trips, yes, x) <body = b (int64 i, bool c, float[?, 3] cache)
                                            => (bool go, float[?, 3] longer, float[3] total) {
        total = ReduceSum<keepdims = 0>(cache, rows)
        [squash] soft = Softplus(total)
        row = Unsqueeze(soft, rows)
        longer = Concat<axis = 0>(cache, row)
        peak = ReduceMax<keepdims = 0>(total)
        go = Less(peak, limit)
    }>
}""")


def growing_feeds(rows, trips, limit=1e9):
    return {"x": floats(rows, 3), "trips": np.array(trips), "limit": np.array(limit, np.float32)}
