"""The rows that the tree ensembles learn from and are run on."""

import numpy as np

COLUMNS = 40
CATEGORICAL = range(36, COLUMNS)
CATEGORIES = 12


def make_rows(rng: np.random.Generator, count: int) -> np.ndarray:
    """One number in twenty is missing."""
    rows = rng.standard_normal((count, COLUMNS), dtype=np.float32)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows[:, CATEGORICAL] = rng.integers(0, CATEGORIES, (count, len(CATEGORICAL)))
    return rows
