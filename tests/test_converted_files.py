"""Files as tf2onnx, Optimum and ONNX Runtime's optimisers write them."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from bench import models
from operators.microsoft_attention import further_cases
from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.batches import check_cases

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def count_calls(tenon, model, inputs):
    """How many kernels a run calls, once its outputs are seen to be ONNX Runtime's."""
    artifact = tenon.compile(model)
    assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))
    flags = ["--inputs", tenon.save_inputs(inputs), "--repeat", 1, "--profile", "--json"]
    return len(json.loads(tenon("run", artifact, *flags).stdout)["profile"])


def mobile_block(channels_last):
    """With `channels_last`, all but the convolutions work on NHWC, as tf2onnx may leave them."""
    nodes, constants = [], {"three": np.float32(3), "zero": np.float32(0), "six": np.float32(6)}

    def add(operator, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"c{len(nodes)}" for x in inputs]
        constants.update((n, x) for n, x in zip(names, inputs, strict=True) if n is not x)
        nodes.append(node(operator, names, f"v{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def convolve(x, *shape, **attributes):
        x = add("Transpose", x, perm=FIRST) if channels_last else x
        y = add("Conv", x, random_array(*shape) / 4, **attributes)
        y = add("Transpose", y, perm=LAST) if channels_last else y
        scale = random_array(shape[0]).reshape([-1] if channels_last else [-1, 1, 1])
        return add("Add", add("Mul", y, scale), -scale)

    x = convolve("x" if channels_last else add("Transpose", "x", perm=FIRST), 16, 3, 1, 1)
    gate = add("Div", add("Clip", add("Add", x, "three"), "zero", "six"), "six")
    pads = [0, 1, 0, 0, 0, 1, 2, 0] if channels_last else [0, 0, 1, 0, 0, 0, 1, 2]
    padded = add("Pad", add("Mul", x, gate), np.int64(pads))
    y = convolve(padded, 16, 1, 3, 3, group=16, pads=[1, 0, 0, 1], strides=[2, 2])
    y = add("Add", convolve(add("Relu", y), 16, 16, 1, 1), y)
    y = y if channels_last else add("Transpose", y, perm=LAST)
    return make_model(nodes, {"x": ("float32", [2, 20, 24, 3])}, [y], constants, opset=15)


def test_the_transposes_of_tf2onnx_cost_nothing(tenon):
    inputs = {"x": random_array(2, 20, 24, 3)}
    converted, native = (count_calls(tenon, mobile_block(last), inputs) for last in (True, False))
    assert converted <= native


def merged_decoder():
    """One If between a first pass and a step. The step gives empty constants for the encoder's
    cache, whose length is named like the encoder's, and the weights lie outside of both."""

    def branch(name, nodes):
        shapes = {"logits": ["batch", 1, 8], "own": ["batch", "past + 1", 8], "cross": [None] * 3}
        outputs = [
            helper.make_tensor_value_info(f"{name}_{key}", TensorProto.FLOAT, shape)
            for key, shape in shapes.items()
        ]
        return helper.make_graph(nodes, name, [], outputs)

    def attention(name, cross):
        return [
            node("Unsqueeze", "mask last", "column"),
            node("Mul", [cross, "column"], "masked"),
            node("Concat", [f"{name}_own", "masked"], "keys", axis=1),
            node("Transpose", "keys", "turned", perm=[0, 2, 1]),
            node("MatMul", "tokens turned", "scores"),
            node("Softmax", "scores", "shares"),
            node("MatMul", "shares keys", f"{name}_logits"),
        ]

    embed = node("Gather", "table input_ids", "tokens")
    empty = helper.make_tensor("empty", TensorProto.FLOAT, [0, 1, 8], [])
    first = [node("MatMul", "tokens w", "first_own"), node("MatMul", "encoded w", "first_cross")]
    step = [
        node("MatMul", "tokens w", "new"),
        node("Concat", "past_own new", "step_own", axis=1),
        node("Constant", [], "step_cross", value=empty),
    ]
    branches = {
        "then_branch": branch("step", [embed, *step, *attention("step", "past_cross")]),
        "else_branch": branch("first", [embed, *first, *attention("first", "first_cross")]),
    }
    inputs = {
        "input_ids": ("int64", ["batch", "length"]),
        "encoded": ("float32", ["batch", "source", 8]),
        "mask": ("float32", ["batch", "source"]),
        "past_own": ("float32", ["batch", "past", 8]),
        "past_cross": ("float32", ["batch", "source", 8]),
        "use_cache_branch": ("bool", [1]),
    }
    outputs = {name: ("float32", [None, None, 8]) for name in ("logits", "own", "cross")}
    nodes = [node("If", "use_cache_branch", list(outputs), name="optimum::if", **branches)]
    constants = {"table": random_array(10, 8), "w": random_array(8, 8) / 3, "last": np.int64([2])}
    return make_model(nodes, inputs, outputs, constants)


def test_a_merged_decoder_starts_from_an_empty_cache(tenon):
    model = merged_decoder()
    artifact = tenon.compile(model)
    inputs = {"encoded": random_array(2, 7, 8), "mask": random_array(2, 7)}
    inputs |= dict.fromkeys(["past_own", "past_cross"], np.zeros((2, 0, 8), np.float32))
    for step, length in enumerate([3, 1, 1]):
        inputs["input_ids"] = random_array(2, length, dtype=np.int64, seed=step)
        inputs["use_cache_branch"] = np.array([step > 0])
        outputs = tenon.run(artifact, inputs)
        assert_outputs_close(outputs, run_onnxruntime(model, inputs))
        inputs["past_own"] = outputs["own"]
        inputs["past_cross"] = inputs["past_cross"] if step else outputs["cross"]

    inputs["encoded"] = random_array(2, 1, 8)  # which a step does not read
    assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))
    file = tenon.save_inputs(inputs | {"past_cross": random_array(2, 5, 8)})
    assert "source is 7, but 5 in input 'past_cross'" in tenon.error(
        "run", artifact, "--inputs", file
    )


