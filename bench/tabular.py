"""A table of numbers and categories, and a scikit-learn pipeline that ends in a random forest."""

from pathlib import Path

import numpy as np

from .inputs import Arrays

COLUMNS = 20
CATEGORIES = np.array(["north", "south", "east", "west", "centre", "Übersee"])


def _table(rows: int, seed: int) -> tuple[Arrays, np.ndarray]:
    """The features by input, and a label that follows from them with some noise."""
    generator = np.random.default_rng(seed)
    numbers = generator.standard_normal((rows, COLUMNS), np.float32)
    regions = generator.integers(len(CATEGORIES), size=(rows, 2))
    score = np.sin(2 * numbers[:, :4]).sum(axis=1) + numbers[:, 4] * numbers[:, 5]
    score += regions[:, 0] % 2 + generator.standard_normal(rows) / 2
    labels = np.array(["low", "middle", "high"])[np.digitize(score, [-0.3, 1.3])]
    return {"numbers": numbers, "regions": CATEGORIES[regions]}, labels


def table(rows: int) -> Arrays:
    return _table(rows, seed=1)[0]


def write_forest(path: Path, _: Arrays) -> None:
    """Scaling, one-hot encoding, and 100 deep trees that are grown on 10,000 rows."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    features, labels = _table(10_000, seed=0)
    columns = ColumnTransformer(
        [
            ("numbers", StandardScaler(), list(range(COLUMNS))),
            ("regions", OneHotEncoder(handle_unknown="ignore"), [COLUMNS, COLUMNS + 1]),
        ]
    )
    # Pure leaves would make ties, which ONNX Runtime breaks differently on each number of threads.
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=0)
    pipeline = make_pipeline(columns, forest)
    pipeline.fit(np.hstack([part.astype(object) for part in features.values()]), labels)
    inputs = [
        ("numbers", FloatTensorType([None, COLUMNS])),
        ("regions", StringTensorType([None, 2])),
    ]
    model = convert_sklearn(pipeline, initial_types=inputs, options={"zipmap": False})
    path.write_bytes(model.SerializeToString())
