"""The domain ai.onnx.ml."""

import numpy as np
from onnx import numpy_helper

from support import random_array
from support.forests import (
    MODES,
    features,
    named_forest,
    numbered_forest,
    walk_numbered,
    with_tensors,
)

from .cases import case, run_reference
from .strings import WORDS, words

ROWS = 139


def ml(operator, *arguments, **given):
    return case(f"ai.onnx.ml.{operator}", *arguments, **given)


def weights(count, seed=1):
    return random_array(count, seed=seed).tolist()


def classifier(x, forest, labels, **given):
    names = "classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s"
    return ml("TreeEnsembleClassifier", x, outputs=2, **{names: labels}, **forest, **given)


def forests():
    x = features(ROWS)
    for trees, aggregate in (1, "SUM"), (3, "MIN"), (11, "MAX"), (21, "AVERAGE"):
        forest = named_forest("target", trees, range(3))
        if trees > 10:  # ONNX Runtime drops the base of a target that has no vote
            forest["base_values"] = weights(3)
        yield ml("TreeEnsembleRegressor", x, n_targets=3, aggregate_function=aggregate, **forest)
    whole = random_array(ROWS, 7, dtype=np.int64) - 3
    yield classifier(whole, named_forest("class", 2, [0], least=0), ["no", "sí"])
    forest = named_forest("class", 9, [0]) | {"base_values": [0.1]}
    yield classifier(x, forest, [4, 7], post_transform="LOGISTIC")
    yield classifier(x, named_forest("class", 9, [1], least=0), [4, 7])
    forest = named_forest("class", 12, range(5), least=0)
    yield classifier(x, forest, WORDS[:5], post_transform="SOFTMAX_ZERO")

    doubles = features(ROWS, dtype=np.float64)
    forest = with_tensors(named_forest("class", 5, range(3)) | {"base_values": weights(3)})
    yield classifier(doubles, forest, [3, 2, 1], post_transform="SOFTMAX", version=3)
    forest = with_tensors(named_forest("target", 1, [0], least=0, modes=MODES[:1]), np.float32)
    yield ml("TreeEnsembleRegressor", x, n_targets=1, post_transform="PROBIT", version=3, **forest)
    yield ml("TreeEnsemble", x, **numbered_forest(10, 3), version=5, reference=walk_numbered)
    yield ml(
        "TreeEnsemble",
        doubles,
        **numbered_forest(4, 1, dtype=np.float64),
        version=5,
        reference=walk_numbered,
    )


def linear_models():
    x = random_array(ROWS, 19)
    three = {"coefficients": weights(57), "intercepts": weights(3)}
    one = {"coefficients": weights(19), "intercepts": [0.3]}
    yield ml("LinearRegressor", x, targets=3, **three)
    yield ml("LinearRegressor", x[0], **one)
    for transform in "NONE", "LOGISTIC":
        given = {"outputs": 2, "post_transform": transform}
        yield ml("LinearClassifier", x, classlabels_strings=WORDS[:3], **three, **given)
        yield ml("LinearClassifier", x, classlabels_ints=[8, 2], **one, **given)


def support_vector_machines():
    x = random_array(ROWS, 5)
    common = {"support_vectors": weights(37 * 5), "kernel_params": [0.2, 0.5, 3.0]}
    for kernel in "LINEAR", "POLY", "RBF", "SIGMOID":
        given = {"coefficients": weights(37), "rho": [0.1], "kernel_type": kernel}
        yield ml("SVMRegressor", x, n_supports=37, one_class=kernel == "SIGMOID", **given, **common)
    yield ml("SVMRegressor", x, coefficients=weights(5), rho=[0.2], kernel_params=[0.0] * 3)
    for counts, has_probabilities in ([20, 17], False), ([9, 1, 20, 7], False), ([9, 21, 7], True):
        classes = len(counts)
        pairs = classes * (classes - 1) // 2
        given = {"coefficients": weights(37 * (classes - 1)), "rho": weights(pairs), **common}
        given |= {"vectors_per_class": counts, "classlabels_strings": WORDS[:classes]}
        if has_probabilities:
            given |= {"prob_a": weights(pairs, 2), "prob_b": weights(pairs, 3)}
        yield ml("SVMClassifier", x, outputs=2, kernel_type="RBF", **given)
    given = {"coefficients": weights(15), "rho": [0.1], "kernel_params": [0.0] * 3}
    yield ml("SVMClassifier", x, outputs=2, classlabels_ints=[5, 6, 7], **given)