@pytest.mark.slow
def test_an_optimised_minilm_has_no_more_kernels_than_the_plain_one(tenon, tmp_path):
    from onnxruntime.transformers.optimizer import optimize_model

    plain, inputs = models.fetch("minilm-batch8")
    inputs = {name: array[-3:, :77] for name, array in np.load(inputs).items()}
    offline, extended = tmp_path / "offline.onnx", tmp_path / "extended.onnx"
    optimize_model(str(plain), "bert", opt_level=0).save_model_to_file(str(offline))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(extended)
    onnxruntime.InferenceSession(plain, options)
    most = count_calls(tenon, plain, inputs)
    for file, fused in ((offline, "Attention"), (extended, "FusedMatMul")):
        assert fused in {step.op_type for step in onnx.load(file).graph.node}
        assert count_calls(tenon, file, inputs) <= most


@pytest.mark.slow
def test_attention_with_every_kind_of_mask_and_cache(tenon):
    check_cases(tenon, [case.solved() for case in further_cases()], rtol=1e-3, atol=1e-4)


def test_no_limit_on_the_boxes_of_a_symbolic_detector(tenon):
    """PyTorch writes the greatest integer for that, which is no size."""
    inputs = {"boxes": ("float32", [1, "n", 4]), "scores": ("float32", [1, 1, "n"])}
    nodes = [node("NonMaxSuppression", "boxes scores most overlap", "kept")]
    limits = {"most": np.int64([2**63 - 1]), "overlap": np.float32([0.3])}
    arrays = {"boxes": random_array(1, 9, 4), "scores": random_array(1, 1, 9)}
    tenon.check(make_model(nodes, inputs, ["kept"], limits), arrays, "-O0")


def microsoft_model(operator, arguments, domain="com.microsoft", **attributes):
    """One node. Its arguments are arrays, which become inputs, or None."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arguments)]
    inputs = {name: array for name, array in zip(names, arguments, strict=True) if name}
    model = make_model([], inputs, ["y"])
    model.graph.node.append(node(operator, names, "y", name="fused", domain=domain, **attributes))
    model.opset_import.append(helper.make_opsetid(domain, 1))
    return model, inputs


X, CACHE, ONE = random_array(1, 1, 8), random_array(1, 1, 4, 8), np.int32([1])
ONE_HEAD = {"num_heads": 1, "kv_num_heads": 1}


@pytest.mark.parametrize(
    ("operator", "arguments", "attributes", "word"),
    [
        ("Conv", [CACHE, CACHE], {"domain": "com.microsoft.nchwc"}, "ORT_ENABLE_EXTENDED"),
        ("FusedConv", [CACHE, CACHE], {"activation": "Cosine"}, "Cosine"),
        ("Attention", [X, random_array(8, 24)], {"num_heads": 1, "do_rotary": 1}, "do_rotary"),
        ("MultiHeadAttention", [X, X, X, *[None] * 5, ONE], {"num_heads": 1}, "past_sequence"),
        (
            "GroupQueryAttention",
            [X, X, X, CACHE, CACHE, ONE, ONE],
            ONE_HEAD | {"sliding_window_cache": 1},
            "sliding_window_cache",
        ),
        (
            "GroupQueryAttention",
            [X, X, X, CACHE, CACHE, ONE, ONE],
            ONE_HEAD | {"local_window_size": 0},
            "local_window_size",
        ),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(tenon, operator, arguments, attributes, word):
    model, _ = microsoft_model(operator, arguments, **attributes)
    message = tenon.error("compile", tenon.save(model), "-o", "model.so")
    assert word in message and "'fused'" in message and "does not support" in message


def test_lengths_that_do_not_fit_the_cache_name_the_node(tenon):
    model, inputs = microsoft_model(
        "GroupQueryAttention", [X, X, X, CACHE, CACHE, ONE, ONE], **ONE_HEAD
    )
    artifact = tenon.compile(model)
    for last, total, word in [(-1, 5, "holds -1"), (7, 5, "holds 7"), (8, 9, "8"), (0, -3, "-3")]:
        file = tenon.save_inputs(inputs | {"x5": np.int32([last]), "x6": np.int32([total])})
        message = tenon.error("run", artifact, "--inputs", file)
        assert word in message and "'fused'" in message
