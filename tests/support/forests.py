"""Seeded random forests, as the attributes of ai.onnx.ml's operators."""

import itertools

import numpy as np
from onnx import helper, numpy_helper

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
# Few enough for features to meet thresholds exactly.
VALUES = np.float32([-np.inf, -2, -0.5, -0.0, 0.0, 0.1, 1, 1.5, 3e38, np.inf])


def features(rows, columns=7, dtype=np.float32):
    """Thresholds, their neighbours and NaN."""
    near = [np.nextafter(VALUES, way) for way in np.float32([-np.inf, np.inf])]
    pool = np.concatenate([VALUES, VALUES, *near, np.float32([np.nan] * 4)])
    return np.random.default_rng(rows).choice(pool, (rows, columns)).astype(dtype)


def named_forest(kind, trees, targets, depth=5, least=-1.0, modes=MODES):
    """The older form, with `kind` "class" or "target". Each leaf votes for some of `targets`."""
    generator = np.random.default_rng([trees, depth])
    nodes, votes = [], []

    def grow(tree, ids, levels):
        node = {"treeids": tree, "nodeids": next(ids), "featureids": generator.integers(7)}
        node |= {"modes": "LEAF", "values": generator.choice(VALUES).item()}
        node |= {"truenodeids": 0, "falsenodeids": 0}
        node["missing_value_tracks_true"] = generator.integers(2)
        nodes.append(node)
        if levels and generator.random() < 0.85:
            node["modes"] = f"BRANCH_{generator.choice(modes)}"
            node["truenodeids"] = grow(tree, ids, levels - 1)
            node["falsenodeids"] = grow(tree, ids, levels - 1)
        else:
            for target in generator.permutation(targets)[: generator.integers(len(targets)) + 1]:
                vote = {"treeids": tree, "nodeids": node["nodeids"], "ids": target}
                votes.append(vote | {"weights": generator.uniform(least, 1) / trees})
        return node["nodeids"]

    for tree in range(trees):
        grow(tree, iter(range(2 << depth)), depth)
    return {f"nodes_{key}": [n[key] for n in nodes] for key in nodes[0]} | {
        f"{kind}_{key}": [v[key] for v in votes] for key in votes[0]
    }


def with_tensors(attributes, dtype=np.float64):
    """Version 3 may give its floats as tensors."""
    floats = {"nodes_values", "class_weights", "target_weights", "base_values"} & attributes.keys()
    tensors = {
        f"{k}_as_tensor": numpy_helper.from_array(np.array(attributes[k], dtype)) for k in floats
    }
    return {k: v for k, v in attributes.items() if k not in floats} | tensors


def numbered_forest(trees, targets, depth=4, dtype=np.float32):
    """TreeEnsemble's form: complete trees, with every mode."""
    generator = np.random.default_rng([trees, targets])
    size = 2**depth - 1
    tree, place = np.divmod(np.arange(trees * size), size)
    above_leaves = (place >= size // 2).astype(int)
    first = np.where(
        above_leaves, tree * (size + 1) + 2 * place + 1 - size, tree * size + 2 * place + 1
    )
    modes = generator.integers(7, size=len(tree), dtype=np.uint8)
    sets = [[*generator.permutation(VALUES)[: 1 + i % 5], np.nan] for i in range(sum(modes == 6))]
    leaves = trees * (size + 1)
    tensors = {
        "nodes_splits": generator.choice(VALUES, len(tree)),
        "membership_values": np.concatenate(sets),
        "leaf_weights": generator.uniform(-1, 1, leaves),
    }
    return {name: numpy_helper.from_array(v.astype(dtype)) for name, v in tensors.items()} | {
        "n_targets": targets,
        "tree_roots": np.arange(trees) * size,
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_featureids": generator.integers(7, size=len(tree)),
        "nodes_missing_value_tracks_true": generator.integers(2, size=len(tree)),
        "nodes_truenodeids": first,
        "nodes_falsenodeids": first + 1,
        "nodes_trueleafs": above_leaves,
        "nodes_falseleafs": above_leaves,
        "leaf_targetids": generator.integers(targets, size=leaves),
    }


def walk_numbered(model, inputs):
    """The reference for one TreeEnsemble that sums. ONNX Runtime takes only integers as members,
    and onnx.reference hands the sets out in another order than the text says."""
    given = {a.name: helper.get_attribute_value(a) for a in model.graph.node[0].attribute}
    a = {k: numpy_helper.to_array(v) if hasattr(v, "dims") else v for k, v in given.items()}
    members = np.split(a["membership_values"], np.flatnonzero(np.isnan(a["membership_values"])))
    set_of = np.cumsum(a["nodes_modes"] == 6) - 1
    tests = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin]
    x = inputs["x0"]
    y = np.zeros((len(x), a["n_targets"]), x.dtype)
    for row, root in itertools.product(range(len(x)), a["tree_roots"]):
        at, is_leaf = root, False
        while not is_leaf:
            mode, value = a["nodes_modes"][at], x[row, a["nodes_featureids"][at]]
            passes = tests[mode](value, members[set_of[at]] if mode == 6 else a["nodes_splits"][at])
            missing = np.isnan(value) and a["nodes_missing_value_tracks_true"][at]
            side = "true" if passes or missing else "false"
            at, is_leaf = a[f"nodes_{side}nodeids"][at], a[f"nodes_{side}leafs"][at]
        y[row, a["leaf_targetids"][at]] += a["leaf_weights"][at]
    return {"y0": y}
