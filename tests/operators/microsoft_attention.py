"""ONNX Runtime's three kinds of attention, with 2 rows of 4 heads that are 16 deep."""

import numpy as np
import onnx

from support import node, run_onnxruntime

from .cases import Constant, model_case
from .microsoft import fused, noise, spelled

HEADS, WIDTH, LENGTH, PAST = 4, 64, 19, 5


def padding(*shape):
    mask = np.int32(noise(*shape) > -0.5)
    mask[..., 0] = 1
    return mask


def projecting():
    def attention(*rest, width=3 * WIDTH, **settings):
        weights, bias = Constant(noise(23, width) / 5), Constant(noise(width))
        x = noise(2, LENGTH, 23)
        return fused("Attention", x, weights, bias, *rest, num_heads=HEADS, **settings)

    past = noise(2, 2, HEADS, PAST, 16)
    yield attention(padding(2, PAST + LENGTH), past, unidirectional=1, outputs=2)
    yield attention(
        np.int32([LENGTH, 7]), width=2 * WIDTH + 20, qkv_hidden_sizes=[WIDTH, WIDTH, 20]
    )
    yield attention(np.int32([LENGTH, 7, 3, 0]), scale=0.1, mask_filter_value=-2.0)
    yield attention(padding(2, LENGTH, LENGTH), None, noise(1, HEADS, LENGTH, LENGTH))


def multi_head():
    def attention(*arguments, **settings):
        return fused("MultiHeadAttention", *arguments, num_heads=HEADS, **settings)

    q, (k, v), bias = noise(2, LENGTH, WIDTH), noise(2, 2, 35, WIDTH), noise(3 * WIDTH)
    with_scores = attention(q, k, v, bias, padding(2, 35), noise(2, 1, LENGTH, 35), outputs=4)
    for output in with_scores.model.graph.output:  # which ONNX Runtime cannot infer
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    yield with_scores
    yield attention(q, *noise(2, 2, HEADS, 35, 16), bias, np.int32([35, 9]))
    past = noise(2, 2, HEADS, PAST, 16)
    yield attention(q, -q, q / 2, None, None, None, *past, unidirectional=1, outputs=3)
    yield attention(q[:, :1], k, v, unidirectional=1)

    def unpacked(split):
        return spelled(f"""{split} flat = Constant<value_ints=[0, 0, -1]>()
            q3 = Reshape(q, flat) k3 = Reshape(k, flat) v3 = Reshape(v, flat)
            y0 = com.microsoft.MultiHeadAttention<num_heads={HEADS}>(q3, k3, v3)""")

    plain = unpacked("q, k, v = Split<axis=3, num_outputs=3>(x0)")
    yield attention(noise(2, LENGTH, HEADS, 3, 16), reference=plain)
    plain = unpacked("q = Identity(x0) k, v = Split<axis=3, num_outputs=2>(x1)")
    yield attention(q, noise(2, 35, HEADS, 2, 16), reference=plain)


OPTIONAL = "cos sin position_ids bias sink k_scale v_scale q_norm k_norm counts"


def grouped(length, totals, room, packed=False, total=Constant, outputs=3, **given):
    """A step of `length` tokens, after which the rows have `totals`, with a past of `room`."""
    batch = len(totals)
    q, (k, v) = noise(batch, length, WIDTH), noise(2, batch, length, WIDTH // 2)
    operands = [np.concatenate([q, k, v], axis=2), None, None] if packed else [q, k, v]
    past = [None, None] if room is None else noise(2, batch, 2, room, 16, seed=3)
    rest = [given.pop(name, None) for name in OPTIONAL.split()]
    sizes = np.int32(totals) - 1, total(np.int32(max(totals)))
    settings = {"num_heads": HEADS, "kv_num_heads": 2, "outputs": outputs} | given
    return fused("GroupQueryAttention", *operands, *past, *sizes, *rest, **settings)


def with_norms_outside(model, inputs):
    """ONNX Runtime has the norms of queries and keys only on a GPU."""
    plain, inputs = onnx.ModelProto(), dict(inputs)
    plain.CopyFrom(model)
    for name, weight in zip(("x0", "x1"), plain.graph.node[0].input[14:16], strict=True):
        heads = inputs[name].reshape(*inputs[name].shape[:2], -1, 16)
        normed = heads / np.sqrt(np.mean(heads**2, axis=-1, keepdims=True) + 1e-6) * inputs[weight]
        inputs[name] = normed.reshape(inputs[name].shape)
    del plain.graph.node[0].input[14:]
    return run_onnxruntime(plain, inputs)


def only_specified(step, rows, cached):
    """Keeps the first `rows` of the result, and the first `cached` of the keys."""
    graph = step.model.graph
    for output, axis, end in zip(graph.output, (1, 2, 2), (rows, cached, cached), strict=True):
        bounds = {f"{output.name}_{i}": [value] for i, value in enumerate((0, end, axis))}
        graph.node.extend(node("Constant", [], name, value_ints=v) for name, v in bounds.items())
        graph.node.append(node("Slice", [output.name, *bounds], f"{output.name}_kept"))
        output.name += "_kept"
    return model_case(step.model, step.inputs)


def group_query():
    cos, sin = noise(2, 40, 8)
    rotary = {"cos": cos, "sin": sin, "do_rotary": 1}
    yield grouped(1, [21, 9], 20, packed=True, total=np.asarray, rotary_interleaved=1, **rotary)
    yield grouped(LENGTH, [LENGTH] * 2, 0, **rotary)
    yield grouped(LENGTH, [LENGTH] * 2, None, packed=True, softcap=2.0, local_window_size=6)
    yield only_specified(grouped(LENGTH, [LENGTH, 11], 30, **rotary), 11, 11)
    yield grouped(1, [21, 9], 37, local_window_size=12, sink=noise(HEADS), scale=0.1)
    places = np.int64([[3, 1, 4, 1, 5, 9, 2]])
    yield grouped(7, [7, 7], 0, position_ids=np.vstack([places, places + 2]), **rotary)
    yield grouped(7, [12], PAST, position_ids=places, bias=noise(1, HEADS, 7, 12), **rotary)
    yield grouped(7, [12], PAST, causal=0, smooth_softmax=1)
    yield only_specified(grouped(7, [12, 9], 30, counts=np.int32([7, 4]), **rotary), 4, 9)
    norms = {"q_norm": noise(16), "k_norm": noise(16, seed=2), "reference": with_norms_outside}
    yield grouped(1, [6, 6], PAST, **norms, **rotary)


GROUPS = projecting, multi_head, group_query


def cases():
    """Attention is slow to compile, so all but the first of each kind are left to a slow test."""
    return (next(group()) for group in GROUPS)


def further_cases():
    return (each for group in GROUPS for each in list(group())[1:])
