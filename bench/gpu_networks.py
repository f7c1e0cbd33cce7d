"""Networks with random weights, in PyTorch alone, for a machine that can download nothing.

Each comes at its real size, or `small`: narrow and short, for a GPU that the CPU plays.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

VOCABULARY, SMALL_VOCABULARY = 30522, 100


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Any:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs, momentum=None),
    )


def classifier(channels: int, classes: int) -> list[Any]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, body: list[Any], shortcut: Any) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut
        # As after training. At full weight, each random block would magnify rounding errors.
        nn.init.constant_(body[-1][1].weight, 0.25)

    def forward(self, x: Any) -> Any:
        return self.body(x) + self.shortcut(x)


def resnet(depths: list[int], bottleneck: bool, small: bool) -> Any:
    channels = width = 16 if small else 64
    layers = [convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for stage, depth in enumerate([1, 2] if small else depths):
        inner = width << stage
        outer = 4 * inner if bottleneck else inner
        for block in range(depth):
            stride = 2 if stage and not block else 1
            if bottleneck:
                body = [convolution(channels, inner, 1), nn.ReLU()]
                body += [convolution(inner, inner, 3, stride), nn.ReLU()]
            else:
                body = [convolution(channels, inner, 3, stride), nn.ReLU()]
            body.append(convolution(inner, outer, 1 if bottleneck else 3))
            keeps_shape = stride == 1 and channels == outer
            shortcut = nn.Identity() if keeps_shape else convolution(channels, outer, 1, stride)
            layers += [Residual(body, shortcut), nn.ReLU()]
            channels = outer
    return nn.Sequential(*layers, *classifier(channels, 10 if small else 1000))


def mobilenetv2(small: bool) -> Any:
    # The expansion, channels, blocks and stride of each stage.
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    stages += [(6, 160, 3, 2), (6, 320, 1, 1)]
    channels, last = 32, 64 if small else 1280
    layers = [convolution(3, channels, 3, 2), nn.ReLU6()]
    for expansion, outputs, blocks, first_stride in stages[: 2 if small else None]:
        for block in range(blocks):
            wide, stride = channels * expansion, 1 if block else first_stride
            body = [convolution(channels, wide, 1), nn.ReLU6()] if expansion > 1 else []
            body += [convolution(wide, wide, 3, stride, groups=wide), nn.ReLU6()]
            body.append(convolution(wide, outputs, 1))
            layers += [Residual(body, nn.Identity())] if block else body
            channels = outputs
    layers += [convolution(channels, last, 1), nn.ReLU6()]
    return nn.Sequential(*layers, *classifier(last, 10 if small else 1000))


class EncoderLayer(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first_norm, self.second_norm = (nn.LayerNorm(width, 1e-12) for _ in range(2))

    def forward(self, x: Any, mask: Any) -> Any:
        batch, length, _ = x.shape
        query, key, value = (
            linear(x).view(batch, length, self.heads, self.head_width).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask)
        joined = attended.transpose(1, 2).reshape(batch, length, self.heads * self.head_width)
        x = self.first_norm(x + self.mix(joined))
        return self.second_norm(x + self.feed(x))


class Encoder(nn.Module):  # type: ignore[misc]
    """BERT, without its pooler, and with every token in the first segment."""

    def __init__(self, width: int, depth: int, small: bool) -> None:
        super().__init__()
        heads = 2 if small else 12
        width = width // 12 * heads
        self.words = nn.Embedding(SMALL_VOCABULARY if small else VOCABULARY, width)
        self.positions = nn.Embedding(512, width)
        self.norm = nn.LayerNorm(width, 1e-12)
        self.layers = nn.ModuleList(
            EncoderLayer(width, heads) for _ in range(2 if small else depth)
        )

    def forward(self, ids: Any, present: Any) -> Any:
        x = self.norm(self.words(ids) + self.positions.weight[: ids.shape[1]])
        mask = (1 - present[:, None, None, :].to(x.dtype)) * -10000
        for layer in self.layers:
            x = layer(x, mask)
        return x


MAKERS: dict[str, Callable[[bool], Any]] = {
    "resnet18": lambda small: resnet([2, 2, 2, 2], False, small),
    "resnet50": lambda small: resnet([3, 4, 6, 3], True, small),
    "mobilenetv2": mobilenetv2,
    "minilm": lambda small: Encoder(384, 6, small),
    "bert": lambda small: Encoder(768, 12, small),
}


@dataclass
class Network:
    name: str
    small: bool

    def __post_init__(self) -> None:
        torch.manual_seed(0)
        self.module = MAKERS[self.name](self.small).requires_grad_(False)
        if not isinstance(self.module, Encoder):
            self.module(*self.inputs(4).values())  # gives the batch norms their statistics
        self.module.eval()

    def inputs(self, batch: int, length: int | None = None) -> dict[str, Any]:
        if not isinstance(self.module, Encoder):
            side = 32 if self.small else 224
            return {"image": torch.randn(batch, 3, side, side)}
        length = length or (24 if self.small else 128)
        ids = torch.randint(self.module.words.num_embeddings, (batch, length))
        present = torch.arange(length) < length - torch.arange(batch)[:, None] % length
        return {"input_ids": ids, "attention_mask": present.long()}

    def export(self, path: Path, inputs: dict[str, Any], symbolic: bool = False) -> Path:
        """At the shapes of `inputs`, or with an encoder's batch and length left open."""
        axes = {name: {0: "batch", 1: "seq"} for name in [*inputs, "output"]}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about this exporter, which needs no other package
            torch.onnx.export(
                self.module,
                tuple(inputs.values()),
                str(path),
                input_names=list(inputs),
                output_names=["output"],
                dynamic_axes=axes if symbolic else None,
                opset_version=17,
                dynamo=False,
            )
        return path
