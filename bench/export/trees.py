"""Tree ensembles from each library, as its own converter writes them.

All learn one made-up table, in which some values are missing and the last columns are categories.
"""

from pathlib import Path

import exporters
import lightgbm
import numpy as np
import onnx
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from table import CATEGORICAL, CATEGORIES, COLUMNS, make_rows

ROWS = make_rows(np.random.default_rng(1), 20_000)
COMPLETE = np.nan_to_num(ROWS)
INPUTS = [("X", FloatTensorType([None, COLUMNS]))]


def scores(count: int) -> np.ndarray:
    """What a small random network makes of each row, with an effect of each category, and noise."""
    rng = np.random.default_rng(2)
    numbers = COMPLETE[:, : CATEGORICAL[0]]
    weights = rng.normal(size=(numbers.shape[1], 16)) * (rng.random((numbers.shape[1], 16)) < 0.15)
    total = np.tanh(numbers @ weights) @ rng.normal(size=(16, count))
    for column in CATEGORICAL:
        total += rng.normal(size=(CATEGORIES, count))[COMPLETE[:, column].astype(int)]
    return total + 0.5 * rng.normal(size=total.shape)


def sklearn_forest(path: Path) -> None:
    forest = RandomForestClassifier(random_state=0).fit(COMPLETE, scores(3).argmax(1))
    onnx.save(to_onnx(forest, COMPLETE[:1], options={"zipmap": False}), path)


def sklearn_boosting(path: Path) -> None:
    boosting = GradientBoostingRegressor(max_features=8, random_state=0)
    onnx.save(to_onnx(boosting.fit(COMPLETE, scores(1).ravel()), COMPLETE[:1]), path)


def xgboost_classifier(path: Path) -> None:
    boosting = xgboost.XGBClassifier().fit(ROWS, scores(3).argmax(1))
    onnx.save(onnxmltools.convert_xgboost(boosting, initial_types=INPUTS), path)


def lightgbm_regressor(path: Path) -> None:
    boosting = lightgbm.LGBMRegressor(n_estimators=500, verbose=-1).fit(ROWS, scores(1).ravel())
    onnx.save(onnxmltools.convert_lightgbm(boosting, initial_types=INPUTS), path)


def lightgbm_categories(path: Path) -> None:
    boosting = lightgbm.LGBMClassifier(verbose=-1)
    boosting.fit(ROWS, scores(2).argmax(1), categorical_feature=list(CATEGORICAL))
    onnx.save(onnxmltools.convert_lightgbm(boosting, initial_types=INPUTS, zipmap=False), path)


if __name__ == "__main__":
    exporters.main(
        sklearn_forest,
        sklearn_boosting,
        xgboost_classifier,
        lightgbm_regressor,
        lightgbm_categories,
    )
