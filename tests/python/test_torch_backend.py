"""`torch.compile(backend="tenon")`."""

import gc
import tomllib
import weakref
from importlib.metadata import EntryPoint

import pytest

import tenon
from support import ROOT, assert_close

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    """With the backend registered as the installed package's entry point registers it."""
    torch = pytest.importorskip("torch")
    group = "torch_dynamo_backends"
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    if "tenon" not in torch.compiler.list_backends():
        backend = EntryPoint("tenon", points[group]["tenon"], group).load()
        torch._dynamo.register_backend(backend, "tenon")
    torch.compiler.reset()
    torch.manual_seed(0)
    return torch


@pytest.fixture
def compilations(monkeypatch, torch):
    seen = []

    def counting(path, **flags):
        seen.append(flags)
        return tenon.compile(path, **flags)

    monkeypatch.setattr("tenon.torch_backend.compile", counting)
    return seen


def assert_same(actual, expected):
    assert_close(actual.detach().numpy(), expected.detach().numpy())


def resnet(torch):
    import torchvision

    return torchvision.models.resnet18(), torch.randn(2, 3, 96, 96)


def transformer(torch):
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, activation="gelu")
    layers = torch.nn.TransformerEncoder(layer, 2)
    return torch.nn.Sequential(torch.nn.Embedding(50, 64), layers), torch.randint(50, (2, 19))


@pytest.mark.parametrize("make", [resnet, transformer])
def test_a_network_matches_and_runs_no_eager_operator(torch, make):
    module, x = make(torch)
    compiled = torch.compile(module.eval(), backend="tenon", fullgraph=True)
    with torch.no_grad():
        compiled(x)
        with torch.profiler.profile() as profile:
            y = compiled(x)
        assert_same(y, module(x))
    assert not [event.name for event in profile.events() if event.name.startswith("aten::")]


@pytest.mark.parametrize("norm_first", [False, True])
def test_masks_of_pytorchs_fused_layers(torch, norm_first):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, norm_first=norm_first)
    x, padding = torch.randn(2, 5, 16), torch.tensor([[0, 0, 0, 1, 1], [0, 0, 0, 0, 0]]).bool()
    future = torch.ones(5, 5).triu(1).bool()

    def function(x):
        padded = layer(x, src_key_padding_mask=padding)
        return padded, layer(x, future, padding), *layer.self_attn(x, x, x, attn_mask=future)

    layer.eval()
    with torch.no_grad():
        actual = torch.compile(function, backend="tenon", fullgraph=True)(x)
        for pair in zip(actual, function(x), strict=True):
            assert_same(*pair)


def test_one_model_serves_every_size(torch, compilations):
    def function(x, y):
        return (x.reshape(x.shape[0], -1) * x.shape[1]).softmax(-1), x + y, x.shape[0] * 2

    compiled = torch.compile(function, backend="tenon", dynamic=True, options={"opt_level": 1})
    for shape in (3, 5, 7), (4, 9, 2):
        x, y = torch.randn(shape), torch.randn(shape[::-1]).permute(2, 1, 0)
        actual, expected = compiled(x, y), function(x, y)
        assert_same(actual[0], expected[0])
        assert_same(actual[1], expected[1])
        assert actual[2] == expected[2]
    assert [flags["opt_level"] for flags in compilations] == [1]


@pytest.mark.parametrize("freeze", [True, False])
def test_changed_weights_take_effect(torch, compilations, freeze):
    first, second, x = torch.nn.Linear(5, 3), torch.nn.Linear(5, 3), torch.randn(2, 5)
    steps = (
        (first, lambda: None),
        (second, lambda: None),
        (first, lambda: None),
        (first, lambda: first.weight[2, 4].add_(1)),
        (first, lambda: first.bias.data.mul_(2)),
    )
    for module, change in steps:
        with torch.no_grad():
            change()
            compiled = torch.compile(module, backend="tenon", options={"freeze": freeze})
            assert_same(compiled(x), module(x))
    assert len(compilations) == (4 if freeze else 1)


def test_a_model_goes_with_its_weights(torch, monkeypatch):
    models = []

    def watching(path, **flags):
        model = tenon.compile(path, **flags)
        models.append(weakref.ref(model))
        return model

    monkeypatch.setattr("tenon.torch_backend.compile", watching)
    first, second, x = torch.nn.Linear(5, 3), torch.nn.Linear(5, 3), torch.randn(2, 5)
    with torch.no_grad():
        torch.compile(first, backend="tenon")(x)
        torch.compile(second, backend="tenon")(x)
    del second
    gc.collect()
    assert [model() is None for model in models] == [False, True]


def test_weights_that_inductors_freezing_keeps_in_the_graph(torch):
    module = torch.nn.Sequential(torch.nn.Linear(5, 3), torch.nn.BatchNorm1d(3)).eval()
    x = torch.randn(2, 5)
    with torch._inductor.config.patch(freezing=True), torch.no_grad():
        assert_same(torch.compile(module, backend="tenon", fullgraph=True)(x), module(x))


def test_outputs_may_repeat_or_be_bfloat16(torch):
    def function(x):
        y = x.relu()
        return y, y, y.bfloat16(), x.sum()

    x = torch.randn(4, 3)
    for actual, expected in zip(
        torch.compile(function, backend="tenon")(x), function(x), strict=True
    ):
        torch.testing.assert_close(actual, expected)


def test_training_is_refused(torch):
    module, x = torch.nn.Linear(5, 3), torch.randn(2, 5)
    y = torch.compile(module, backend="tenon")(x)
    assert_same(y, module(x))
    with pytest.raises(tenon.UnsupportedError, match="no backward pass"):
        (y + module.bias).sum().backward()
    with pytest.raises(tenon.UnsupportedError, match="writes to an argument"):
        torch.compile(torch.nn.BatchNorm1d(5), backend="tenon")(x)
    with pytest.raises(tenon.UnsupportedError, match="writes to an argument"):
        torch.compile(lambda t: t.add_(1) * 2, backend="tenon")(x)
