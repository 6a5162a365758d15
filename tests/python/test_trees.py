"""Compiled trees against a plain walk of their nodes, and real exports against ONNX Runtime."""

import operator

import numpy as np
import pytest
from real_models import Pair, assert_agrees, each
from single_ops import Op

from bench import models
from bench.agreement import without_ties

TESTS = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
VALUES = [-np.inf, -2, -1e-45, -0.0, 0, 1e-45, 1, 2, 3, np.inf]
FEATURES, TARGETS = 4, 3


def random_tree(rng, branches):
    """Each node as (mode, feature, value, missing, yes, no). Some are chains, or share a child."""
    nodes, open_ = [None], [0]
    while open_ and branches > 0:
        node = open_.pop(rng.integers(len(open_)))
        is_chain = rng.random() < 0.3
        feature, yes = int(rng.integers(FEATURES)), None
        for _ in range(rng.integers(2, 6) if is_chain else 1):
            if yes is None or rng.random() < 0.2:
                yes = len(nodes)
                nodes.append(None)
                open_.append(yes)
            mode = "BRANCH_EQ" if is_chain else str(rng.choice(list(TESTS)))
            nodes[node] = mode, feature, rng.choice(VALUES), int(rng.integers(2)), yes, len(nodes)
            node, branches = len(nodes), branches - 1
            nodes.append(None)
        open_.append(node)
    return [node or ("LEAF", 0, 0.0, 0, 0, 0) for node in nodes]


def leaf_of(tree, row):
    node = 0
    while tree[node][0] != "LEAF":
        mode, feature, value, missing, yes, no = tree[node]
        x = row[feature]
        holds = missing if np.isnan(x) else TESTS[mode](x, np.float32(value))
        node = yes if holds else no
    return node


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(6))
def test_random_trees(seed, dtype):
    """Small trees are swept and large ones walked, by one row alone or by a block."""
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, size) for size in (0, 1, 5, 30, 60, 300)]
    places = [(t, n) for t, tree in enumerate(trees) for n in range(len(tree))]
    votes = [
        (t, n, int(target), float(rng.integers(-3, 9)))
        for t, n in places
        if trees[t][n][0] == "LEAF"
        for target in rng.permutation(TARGETS)[: rng.integers(TARGETS + 1)]
    ]
    names = "modes", "featureids", "values", "missing_value_tracks_true"
    names += "truenodeids", "falsenodeids"
    attributes = {
        f"{prefix}_{name}": list(column)
        for prefix, keys, rows in [
            ("nodes", ["treeids", "nodeids", *names], [(t, n, *trees[t][n]) for t, n in places]),
            ("target", ["treeids", "nodeids", "ids", "weights"], votes),
        ]
        for name, column in zip(keys, zip(*rows, strict=True), strict=True)
    }
    x = np.float32(rng.choice([*VALUES, np.nan, 0.5], (333, FEATURES))).astype(dtype)
    leaves = np.array([[leaf_of(tree, row) for tree in trees] for row in x])
    expected = np.zeros((len(x), TARGETS), np.float32)
    for tree, node, target, weight in votes:
        expected[leaves[:, tree] == node, target] += weight
    for rows in 1, 15, 16, 333:
        op = Op("ai.onnx.ml.TreeEnsembleRegressor", x[:rows], n_targets=TARGETS, **attributes)
        op.gives(expected[:rows])


@pytest.mark.parametrize("rows", [1, 1000])
@each(*models.TREES)
def test_exports_predict_as_in_onnx_runtime(name, rows):
    pair, feeds = Pair.named(name), models.feeds(name, batch=rows)
    ours, theirs = (without_ties(engine.run(None, feeds)) for engine in (pair.session, pair.peer))
    for actual, expected in zip(ours, theirs, strict=True):
        assert_agrees(actual, expected, 1e-4)
