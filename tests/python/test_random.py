"""The random operators: their distributions, and when draws repeat."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from support import make_model, node, run_program

COUNT = 200_003
SIGMAS = 4.5  # how far a statistic may lie from its mean; the seeds are fixed
LOGITS = np.float32([[0, 1, -np.inf, 2.5, -1], [-np.inf, 100, 100, 100, -np.inf]])
CHANCES = np.float32([0, 0.01, 0.5, 0.9, 1])

REPEATS = """
def noise(n):
    return RandomUniform(shape=[n])

def main(steps: int64[()]):
    total: float32[8] = 0
    last: float32[8] = 0
    for i in range(steps):
        last = noise(8)
        total = total + last
    return noise(8), noise(8), total, last, RandomNormal(shape=[8], seed=1.5)
"""


@pytest.fixture(scope="module")
def distributions():
    nodes = [
        node("RandomUniform", "", "uniform", shape=[COUNT], low=-1.0, high=3.0),
        node("RandomUniformLike", "x", "uniform64", dtype=TensorProto.DOUBLE),
        node("RandomNormalLike", "x", "normal", mean=2.0, scale=0.5),
        node("RandomNormal", "", "normal64", shape=[COUNT], dtype=TensorProto.DOUBLE),
        node("Bernoulli", "chances", "coins", dtype=TensorProto.BOOL),
        node("Multinomial", "logits", "classes", sample_size=COUNT),
    ]
    inputs = {
        "x": np.zeros((COUNT, 1), np.float32),
        "chances": np.tile(CHANCES, (COUNT, 1)),
        "logits": LOGITS,
    }
    names = [each.output[0] for each in nodes]
    model = make_model(nodes, inputs | {"x": ("float32", ["n", 1])}, names)

    def draw(compiled):
        compiled.seed(7)
        return dict(zip(names, compiled.run(None, inputs), strict=True))

    return model, draw


@pytest.fixture(scope="module")
def compiled(distributions):
    return tenon.compile(distributions[0], threads=2)


@pytest.fixture(scope="module")
def drawn(distributions, compiled):
    return distributions[1](compiled)


def fractions(drawn):
    """Each continuous draw through its distribution function, which must make it uniform."""
    normal = np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2)
    return [
        (drawn["uniform"].astype(np.float64) + 1) / 4,
        drawn["uniform64"].ravel(),
        normal((drawn["normal"].ravel() - 2) / 0.5),
        normal(drawn["normal64"]),
    ]


def assert_frequencies(counts, chances):
    total = counts.sum() if chances.sum() == pytest.approx(1) else COUNT
    assert np.all(
        abs(counts - total * chances) <= SIGMAS * np.sqrt(total * chances * (1 - chances))
    )


def test_continuous_distributions(drawn):
    for u in fractions(drawn):
        assert u.min() >= 0 and u.max() < 1
        distance = np.abs(np.sort(u) - (np.arange(COUNT) + 0.5) / COUNT).max()
        assert distance < 1.95 / math.sqrt(COUNT)  # Kolmogorov's bound at the level 0.001
    assert np.abs(drawn["normal"] - 2).max() > 4 * 0.5
    assert np.any(drawn["uniform64"] * 2**40 % 1)


def test_elements_and_nodes_are_independent(drawn):
    series = fractions(drawn)
    pairs = [(u[:-lag], u[lag:]) for u in series for lag in (1, 2, 8, 256, 65536)]
    pairs += [(u, v) for i, u in enumerate(series) for v in series[:i]]
    for u, v in pairs:
        counts = np.histogram2d(u, v, 16, [[0, 1], [0, 1]])[0]
        chi_square = ((counts - len(u) / 256) ** 2).sum() / (len(u) / 256)
        assert abs(chi_square - 255) < SIGMAS * math.sqrt(2 * 255)


def test_discrete_distributions(drawn):
    assert (drawn["coins"].dtype, drawn["classes"].dtype) == (np.bool_, np.int32)
    assert_frequencies(drawn["coins"].sum(0), CHANCES.astype(np.float64))
    for logits, classes in zip(LOGITS.astype(np.float64), drawn["classes"], strict=True):
        assert_frequencies(np.bincount(classes, minlength=5), np.exp(logits) / np.exp(logits).sum())


def test_threads_do_not_change_the_numbers(distributions, compiled, drawn, tmp_path):
    compiled.save(tmp_path / "model.so")
    for name, array in distributions[1](tenon.load(tmp_path / "model.so", threads=1)).items():
        np.testing.assert_array_equal(array, drawn[name])


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"opt_level": 0}, {"target": "c"}])
def test_nor_does_the_code(distributions, drawn, options):
    for name, array in distributions[1](tenon.compile(distributions[0], **options)).items():
        np.testing.assert_allclose(array, drawn[name], atol=1e-5)


@pytest.fixture(scope="module")
def repeats(compile_entries):
    return compile_entries(main=REPEATS)


def test_every_node_iteration_and_call_draws_anew(repeats):
    model = tenon.load(repeats)
    calls = [model(np.int64(2)) for _ in range(2)]
    draws = [x for a, b, total, last, own in calls for x in (a, b, total - last, last, own)]
    assert all(np.abs(x - y).max() > 0.01 for i, x in enumerate(draws) for y in draws[:i])


def test_seeds(repeats):
    def series(seed=None):
        model = tenon.load(repeats)
        if seed is not None:
            model.seed(seed)
        return np.array([model(np.int64(2)) for _ in range(2)])

    first, second = series(), series()
    assert not np.array_equal(first[:, :-1], second[:, :-1])
    np.testing.assert_array_equal(first[:, -1], second[:, -1])
    np.testing.assert_array_equal(series(2**64 - 1), series(2**64 - 1))
    assert not np.array_equal(series(1)[:, 0], series(2)[:, 0])
    np.testing.assert_array_equal(series(1)[:, -1], first[:, -1])
    for seed in -1, 2**64, 1.5:
        with pytest.raises(tenon.Error, match="the seed must be an integer"):
            series(seed)


def test_a_seed_means_the_same_everywhere(command, repeats):
    model = tenon.load(repeats)
    model.seed(12)
    expected = model(np.int64(2))[0]
    inputs = {"steps": np.int64(2)}
    np.testing.assert_array_equal(command.run(repeats, inputs, "--seed", 12)["output0"], expected)
    timed = command.run(repeats, inputs, "--seed", 12, "--print-time", "--repeat", 2)
    np.testing.assert_array_equal(timed["output0"], expected)
    assert "--seed takes a whole number" in command("run", repeats, "--seed=-1", status=2).stderr

    source = command.folder / "seeded.c"
    source.write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        "int main(void) {\n"
        "  float y[5][8];\n"
        "  model_instance *instance = model_open(1);\n"
        "  model_seed(instance, 12);\n"
        "  if (model_main_run(instance, &(int64_t){2}, y[0], y[1], y[2], y[3], y[4])) return 1;\n"
        '  printf("%a", y[0][7]);\n'
        "  model_close(instance);\n"
        "}\n"
    )
    assert float.fromhex(run_program(command.link(source, repeats)).stdout) == expected[7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("RandomUniformLike(x)", "the result must be floats"),
        ("RandomNormal(shape=[2, -1])", "negative size"),
        ("RandomNormal(shape=[65536, 65537])", "it may have 4294967296"),
        ("Multinomial(float32(x), dtype=1)", "it must be int32 or int64"),
    ],
)
def test_refusals(command, call, message):
    (command.folder / "bad.tns").write_text(f"def main(x: int32[2, 3]):\n    return {call}\n")
    assert message in command.error("opt", "bad.tns")
