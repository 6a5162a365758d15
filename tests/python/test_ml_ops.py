"""What `ai.onnx.ml` allows beyond the models that skl2onnx writes."""

import numpy as np
import pytest
from onnx.numpy_helper import from_array
from single_ops import Op, strings

f32 = np.float32
X = np.random.default_rng(0).integers(-2, 3, (70, 3)).astype(f32)
MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
TRANSFORMS = ["SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


def ml(name, *operands, **attributes):
    return Op(f"ai.onnx.ml.{name}", *operands, **attributes)


def stumps(x=X, **changes):
    """A regressor with a tree of one branch for each comparison."""
    rng, trees = np.random.default_rng(0), len(MODES)
    attributes = {
        "n_targets": 3,
        "nodes_treeids": np.repeat(range(trees), 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * trees,
        "nodes_modes": [name for mode in MODES for name in (mode, "LEAF", "LEAF")],
        "nodes_featureids": rng.integers(0, 3, 3 * trees).tolist(),
        "nodes_values": [1.0, 0.0, 0.0] * trees,
        "nodes_truenodeids": [1, 0, 0] * trees,
        "nodes_falsenodeids": [2, 0, 0] * trees,
        "nodes_missing_value_tracks_true": [0, 0, 0, 1, 0, 0] * (trees // 2),
        "target_treeids": np.repeat(range(trees), 2).tolist(),
        "target_nodeids": [1, 2] * trees,
        "target_ids": [0, 1, 1, 2] * (trees // 2),
        "target_weights": rng.uniform(0.05, 0.15, 2 * trees).tolist(),
    }
    return ml("TreeEnsembleRegressor", x, **attributes | changes)


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_comparisons_and_aggregates(aggregate):
    op = stumps(aggregate_function=aggregate)
    op.like_onnxruntime().like_onnxruntime(np.where(X < 0, np.nan, X))
    op.fails("read 3 features", X[:, :2])
    # ONNX Runtime leaves the base out of a target that has no vote.
    based = stumps(aggregate_function=aggregate, base_values=[1.0, 2.0, 3.0])
    based.gives(op.runs()[0][0] + f32([1, 2, 3]))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(transform):
    stumps(post_transform=transform).like_onnxruntime(tolerance=1e-4)


def test_thresholds_in_float64():
    wide = {"nodes_values_as_tensor": from_array(np.full(18, 1 + 1e-12)), "nodes_values": None}
    x = 1 + X.astype(np.float64) * 1e-12
    expected = stumps(np.where(x == 1 + 1e-12, 1, X).astype(f32)).runs()[0]
    stumps(x, **wide).gives(*expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0] * 18}, "cycle"),
        ({"nodes_modes": ["BRANCH_LT"] * 18}, "cycle"),
        ({"nodes_truenodeids": [7] * 18}, "tree 0 has no node 7"),
        ({"nodes_nodeids": [0, 1, 1] * 6}, "node 1 twice"),
        ({"nodes_featureids": [-1] * 18}, "feature -1"),
        ({"nodes_values": [0.0]}, "'nodes_values' has 1 values"),
        ({"nodes_modes": ["BRANCH"] * 18}, "cannot have 'BRANCH'"),
        ({"target_ids": [3] * 12}, "target or class 3"),
        ({"base_values": [1.0, 2.0]}, "must have 3 values"),
    ],
)
def test_malformed_trees(changes, message):
    stumps(**changes).is_refused(message)


def membership(**changes):
    attributes = {
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_modes": from_array(np.uint8([6])),
        "nodes_featureids": [0],
        "nodes_splits": from_array(f32([0])),
        "nodes_missing_value_tracks_true": [1],
        "membership_values": from_array(f32([7, 0, 3, 12, 4, np.nan])),
        "nodes_truenodeids": [1],
        "nodes_trueleafs": [1],
        "nodes_falsenodeids": [0],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0, 0],
        "leaf_weights": from_array(f32([-1, 1])),
    }
    return ml(
        "TreeEnsemble", f32([*range(-1, 14), np.nan])[:, None], ml_opset=5, **attributes | changes
    )


