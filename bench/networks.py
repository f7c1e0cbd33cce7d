"""The PyTorch networks that the benchmark exports. Only an export imports this file."""

from typing import Any

import timm
import torch
import torchvision
from torch import nn

from .inputs import Arrays, clips, pictures, sounds

CALIBRATION_BATCH = 6


def layer(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, rank: int = 2
) -> Any:
    """A padded convolution over `rank` axes, a batch norm and a ReLU."""
    convolution, norm = (getattr(nn, f"{kind}{rank}d") for kind in ("Conv", "BatchNorm"))
    padding = dilation * (size // 2)
    return nn.Sequential(
        convolution(inputs, outputs, size, stride, padding, dilation, bias=False),
        norm(outputs),
        nn.ReLU(),
    )


class Branches(nn.Module):  # type: ignore[misc]
    """Gives one input to every branch, and concatenates their channels."""

    def __init__(self, *branches: Any) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)

    def forward(self, x: Any) -> Any:
        return torch.cat([branch(x) for branch in self.branches], dim=1)


def unet() -> Any:
    """Four levels, which rise by a transposed convolution, a bilinear and a nearest resize."""
    inner = nn.Sequential(layer(96, 192), layer(192, 192))
    for inputs, width, rise in (
        (48, 96, nn.Sequential(nn.Upsample(scale_factor=2), layer(192, 96))),
        (24, 48, nn.Sequential(layer(96, 48, 1), nn.Upsample(scale_factor=2, mode="bilinear"))),
        (3, 24, nn.ConvTranspose2d(48, 24, 2, stride=2)),
    ):
        both = Branches(nn.Identity(), nn.Sequential(nn.MaxPool2d(2), inner, rise))
        before = layer(inputs, width), layer(width, width)
        inner = nn.Sequential(*before, both, layer(2 * width, width), layer(width, width))
    return nn.Sequential(inner, nn.ConvTranspose2d(24, 5, 4, stride=2, padding=1))


def dilated() -> Any:
    """A short backbone under DeepLabV3's head, whose convolutions have three dilations."""
    backbone = layer(3, 32, stride=2), layer(32, 64, stride=2), layer(64, 128, stride=2)
    head = torchvision.models.segmentation.deeplabv3.ASPP(128, [6, 12, 18], 128)
    scores = nn.Conv2d(128, 21, 1), nn.Upsample(scale_factor=8, mode="bilinear")
    return nn.Sequential(*backbone, layer(128, 128, dilation=2), head, layer(128, 128), *scores)


def conv1d() -> Any:
    """Classifies a waveform: a long strided filter, then pools and dilated convolutions."""
    stages = [layer(1, 64, 81, stride=4, rank=1)]
    for inputs, width in ((64, 64), (64, 128), (128, 256)):
        stages += [nn.MaxPool1d(4), layer(inputs, width, 5, rank=1)]
        stages += [layer(width, width, dilation=dilation, rank=1) for dilation in (1, 2, 4)]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(256, 35))


def conv3d() -> Any:
    """Classifies a clip, with 3x3x3 convolutions, one of them strided, and a pool."""
    stages = layer(3, 32, rank=3), nn.MaxPool3d((1, 2, 2)), layer(32, 64, rank=3)
    deeper = layer(64, 128, stride=2, rank=3), layer(128, 128, rank=3)
    head = nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(128, 101)
    return nn.Sequential(*stages, *deeper, *head)


OURS = {
    "unet": (unet, pictures),
    "dilated": (dilated, pictures),
    "conv1d": (conv1d, sounds),
    "conv3d": (conv3d, clips),
}


def calibrate(network: Any, samples: Arrays) -> Any:
    """Brings an untrained network's activations to the sizes that training would give them.

    With the initial batch norms and layer scales they would shrink to nothing, and any
    implementation would seem to agree with any other.
    """
    for part in network.eval().modules():
        if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            part.train().momentum = 1.0
            nn.init.uniform_(part.weight, 0.5, 1.0)
            nn.init.uniform_(part.bias, 0.0, 1.0)
        elif hasattr(part, "layer_scale"):
            nn.init.uniform_(part.layer_scale, 0.5, 1.0)
        elif isinstance(part, nn.Conv2d | nn.Linear) and part.bias is not None:
            nn.init.uniform_(part.bias, -0.1, 0.1)  # an exporter would merge equal biases
    with torch.no_grad():
        network(torch.from_numpy(samples["input"]))
    return network


def seeded(name: str) -> Any:
    """One of the networks above, or of torchvision's, with seeded and calibrated weights."""
    torch.manual_seed(0)
    make, samples = OURS.get(name, (lambda: torchvision.models.get_model(name), pictures))
    return calibrate(make(), samples(CALIBRATION_BATCH))


def from_timm(repository: str) -> Any:
    return timm.create_model(repository.removeprefix("timm/"), pretrained=True)


class FirstOutput(nn.Module):  # type: ignore[misc]
    """Calls a Transformers model with named inputs, and keeps its main result."""

    def __init__(self, model: Any, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def text_encoder(repository: str) -> Any:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(repository)
    return FirstOutput(model, "input_ids", "attention_mask", "token_type_ids")


def image_classifier(repository: str) -> Any:
    from transformers import AutoModelForImageClassification

    return FirstOutput(AutoModelForImageClassification.from_pretrained(repository), "pixel_values")


def speech_encoder(repository: str) -> Any:
    from transformers import AutoModel

    return FirstOutput(AutoModel.from_pretrained(repository).encoder, "input_features")
