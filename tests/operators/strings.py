"""Operators on strings."""

import numpy as np
from onnx import TensorProto

from support import make_model, node, random_array

from .cases import Constant, case, model_case, run_reference

WORDS = ["the", "", "Straße", "ÉTÉ", "été", "日本語", 'a "b"\\', "??/ */", "🙂", "The", "x" * 1500]


def words(*shape, pool=WORDS):
    return np.random.default_rng(shape).choice(np.array(pool, object), shape)


def ngrams():
    for mode, skips, shortest in ("TF", 0, 1), ("IDF", 2, 1), ("TFIDF", 1, 2):
        pool = [0, 3, 4, 0, 3, 3, 0, 1, 1, 2, 0, 0, 3, 1, 4, 0, 3]
        given = {"mode": mode, "max_skip_count": skips, "min_gram_length": shortest}
        given |= {"max_gram_length": 3, "ngram_counts": [0, 3, 11]}
        given |= {"ngram_indexes": [8, 1, 2, 3, 7, 5, 6, 4, 0], "weights": random_array(9).tolist()}
        ids = random_array(67, 53, dtype=np.int32) // 2
        if mode == "TF":
            yield case("TfIdfVectorizer", ids[0], pool_int64s=pool, **given)
        else:
            text = np.array(WORDS, object)
            yield case("TfIdfVectorizer", text[ids], pool_strings=text[pool].tolist(), **given)


def cases():
    x, row = words(37, 131), words(131)
    yield case("StringConcat", x[:, :1].copy(), row)
    yield case("StringConcat", row, Constant("·", object))
    phrases = words(7, 19, pool=["a,b,,c", " a  b ", "", ",", "é, ü,", "one", "  ", "a, b, c"])
    for given in {}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": ", ", "maxsplit": 1}:
        yield case("StringSplit", phrases, outputs=2, **given)
    normalizer = {"locale": "C.UTF-8", "stopwords": ["the", "été"]}
    plain = words(1, 131, pool=[word for word in WORDS if word != "Straße"])
    yield case("StringNormalizer", plain, case_change_action="UPPER", **normalizer)
    yield case(
        "StringNormalizer", row, case_change_action="LOWER", is_case_sensitive=1, **normalizer
    )
    yield from ngrams()

    yield case("Equal", x, row)
    yield case("Where", random_array(37, 131) > 0, x, Constant(row))
    yield case("Transpose", x)
    yield case("Concat", x, Constant(x[:3]), axis=0)
    yield case("Gather", Constant(WORDS, object), random_array(37, 19, dtype=np.int64))
    yield case("Unique", x, outputs=4)
    yield case("Unique", words(41, 2, pool=WORDS[:3]), outputs=4, axis=0, sorted=0)

    reals = np.float32([1, 0.1, -1e20, 1e-7, np.nan, -np.inf, np.inf, 123456789, 1 / 3, -0.0])
    for numbers in reals, np.int8([-128, 5]), np.uint64([2**64 - 1]), np.bool_([True, False]):
        yield case("Cast", numbers, to=TensorProto.STRING)
    texts = np.array(["1.5", " -3", "1e-3", "NaN", "+INF", "-inf", "16777217"], object)
    yield case("Cast", texts, to=TensorProto.FLOAT)
    beyond = {"x": np.array(["1000", "3"], object)}
    casts = [
        node("Cast", "x", "narrow", to=TensorProto.FLOAT8E4M3FN, saturate=0),
        node("Cast", "narrow", "y", to=TensorProto.FLOAT),
    ]
    yield model_case(make_model(casts, beyond, ["y"]), beyond)
    yield case("NonZero", np.array(["a", "", "0"], object), reference=run_reference)
    yield case("CastLike", np.array(["9223372036854775807", "-7", "2.9"], object), np.int64([0]))
