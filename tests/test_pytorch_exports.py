"""Small networks through both of PyTorch's exporters, with sizes left open."""

import numpy as np
import pytest

from support import assert_outputs_close, random_array, run_onnxruntime

pytestmark = pytest.mark.slow

IMAGES = [(1, 3, 40, 56), (1, 3, 75, 34)]
SEQUENCES = [(2, 9, 16), (3, 21, 16)]


def detect(parts, image):
    """Anchors on a grid, a threshold, a top-k and a suppression."""
    import torch
    import torchvision

    found = parts["head"](parts["backbone"](image))[0]
    rows, columns = torch.meshgrid(*map(torch.arange, found.shape[1:]), indexing="ij")
    centres = 4 * torch.stack([columns, rows], dim=-1).flatten(0, 1) + found[:2].flatten(1).T
    sizes = 6 * found[2:4].flatten(1).T.exp()
    scores, labels = found[4:].flatten(1).softmax(0).max(0)
    boxes = torch.cat([centres - sizes, centres + sizes], dim=1).clamp(min=0)
    scores, best = scores.topk(60)
    likely = scores > scores.mean()
    boxes, scores, labels = boxes[best][likely], scores[likely], labels[best][likely]
    kept = torchvision.ops.nms(boxes, scores, 0.4)
    return boxes[kept], scores[kept], labels[kept]


def write_in_place(parts, x):
    import torch

    y = parts["dense"](x)
    y[:, 0] = 1
    y[:, 1:, 2:6] += x[:, :-1, :4]
    y[..., ::2] *= 2
    y[y < -0.5] = 0
    y[torch.arange(x.shape[0]), x[:, :, 0].argmax(1)] = x[:, -1]
    return y, torch.roll(y, 2, 1).flip(2).cumsum(1).tril()


def interpolate(parts, image):
    from torch.nn import functional

    small = parts["backbone"](image)
    return (
        functional.interpolate(small, image.shape[2:], mode="bilinear"),
        functional.interpolate(small, scale_factor=2),
        functional.interpolate(small, scale_factor=1.5, mode="bicubic", align_corners=True),
        functional.pad(small, (1, 2, 2, 1), mode="reflect"),
        functional.pixel_shuffle(small, 2),
    )


def attend(parts, x):
    import torch

    causal = torch.full((x.shape[1], x.shape[1]), -torch.inf).triu(1)
    heads = x.unflatten(2, (2, 8)).transpose(1, 2)
    mixed = torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, causal)
    first, second = parts["norm"](mixed.transpose(1, 2).flatten(2)).chunk(2, dim=-1)
    return (torch.einsum("bik,bjk->bij", first, second.repeat_interleave(2, dim=1)),)


def network(function):
    import torch
    import torchvision  # noqa: F401 (its first import would disturb a trace)
    from torch import nn

    class Network(nn.ModuleDict):
        def forward(self, x):
            return function(self, x)

    torch.manual_seed(0)
    strided = (
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.SiLU(),
        nn.MaxPool2d(2, ceil_mode=True),
    )
    parts = {"backbone": nn.Sequential(*strided), "head": nn.Conv2d(8, 7, 3, padding=1)}
    return Network(parts | {"dense": nn.Linear(16, 16), "norm": nn.LayerNorm(16)}).eval()


def check_export(tenon, module, shapes, dynamo):
    import torch

    path, first = tenon.folder / "exported.onnx", torch.from_numpy(random_array(*shapes[0]))
    axes = np.flatnonzero(np.not_equal(*shapes)).tolist()
    if dynamo:
        sizes = {"dynamic_shapes": [dict.fromkeys(axes, torch.export.Dim.DYNAMIC)]}
    else:
        sizes = {"dynamic_axes": {"x": {axis: f"size{axis}" for axis in axes}}}
    torch.onnx.export(module, (first,), path, input_names=["x"], dynamo=dynamo, **sizes)
    artifact = tenon.compile(path)
    for shape in shapes:
        inputs = {"x": random_array(*shape)}
        assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(path, inputs))


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [(detect, IMAGES), (write_in_place, SEQUENCES), (interpolate, IMAGES), (attend, SEQUENCES)],
)
def test_an_export_runs_at_any_size(tenon, function, shapes, dynamo):
    check_export(tenon, network(function), shapes, dynamo)


def test_scripted_loops(tenon):
    import torch

    @torch.jit.script_if_tracing
    def recur(x, weight):
        state, states = x[:, 0], []
        for step in range(x.size(1)):
            state = (state @ weight + x[:, step]).tanh()
            if bool(state.sum() > 0):
                state = state * 0.5
            states.append(state)
        while bool(state.abs().max() > 0.01):
            state = state / 2
        return torch.stack(states, 1), state

    module = network(lambda parts, x: recur(x, parts["dense"].weight))
    check_export(tenon, module, SEQUENCES, dynamo=False)


def test_a_branch_on_data_through_dynamo(tenon):
    import torch

    def branch(parts, x):
        return (torch.cond(x.sum() > 0, parts["dense"], parts["norm"], (x,)),)

    check_export(tenon, network(branch), SEQUENCES, dynamo=True)
