"""What ONNX Runtime's optimisers fuse, but for attention."""

import numpy as np
import onnx.parser

from support import random_array, run_onnxruntime

from .cases import Constant, case


def noise(*shape, seed=1):
    return random_array(*shape, seed=seed)


def fused(name, *arguments, **settings):
    return case(f"com.microsoft.{name}", *arguments, **settings)


def spelled(body):
    """The reference for an operator that ONNX Runtime has only on a GPU: its plain spelling."""

    def reference(model, inputs):
        plain = onnx.ModelProto()
        plain.CopyFrom(model)
        del plain.graph.node[:]
        plain.graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {body} }}").node)
        return run_onnxruntime(plain, inputs)

    return reference


def activations():
    x, bias = noise(3, 37, 70), noise(70)
    yield fused("Gelu", x)
    yield fused("BiasGelu", x, bias)
    yield fused("FastGelu", x)
    yield fused("FastGelu", x, bias)
    yield fused("QuickGelu", x)
    yield fused("QuickGelu", x, alpha=1.0)
    yield fused("BiasAdd", x, bias, -x / 2, reference=spelled("t = Add(x0, x1) y0 = Add(t, x2)"))
    split = "t = Add(x0, x1) a, b = Split<axis=2, num_outputs=2>(t) g = Gelu(b) y0 = Mul(a, g)"
    yield fused("BiasSplitGelu", x, bias, reference=spelled(split))


def convolutions():
    x, weight, bias = noise(2, 5, 13, 11), Constant(noise(19, 5, 3, 3) / 4), Constant(noise(19))
    yield fused("FusedConv", x, weight, bias, noise(2, 19, 13, 11), activation="Relu", pads=[1] * 4)
    yield fused("FusedConv", x, weight, activation="Clip", activation_params=[-0.5, 1.0])
    settings = {"activation_params": [0.3, 0.4], "strides": [2, 1], "auto_pad": "SAME_UPPER"}
    yield fused("FusedConv", x, weight, bias, activation="HardSigmoid", **settings)
    plain = """x = Transpose<perm=[0, 3, 1, 2]>(x0) w = Transpose<perm=[0, 3, 1, 2]>(x1)
               y = Conv<strides=[1, 2]>(x, w, x2) y0 = Transpose<perm=[0, 2, 3, 1]>(y)"""
    operands = noise(2, 13, 11, 5), Constant(noise(19, 3, 2, 5)), bias
    yield fused("NhwcConv", *operands, strides=[1, 2], reference=spelled(plain))


def products():
    a, b, bias = noise(7, 13), noise(35, 13) / 3, noise(35)
    for activation, given in {
        "Tanh": {},
        "Sigmoid": {},
        "Softplus": {},
        "Softsign": {},
        "LeakyRelu": {"alpha": 0.2},
        "ThresholdedRelu": {"alpha": 0.3},
        "Elu": {"alpha": 0.5},
        "Selu": {"alpha": 1.5, "gamma": 1.1},
    }.items():
        settings = {f"activation_{key}": value for key, value in given.items()}
        yield fused("FusedGemm", a, b, bias, transB=1, beta=0.5, activation=activation, **settings)
    yield fused("FusedMatMul", noise(3, 13, 37), noise(35, 13), alpha=0.3, transA=1, transB=1)
    both = {"transBatchA": 1, "transBatchB": 1}
    yield fused("FusedMatMul", noise(7, 2, 3, 13), noise(35, 2, 3, 13), transB=1, **both)
    yield fused("FusedMatMul", noise(13), b, transA=1, transB=1)
    yield fused("TransposeMatMul", a, b, transB=1)
    plain = 't = MatMul(x0, x1) u = Add(t, x2) y0 = Gelu<approximate="tanh">(u)'
    yield fused("GemmFastGelu", a, b.T.copy(), bias, reference=spelled(plain))


def norms():
    x, skip = noise(3, 37, 67), noise(3, 37, 67, seed=2)
    gamma, beta, bias = (Constant(noise(67, seed=seed)) for seed in range(3))
    yield case("SimplifiedLayerNormalization", x, gamma, outputs=2, epsilon=0.1, opset=14)
    yield case("SimplifiedLayerNormalization", x.astype(np.float16), gamma, outputs=2, opset=14)
    plain = spelled("y0 = RMSNormalization<axis=1>(x0, x1)")
    yield fused("SimplifiedLayerNormalization", x, skip[0], axis=1, reference=plain)
    yield case("LayerNormalization", x, gamma, beta, opset=11)
    yield fused("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=4)
    yield fused("SkipLayerNormalization", x, skip[0], gamma, epsilon=0.1)
    yield fused("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, outputs=4)

    ids, others = (random_array(3, 9, dtype=np.int32, seed=seed) for seed in range(2))
    words, places, segments = (Constant(noise(rows, 67)) for rows in (10, 12, 2))
    mask = np.int32(np.arange(9) < [[9], [4], [1]])
    embed = "EmbedLayerNormalization"
    yield fused(embed, ids, others % 2, words, places, segments, gamma, beta, mask, outputs=3)
    yield fused(embed, ids, None, words, places, None, gamma, beta, None, others[:1], outputs=2)

    image, gamma, beta = noise(2, 7, 9, 18), noise(18), noise(18, seed=2)
    plain = spelled("y0 = GroupNormalization<num_groups=7>(x0, x1, x2)")
    settings = {"groups": 7, "activation": 0, "channels_last": 0}
    yield fused("GroupNorm", image, gamma[:7], beta[:7], reference=plain, **settings)
    plain = spelled("""a = Constant<value_ints=[1, 2]>() s = Unsqueeze(x3, a) y1 = Sum(x0, s, x4)
        t = Transpose<perm=[0, 3, 1, 2]>(y1) n = GroupNormalization<num_groups=3>(t, x1, x2)
        g = Sigmoid(n) m = Mul(n, g) y0 = Transpose<perm=[0, 2, 3, 1]>(m)""")
    operands = image, gamma, beta, noise(2, 18), -beta
    yield fused("SkipGroupNorm", *operands, groups=3, activation=1, outputs=2, reference=plain)


def rotations():
    x, places = noise(2, 3, 37, 20), random_array(2, 37, dtype=np.int64)
    flat, (cos, sin) = noise(2, 37, 60), noise(2, 50, 10)
    partly = {"rotary_embedding_dim": 12, "num_heads": 3}
    yield case("RotaryEmbedding", x, cos, sin, places)
    yield case("RotaryEmbedding", flat, *noise(2, 2, 37, 6), interleaved=1, **partly)
    yield fused("RotaryEmbedding", x, places, cos, sin, interleaved=1)
    yield fused("RotaryEmbedding", flat, np.int64([5]), cos, sin)
    yield fused("RotaryEmbedding", flat, places, *noise(2, 50, 6), **partly)


def cases():
    for group in (activations, convolutions, products, norms, rotations):
        yield from group()
