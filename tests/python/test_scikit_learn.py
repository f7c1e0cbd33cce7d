"""Pipelines as skl2onnx writes them give ONNX Runtime's results."""

import importlib

import numpy as np
import onnxruntime
import pytest

import tenon

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TOWNS = np.array(["Oslo", "Zürich", "", "東京"], object)


def table(rows):
    generator = np.random.default_rng(rows)
    numbers = generator.standard_normal((rows, 5), np.float32)
    score = numbers[:, 0] + numbers[:, 1] * numbers[:, 2]
    numbers[generator.random(numbers.shape) < 0.05] = np.nan
    return {"numbers": numbers, "town": generator.choice(TOWNS, (rows, 1))}, score


def make(path, *arguments, **settings):
    """scikit-learn is imported only by tests that run."""
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"sklearn.{module}"), name)(*arguments, **settings)


def export(last, settings, scaler, targets):
    import skl2onnx

    numbers = make(
        "pipeline.make_pipeline", make("impute.SimpleImputer"), make(f"preprocessing.{scaler}")
    )
    towns = make("preprocessing.OneHotEncoder", handle_unknown="ignore")
    columns = make(
        "compose.ColumnTransformer", [("n", numbers, [0, 1, 2, 3, 4]), ("t", towns, [5])]
    )
    pipeline = make("pipeline.make_pipeline", columns, make(last, **settings))
    features, score = table(300)
    pipeline.fit(np.hstack(list(features.values())), targets(score))
    kinds = skl2onnx.common.data_types
    inputs = [
        ("numbers", kinds.FloatTensorType([None, 5])),
        ("town", kinds.StringTensorType([None, 1])),
    ]
    return skl2onnx.convert_sklearn(pipeline, initial_types=inputs)


def two(score):
    return (score > 0).astype(int)


def three(score):
    return np.array(["low", "même", "high"])[np.digitize(score, [-0.5, 0.5])]


FEW = {"n_estimators": 12, "random_state": 0}


@pytest.mark.parametrize(
    ("last", "settings", "scaler", "targets"),
    [
        ("linear_model.LogisticRegression", {}, "StandardScaler", three),
        ("linear_model.LogisticRegression", {}, "Normalizer", two),
        ("svm.SVC", {"probability": True, "random_state": 0}, "MinMaxScaler", three),
        ("svm.SVC", {"kernel": "poly"}, "RobustScaler", two),
        ("svm.SVR", {}, "MaxAbsScaler", np.tanh),
        ("ensemble.GradientBoostingClassifier", FEW, "StandardScaler", two),
        ("ensemble.GradientBoostingClassifier", FEW, "Binarizer", three),
        ("ensemble.RandomForestClassifier", FEW, "StandardScaler", two),
        ("ensemble.ExtraTreesRegressor", FEW, "StandardScaler", np.tanh),
    ],
)
def test_pipeline(last, settings, scaler, targets):
    exported = export(last, settings, scaler, targets)
    model = tenon.compile(exported)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    ours, theirs = ([(p.name, p.type) for p in side.get_outputs()] for side in (model, session))
    assert ours == theirs
    for rows in 1, 257:
        inputs = table(rows)[0]
        inputs["town"][0] = "unseen"
        for actual, expected in zip(
            model.run(None, inputs), session.run(None, inputs), strict=True
        ):
            if isinstance(expected, list):
                assert actual == [pytest.approx(row, abs=1e-4) for row in expected]
            elif expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)