def encoders():
    text, whole = words(ROWS, 3), random_array(ROWS, 3, dtype=np.int64) - 2
    known, numbers = WORDS[1:], list(range(len(WORDS) + 1, 2, -1))
    for x in text, whole:
        yield ml("CategoryMapper", x, cats_strings=known, cats_int64s=numbers)
        yield ml("LabelEncoder", x, classes_strings=known, default_string="?")
    yield ml("OneHotEncoder", text, cats_strings=known)
    yield ml("OneHotEncoder", whole.astype(np.float32), cats_int64s=range(8, -3, -1), zeros=0)
    yield ml("OneHotEncoder", np.float32([np.nan, 0, 1.5]), cats_int64s=[0, 1])
    given = {"keys_strings": known, "values_floats": weights(len(known))}
    yield ml("LabelEncoder", text, version=2, default_float=7.0, **given)
    given = {"keys_floats": [1.5, np.nan, 0.0, -np.inf, -2.0], "values_strings": WORDS[:5]}
    yield ml("LabelEncoder", features(ROWS), version=4, **given)
    given = {"keys_tensor": np.int16([3, -1, 3]), "values_tensor": np.float64([1, 2, 4])}
    given |= {"default_tensor": np.float64([9])}
    tensors = {name: numpy_helper.from_array(array) for name, array in given.items()}
    yield ml("LabelEncoder", whole.astype(np.int16), version=4, reference=run_reference, **tensors)


def giving(*outputs):
    return lambda *_: {f"y{i}": output for i, output in enumerate(outputs)}


def maps():
    """In the form that the importer gives them: values, and then keys."""
    scores, keys = random_array(ROWS, 3), np.random.default_rng(0).permutation(ROWS) * 2
    labels = giving(scores, np.int64([4, 1, 9]))
    yield ml("ZipMap", scores, outputs=2, classlabels_int64s=[4, 1, 9], reference=labels)
    values = scores[:, 0].copy()
    yield ml("CastMap", values, keys, reference=giving(values[None, keys.argsort()]))
    found = dict(zip(keys, values, strict=True))
    row = giving(np.float32([[found.get(key, 0) for key in range(300, 0, -3)]]))
    yield ml("DictVectorizer", values, keys, int64_vocabulary=range(300, 0, -3), reference=row)


def cases():
    yield from maps()
    yield from forests()
    yield from linear_models()
    yield from support_vector_machines()
    yield from encoders()
    x, whole = random_array(ROWS, 19), random_array(ROWS, 19, dtype=np.int64)
    yield from (ml("Scaler", v, offset=weights(19), scale=weights(19, 2)) for v in (x, whole))
    yield from (ml("Normalizer", x * (whole[:, :1] > 0), norm=n) for n in ("MAX", "L1", "L2"))
    yield ml(
        "Imputer", features(ROWS), imputed_value_floats=weights(7), replaced_value_float=np.nan
    )
    yield ml("Imputer", whole, imputed_value_int64s=[-7], replaced_value_int64=3)
    yield ml("Binarizer", x, threshold=0.3)
    yield from (ml("ArrayFeatureExtractor", v, np.int64([[2, 0, 2]])) for v in (x, words(5)))
    yield ml("FeatureVectorizer", x, x[:, :3].copy(), x, inputdimensions=[19, 5, 2])
