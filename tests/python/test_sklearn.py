"""Pipelines as skl2onnx converts them, against ONNX Runtime."""

import numpy as np
import pytest
from single_ops import assert_same, onnxruntime_session, sessions, strings
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "ignore:::skl2onnx")

X = np.random.default_rng(0).standard_normal((300, 6)).astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(9 * X[:, 3])
TARGETS = {
    "binary": (SIGNAL > 0) * 5 - 2,
    "strings": np.array(["low", "mid", "high", "top"])[np.digitize(SIGNAL, [-1, 0, 1])],
}
TRAINING = slice(150)


def assert_runs_alike(model, *runs):
    peer = onnxruntime_session(model)
    for session in sessions(model):
        for feeds in runs:
            assert_same(session.run(None, feeds), peer.run(None, feeds), 1e-4)


def assert_converts(estimator, y, x=X, **options):
    np.random.seed(0)
    model = to_onnx(estimator.fit(x[TRAINING], y[TRAINING]), x[:1], **options)
    assert_runs_alike(model, {"X": x}, {"X": x[:1]})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "classifier",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(20),
        ensemble.GradientBoostingClassifier(n_estimators=10),
        ensemble.AdaBoostClassifier(n_estimators=3),
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        svm.LinearSVC(),
        svm.SVC(),
        svm.SVC(probability=True),
        svm.SVC(kernel="poly", coef0=1),
        svm.NuSVC(kernel="sigmoid", nu=0.3, probability=True),
        CalibratedClassifierCV(svm.SVC(kernel="linear"), cv=2),
        GaussianNB(),
        KNeighborsClassifier(),
        MLPClassifier(8, max_iter=20),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_classifiers(classifier, target):
    assert_converts(classifier, TARGETS[target])


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.ExtraTreesRegressor(10),
        ensemble.GradientBoostingRegressor(n_estimators=10),
        ensemble.IsolationForest(n_estimators=2),
        linear_model.Ridge(),
        svm.SVR(),
        svm.OneClassSVM(nu=0.2, tol=0.1),
        make_pipeline(preprocessing.StandardScaler(), PCA(3), preprocessing.Normalizer("l1")),
        make_pipeline(preprocessing.RobustScaler(), SelectKBest(k=2), preprocessing.Binarizer()),
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_regressors_and_transformers(estimator):
    assert_converts(estimator, SIGNAL.round(), target_opset={"": 21, "ai.onnx.ml": 3})


@pytest.mark.filterwarnings("ignore:the model declares")  # skl2onnx declares one column.
def test_several_targets():
    for regressor in ensemble.RandomForestRegressor(5), linear_model.LinearRegression():
        assert_converts(regressor, np.c_[SIGNAL, X[:, 4]])


def test_missing_values_in_trees():
    holes = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    assert_converts(ensemble.RandomForestClassifier(5), TARGETS["strings"], holes)


@pytest.mark.parametrize(
    "encoder",
    [preprocessing.OneHotEncoder(handle_unknown="ignore"), preprocessing.OrdinalEncoder()],
)
def test_columns_of_numbers_and_categories(encoder):
    numbers = np.where(X[:, :2] > 1, np.nan, X[:, :2])
    words = strings(["red", "green", "blå"])[np.digitize(X[:, 2:4], [-0.5, 0.5])]
    scaled = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    columns = ColumnTransformer([("numbers", scaled, [0, 1]), ("words", encoder, [2, 3])])
    pipeline = make_pipeline(columns, linear_model.LogisticRegression())
    pipeline.fit(np.c_[numbers, words], TARGETS["strings"])
    types = [("numbers", FloatTensorType([None, 2])), ("words", StringTensorType([None, 2]))]
    words[0, 0] = "unseen"
    assert_runs_alike(
        convert_sklearn(pipeline, initial_types=types), {"numbers": numbers, "words": words}
    )


@pytest.mark.parametrize(
    "vectorizer",
    [CountVectorizer(), TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, stop_words=["the"])],
)
def test_text(vectorizer):
    rng = np.random.default_rng(0)
    words = ["The", "the", "cat,", "Dog", "sat", "ran", "a", "on", "mat.", "far", "42"]
    texts = strings([" ".join(rng.choice(words, rng.integers(2, 12))) for _ in X])
    pipeline = make_pipeline(vectorizer, MultinomialNB()).fit(texts, TARGETS["strings"])
    options = {type(vectorizer): {"locale": "C.UTF-8"}}
    model = convert_sklearn(
        pipeline, initial_types=[("X", StringTensorType([None, 1]))], options=options
    )
    assert_runs_alike(model, {"X": texts[:, None]}, {"X": strings([["unknown words"]])})


def test_dictionaries():
    rows = [{f"f{i}": float(x) for i, x in enumerate(row) if x > 0} for row in X]
    pipeline = make_pipeline(DictVectorizer(), linear_model.Ridge()).fit(rows, SIGNAL)
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    model = convert_sklearn(pipeline, initial_types=[("X", kind)])
    assert_runs_alike(model, {"X": rows[0]}, {"X": {"f1": 2.0, "unseen": 1.0}})


def test_no_rows():
    model = to_onnx(ensemble.RandomForestClassifier(2).fit(X, TARGETS["strings"]), X[:1])
    for session in sessions(model):
        labels, maps = session.run(None, {"X": X[:0]})
        assert (labels.shape, maps) == ((0,), [])
