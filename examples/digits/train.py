"""Trains the demo's model, and writes digits.onnx and samples.txt beside this file.

    make venv-full && .venv-full/bin/python examples/digits/train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak, from the UCI Machine Learning Repository (CC BY 4.0): 1,797 images of 8 by 8 pixels,
each pixel from 0 to 16. A fifth is held out, and samples.txt is the first few of those.
"""

from pathlib import Path

import onnx
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 64
SAMPLES = 8


def convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


def make_network() -> nn.Module:
    return nn.Sequential(
        *convolution(1, 16),
        nn.MaxPool2d(2),
        *convolution(16, 32),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 2 * 2, 10),
    )


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()


def export(network: nn.Module, example: torch.Tensor) -> None:
    """Writes a model from `images[batch, 1, 8, 8]` to `probabilities[batch, 10]`."""
    model = torch.onnx.export(
        nn.Sequential(network, nn.Softmax(dim=1)).eval(),
        (example,),
        input_names=["images"],
        output_names=["probabilities"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    ).model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    onnx.save(model, FOLDER / "digits.onnx")


def write_samples(images: torch.Tensor, labels: torch.Tensor) -> None:
    """Writes each label, then its image, as whole numbers."""
    with (FOLDER / "samples.txt").open("w") as file:
        for image, label in zip(images.int().tolist(), labels.tolist(), strict=True):
            print(label, file=file)
            for row in image[0]:
                print("".join(f"{pixel:3}" for pixel in row), file=file)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images, held_out_images, labels, held_out_labels = train_test_split(
        torch.tensor(digits.images, dtype=torch.float32)[:, None],
        torch.tensor(digits.target),
        test_size=0.2,
        random_state=0,
    )
    network = make_network()
    train(network, images, labels)
    correct = (network.eval()(held_out_images).argmax(1) == held_out_labels).sum()
    print(f"{correct} of {len(held_out_labels)} held-out digits are right")
    export(network, held_out_images[:SAMPLES])
    write_samples(held_out_images[:SAMPLES], held_out_labels[:SAMPLES])


if __name__ == "__main__":
    main()
