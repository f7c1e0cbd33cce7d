"""RNN, GRU, LSTM, LinearAttention and FlexAttention."""

import numpy as np
from onnx import helper

from support import node, random_array
from support.subgraphs import graph

from .cases import Constant, case, run_reference

STEPS, BATCH, WIDTH, HIDDEN = 6, 7, 21, 37
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
LENGTHS = np.array([6, 1, 3, 0, 5, 6, 2], np.int32)


def recurrent(operator, *, full=True, lengths=None, fed=False, **given):
    directions = 2 if given.get("direction") == "bidirectional" else 1
    rows = GATES[operator] * HIDDEN

    def weight(*shape):
        array = random_array(directions, *shape) / 5
        return array if fed else Constant(array)

    def swapped(array):
        return array.swapaxes(0, 1).copy() if given.get("layout") else array

    states = 2 if operator == "LSTM" else 1
    arguments = [
        swapped(random_array(STEPS, BATCH, WIDTH)),
        weight(rows, WIDTH),
        weight(rows, HIDDEN),
    ]
    if full:
        arguments += [weight(2 * rows), lengths]
        arguments += [
            swapped(random_array(directions, BATCH, HIDDEN, seed=i)) for i in range(states)
        ]
        arguments += [weight(3 * HIDDEN)] * (states - 1)
    return case(operator, *arguments, outputs=1 + states, hidden_size=HIDDEN, **given)


def linear_attention(rule, heads, decay, beta, outputs=2, **given):
    queries, keys, values = heads
    x = [
        random_array(2, 5, n * width, seed=i) / 3
        for i, (n, width) in enumerate(zip(heads, (11, 11, 19), strict=True))
    ]
    x.append(random_array(2, values, 11, 19) if beta else None)
    x.append(-abs(random_array(2, 5, decay)) if decay else None)
    x.append(abs(random_array(2, 5, beta)) / 2 if beta else None)
    given |= {"update_rule": rule, "q_num_heads": queries, "kv_num_heads": keys}
    return case("LinearAttention", *x, opset=29, outputs=outputs, reference=run_reference, **given)


def flex_attention():
    shapes = [(2, 6, 13, 11), (2, 3, 37, 11), (2, 3, 37, 19)]
    capped = graph(
        [node("Tanh", "s", "t"), node("Add", "t bias", "u")],
        "s",
        "u",
        {"bias": random_array(13, 37)},
    )
    squared = graph([node("Mul", "p p", "q")], "p", "q")
    for modifier in (capped, squared):
        for value in (*modifier.input, *modifier.output):
            value.type.CopyFrom(helper.make_tensor_type_proto(1, [2, 6, 13, 37]))
    x = [random_array(*shape) for shape in shapes]
    modifiers = {"score_mod": capped, "prob_mod": squared}
    return case("ai.onnx.preview.FlexAttention", *x, reference=run_reference, **modifiers)


def cases():
    both = {"direction": "bidirectional"}
    for operator in GATES:
        yield recurrent(operator, lengths=LENGTHS, clip=1.5, **both)
        yield recurrent(operator, full=False, fed=True, opset=6, reference=None)
    yield recurrent("LSTM", layout=1, reference=run_reference)
    yield recurrent("GRU", linear_before_reset=1, direction="reverse")
    yield recurrent("LSTM", input_forget=1)
    yield recurrent(
        "LSTM",
        activations=["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "ScaledTanh", "Elu"],
        activation_alpha=[0.3, 0.1, 0.8, 0.7],
        activation_beta=[0.4, 1.2],
        **both,
    )
    yield recurrent(
        "GRU",
        activations=["Sigmoid", "Affine", "Sigmoid", "Softplus"],
        activation_alpha=[0.3],
        activation_beta=[0.1],
        **both,
    )
    yield recurrent(
        "RNN", activations=["Relu", "ThresholdedRelu"], activation_alpha=[0.1, 0.1], **both
    )
    yield linear_attention("linear", (4, 2, 2), 0, 0, scale=0.5)
    yield linear_attention("gated", (3, 3, 3), 33, 0)
    yield linear_attention("delta", (2, 1, 1), 0, 1)
    yield linear_attention("gated_delta", (2, 2, 6), 6, 6, outputs=3, v_num_heads=6)
    yield flex_attention()
