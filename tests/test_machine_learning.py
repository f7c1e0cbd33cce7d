"""What ai.onnx.ml's operators refuse, and where ONNX Runtime is no reference for them."""

import numpy as np
import pytest
from onnx import numpy_helper

from operators.cases import case
from operators.machine_learning import classifier, ml
from support.batches import Case, check_cases
from support.forests import features, named_forest, numbered_forest

STUMP = {
    "nodes_treeids": [7, 7, 7],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [1, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
X = np.float32([[9, -1], [9, 1]])


def votes(kind, nodes=(1, 2), ids=(0, 0), weights=(0.25, 2.0)):
    lists = {"treeids": [7] * len(nodes), "nodeids": nodes, "ids": ids, "weights": weights}
    return {f"{kind}_{name}": list(items) for name, items in lists.items()}


def regressor(**changes):
    return ml("TreeEnsembleRegressor", X, **(STUMP | votes("target") | {"n_targets": 1} | changes))


def ensemble(**changes):
    return ml("TreeEnsemble", features(2), version=5, **(numbered_forest(3, 2) | changes))


def expecting(case, *outputs):
    expected = {f"y{i}": output for i, output in enumerate(outputs)}
    return Case(case.model.graph.node[0].op_type, case.model, case.inputs, expected)


def test_where_the_text_decides(tenon):
    both = votes("class", [1, 1, 2, 2], [0, 1, 0, 1], [0.75, 0.25, 0.25, 0.75])
    logistic = np.float32(1 / (1 + np.exp([[-0.25], [-2.0]])))
    shared = STUMP | {"nodes_falsenodeids": [1, 0, 0]}
    cases = [
        expecting(
            classifier(X, STUMP | both, [5, 9]),
            np.int64([5, 9]),
            np.float32([[0.75, 0.25], [0.25, 0.75]]),
        ),
        expecting(regressor(post_transform="LOGISTIC"), logistic),
        expecting(
            regressor(n_targets=2, base_values=[1.0, 3.0], **shared), np.float32([[1.25, 3]] * 2)
        ),
    ]
    check_cases(tenon, cases)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-O0", "-O3", "--target opencl"])
def test_forests_at_symbolic_sizes_of_several_batches(tenon, flags):
    forest = named_forest("class", 19, range(3), least=0)
    cases = [classifier(features(rows), forest, ["a", "b", "c"]) for rows in (1, 2311)]
    cases.append(
        ml("TreeEnsembleRegressor", features(1031), n_targets=1, **named_forest("target", 2, [0]))
    )
    check_cases(tenon, [case.solved().with_symbols() for case in cases], *flags.split())


SVC = {"classlabels_ints": [0, 1], "coefficients": [1.0, 1.0], "rho": [0.0], "outputs": 2}
NGRAMS = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}

INVALID = {
    "has a cycle": regressor(nodes_falsenodeids=[0, 0, 0]),
    "item 0 of 'nodes_truenodeids' is 5, but tree 7 has no such node": regressor(
        nodes_truenodeids=[5, 0, 0]
    ),
    "tree 7 has two nodes numbered 1": regressor(nodes_nodeids=[0, 1, 1]),
    "item 0 of 'nodes_featureids' is -1": regressor(nodes_featureids=[-1, 0, 0]),
    "has 2 features, but the trees read 3": regressor(nodes_featureids=[2, 0, 0]),
    "item 1 of 'target_ids' is 1; it must be from 0 to 0": regressor(target_ids=[0, 1]),
    "'nodes_values' has 1 items and 'nodes_modes' has 3": regressor(nodes_values=[0.0]),
    'holds "BRANCH"': regressor(nodes_modes=["BRANCH", "LEAF", "LEAF"]),
    "'n_targets' is 0": regressor(n_targets=0),
    "item 0 of 'tree_roots' is 45": ensemble(tree_roots=[45]),
    "has no set for the node": ensemble(membership_values=numpy_helper.from_array(np.float32([1]))),
    "'post_transform' is 5": ensemble(post_transform=5),
    "has 2 features, but the model has": ml("LinearRegressor", X, coefficients=[1.0] * 3),
    "3 numbers for 2 columns": ml("Scaler", X, scale=[1.0] * 3),
    "holds -1, which is no count": ml("SVMClassifier", X, vectors_per_class=[3, -1], **SVC),
    "has no weights": ml("SVMClassifier", X, vectors_per_class=[1, 1], **SVC),
    "both be strings, or both numbers": ml("OneHotEncoder", X, cats_strings=["a"]),
    "must be equally long": ml(
        "CategoryMapper", np.int64([1]), cats_strings=["a"], cats_int64s=[1, 2]
    ),
    "2 scores for 1 labels": ml("ZipMap", X, classlabels_int64s=[1]),
    "must lie in it, and be whole": case(
        "TfIdfVectorizer",
        np.int64([1]),
        pool_int64s=[1, 2],
        ngram_counts=[0, 1],
        ngram_indexes=[0, 1],
        **NGRAMS,
    ),
}


@pytest.mark.sanitize
@pytest.mark.parametrize("message", INVALID)
def test_invalid_attributes(tenon, message):
    model = INVALID[message].model
    error = tenon.error("opt", tenon.save(model))
    assert message in error
    assert model.graph.node[0].op_type in error


def test_an_unknown_category_may_be_an_error(tenon):
    encoder = ml("OneHotEncoder", np.int64([3, 5]), cats_int64s=[3, 4], zeros=0)
    message = tenon.error(
        "run", tenon.save(encoder.model), "--inputs", tenon.save_inputs(encoder.inputs)
    )
    assert "OneHotEncoder" in message
    assert "element 1 is none of the categories" in message