def test_set_membership():
    op = membership()
    [x] = op.operands
    op.gives(np.where(np.isin(x, [7, 0, 3, 12, 4]) | np.isnan(x), f32(1), f32(-1)))
    membership(nodes_falseleafs=[0]).is_refused("cycle")
    membership(nodes_truenodeids=[2]).is_refused("leaf 2")
    membership(membership_values=None).is_refused("too few sets")


def test_linear_models():
    weights = np.linspace(-1, 1, 9).tolist()
    labels = {"classlabels_strings": ["a", "b", "c"], "outputs": 2}
    ml(
        "SVMClassifier",
        X + 0.1,
        coefficients=weights,
        rho=[0.5] * 3,
        kernel_params=[0.0] * 3,
        **labels,
    ).like_onnxruntime()
    ml("LinearRegressor", X, coefficients=weights, targets=3).like_onnxruntime()
    one = {"coefficients": weights[:3], "intercepts": [0.1], "post_transform": "LOGISTIC"}
    op = ml("LinearClassifier", X, outputs=2, classlabels_ints=[4, 9], **one).like_onnx()
    op.fails("takes 3 features", X[:, :2])
    ml("LinearRegressor", X, coefficients=weights, targets=2).is_refused("do not make 2 vectors")


@pytest.mark.parametrize("dtype", [f32, np.float64, np.int64])
def test_features(dtype):
    x = np.r_[X, [[0, 0, 0]]].astype(dtype)
    for norm in "MAX", "L1", "L2":
        ml("Normalizer", x, norm=norm).like_onnxruntime()
    ml("Scaler", x, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0]).like_onnxruntime()
    ml("FeatureVectorizer", x, x, inputdimensions=[2, 5]).like_onnxruntime()
    ml("ArrayFeatureExtractor", x[0], np.array([[2], [0]])).like_onnxruntime()
    ml("Binarizer", x, threshold=-0.5).gives((x > -0.5).astype(dtype))
    op = ml("OneHotEncoder", x, cats_int64s=[2, -1, 0]).like_onnxruntime()
    op.gives(np.zeros((0, 3, 3), f32), on=(x[:0],))


def test_imputer():
    ml(
        "Imputer", X, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=1.0
    ).like_onnxruntime()
    ml("Imputer", X.astype(np.int64), imputed_value_int64s=[7]).like_onnxruntime()
    ml("Imputer", X, imputed_value_int64s=[7]).is_refused("needs 'imputed_value_floats'")


def test_encoders():
    words, numbers = strings([["b", "?"], ["", "é"]]), np.array([1, 9, 0])
    known = ["é", "b", ""]
    for x in words, numbers:
        ml("CategoryMapper", x, cats_strings=known, cats_int64s=[9, 3, 0]).like_onnxruntime()
        ml("LabelEncoder", x, ml_opset=1, classes_strings=known).like_onnxruntime()
    op = ml(
        "LabelEncoder",
        f32([np.nan, -0.0, 2, 3]),
        ml_opset=4,
        keys_floats=[2.0, np.nan, 0.0, 2.0],
        values_strings=list("abcd"),
    )
    op.gives(strings(["b", "c", "d", "_Unused"]))
    ml("OneHotEncoder", words, cats_strings=known, zeros=0).fails("'\\?' is not one of")
    ml("LabelEncoder", words, keys_int64s=[1], values_floats=[1.0]).is_refused("keys are int64")


def test_maps():
    entries = {5: 1.5, 0: -2.0, 3: 7.0}
    ml("CastMap", entries, cast_to="TO_INT64").gives(np.array([[-2, 7, 1]]))
    op = ml("CastMap", entries, cast_to="TO_STRING", map_form="SPARSE", max_map=6)
    op.gives(strings([["-2", "0", "0", "7", "0", "1.5"]])).fails("key 6", {6: 1.0})
    op = ml("DictVectorizer", {2: "two", 8: "eight"}, int64_vocabulary=[1, 2])
    op.gives(strings([["", "two"]])).gives(strings([["", ""]]), on=({},))
    op = ml("ZipMap", X[0], classlabels_int64s=[9, 4, 6])
    op.gives([dict(zip([9, 4, 6], X[0].tolist(), strict=True))]).fails("3 labels", X[0, :2])
