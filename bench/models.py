"""The benchmark's models: fetches or exports each into a cache folder, with real inputs.

    python -m bench.models [NAME|GROUP ...]

A model is NAME.onnx and its inputs are NAME.npz, in $TENON_MODELS or else .models/. To add one,
add a row to MODELS. PyTorch and the other large packages are imported only by the functions that
need them, so reading a filled cache is quick.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import TOLERANCE
from .inputs import (
    Arrays,
    clips,
    phonemes,
    pictures,
    pixel_values,
    sounds,
    spectrogram,
    text_inputs,
)
from .recurrent import export_lstm, frames
from .tabular import table, write_forest

Write = Callable[[Path, Arrays], None]

RESNET18 = "timm/resnet18.a1_in1k"
RESNET50 = "timm/resnet50.a1_in1k"
MINILM = "Xenova/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
VIT = "google/vit-base-patch16-224"
WHISPER = "openai/whisper-tiny"
DETR = "facebook/detr-resnet-50"
T5 = "google-t5/t5-small"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def export(maker: str, name: str, *, dynamo: bool = False) -> Write:
    """Exports what the function `maker` of networks.py gives, at the shapes of the inputs.

    It goes through TorchScript, or through dynamo, which writes the weights as external data.
    """

    def write(path: Path, inputs: Arrays) -> None:
        import torch

        from . import networks

        torch.onnx.export(
            getattr(networks, maker)(name).eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=["output"],
            dynamo=dynamo,
            verbose=False,
        )

    return write


def export_open(maker: str, name: str) -> Write:
    """Exports what the function `maker` of open_networks.py gives, with its sizes left open."""

    def write(path: Path, inputs: Arrays) -> None:
        from . import open_networks

        getattr(open_networks, maker)(name).export(path, inputs)

    return write


def translation(stage: str) -> Arrays:
    """What the function `stage` of open_networks.py feeds to that part of T5."""
    from . import open_networks

    return dict(getattr(open_networks, stage)(T5))


def download(repository: str, file: str) -> Write:
    def write(path: Path, _inputs: Arrays) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return write


@dataclass(frozen=True)
class Model:
    source: Write | str  # how to write its file, or the model whose file it shares
    inputs: Callable[[], Arrays] = pictures
    specialists: tuple[str, ...] = ("mnn", "ncnn")  # those of the specialist peers that suit it
    symbolic: bool = False  # its file leaves dimensions open, and so does Tenon's artifact
    # Only ONNX Runtime is its peer. Both get the file as it is, and allocate the outputs in each
    # call, so these may have any type, and sizes that depend on the data.
    as_published: bool = False
    tolerance: float = TOLERANCE


def published(
    source: Write | str, inputs: Callable[[], Arrays], tolerance: float = TOLERANCE
) -> Model:
    return Model(source, inputs, specialists=(), as_published=True, tolerance=tolerance)


def transformer(maker: str, repository: str, inputs: Callable[[str], Arrays], **how: bool) -> Model:
    return Model(export(maker, repository, **how), partial(inputs, repository), specialists=())


def minilm(source: Write | str = "minilm", **size: int) -> Model:
    return Model(
        source, partial(text_inputs, MINILM, **size), ("onnxruntime-fused",), symbolic=True
    )


GROUPS = {
    "convolutional": {
        "resnet18": Model(export("from_timm", RESNET18)),
        "resnet50": Model(export("from_timm", RESNET50)),
        "mobilenetv2": Model(export("seeded", "mobilenet_v2")),
        "efficientnet-b0": Model(export("seeded", "efficientnet_b0")),
    },
    "transformers": {
        "minilm": minilm(download(MINILM, "onnx/model.onnx")),
        "bert": transformer("text_encoder", BERT, text_inputs),
        "vit": transformer("image_classifier", VIT, pixel_values),
        "whisper-encoder": transformer("speech_encoder", WHISPER, spectrogram),
    },
    "sizes": {
        "resnet50-batch8": Model(export("from_timm", RESNET50), partial(pictures, batch=8)),
        "resnet50-299": Model(export("from_timm", RESNET50), partial(pictures, size=299)),
        "minilm-7": minilm(length=7),
        "minilm-77": minilm(length=77),
        "minilm-384": minilm(length=384),
        "minilm-batch8": minilm(batch=8),
    },
    "wider": {
        "densenet121": Model(export("seeded", "densenet121")),
        "shufflenetv2": Model(export("seeded", "shufflenet_v2_x1_0")),
        "convnext-tiny": Model(export("seeded", "convnext_tiny")),
        "mobilenetv3": Model(export("seeded", "mobilenet_v3_large")),
        "regnet-y": Model(export("seeded", "regnet_y_400mf")),
        "unet": Model(export("seeded", "unet"), partial(pictures, size=128)),
        "dilated": Model(export("seeded", "dilated")),
        "conv1d": Model(export("seeded", "conv1d"), sounds),
        "conv3d": Model(export("seeded", "conv3d"), clips),
    },
    "dynamo": {
        "resnet18-dynamo": Model(export("from_timm", RESNET18, dynamo=True)),
        "resnet50-dynamo": Model(export("from_timm", RESNET50, dynamo=True)),
        "bert-dynamo": transformer("text_encoder", BERT, text_inputs, dynamo=True),
    },
    "onnx": {
        "detr": published(
            export_open("detector", DETR), lambda: {"pixel_values": pictures(size=512)["input"]}
        ),
        "lstm": published(export_lstm, partial(frames, batch=1)),
        "lstm-batch8": published("lstm", partial(frames, batch=8)),
        "t5-encoder": published(export_open("encoder", T5), partial(translation, "source")),
        "t5-decoder": published(export_open("decoder", T5), partial(translation, "whole_target")),
        "t5-step": published(export_open("decoder_step", T5), partial(translation, "next_token")),
        # It magnifies rounding: ONNX Runtime differs from itself by 1e-4 between its levels.
        "piper": published(download(*PIPER), partial(phonemes, *PIPER), tolerance=1e-3),
        "forest": published(write_forest, partial(table, 1000)),
        "forest-row": published("forest", partial(table, 1)),
    },
}
MODELS = {name: model for group in GROUPS.values() for name, model in group.items()}
MAIN_GROUPS = ["convolutional", "transformers", "sizes"]
CHOICES = ", ".join([*GROUPS, *MODELS])


def model_names(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """The models that a command line names, singly or by their groups."""
    names = list(dict.fromkeys(name for word in words for name in GROUPS.get(word, [word])))
    if unknown := [name for name in names if name not in MODELS]:
        parser.error(f"no model is called {unknown[0]}; choose from {CHOICES}")
    return names


def cache_folder() -> Path:
    return Path(os.environ.get("TENON_MODELS") or Path(__file__).parents[1] / ".models").resolve()


def fetch(name: str) -> tuple[Path, Path]:
    """The paths of a model and of its inputs, which are made if the cache lacks them."""
    cache, source = cache_folder(), MODELS[name].source
    model = fetch(source)[0] if isinstance(source, str) else cache / f"{name}.onnx"
    inputs = cache / f"{name}.npz"
    if model.exists() and inputs.exists():
        return model, inputs
    print(f"Preparing {name} in {cache}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as staging:
        arrays = MODELS[name].inputs()
        if not isinstance(source, str):
            source(Path(staging, model.name), arrays)
        np.savez(Path(staging, inputs.name), allow_pickle=False, **arrays)
        # The model moves last, so that an interrupted export is never taken for a whole one.
        for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == model.name):
            file.replace(cache / file.name)
    return model, inputs


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch and export the benchmark's models.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {CHOICES} (default: all)")
    for name in model_names(parser, parser.parse_args().names or list(GROUPS)):
        print(*fetch(name), flush=True)


if __name__ == "__main__":
    main()
