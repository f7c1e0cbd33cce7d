"""The benchmark's models: fetches or exports each into a cache folder, with real inputs.

    python -m bench.models [NAME ...]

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
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

MINILM = "Xenova/all-MiniLM-L6-v2"
PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "retina"]
SENTENCES = [
    "The ferry left the harbour an hour late because of the fog.",
    "A mortise and tenon joint holds two pieces of wood together without nails.",
    "She planted tomatoes along the south wall, where the frost rarely reaches.",
    "Interest rates rose for the third time this year, and house prices fell.",
    "Our cat sleeps on the windowsill all afternoon and hunts moths at night.",
    "The orchestra tuned quietly while the last of the audience found their seats.",
    "Light from the nearest star takes a little over four years to reach us.",
    "Add the flour gradually and knead the dough until it is smooth.",
    "After the storm, volunteers cleared fallen branches from the village road.",
]


def photograph(name: str = "chelsea", size: int = 224) -> NDArray[np.float32]:
    """The central square of a scikit-image photograph, normalised as for ImageNet: [1,3,H,W]."""
    import skimage

    pixels = getattr(skimage.data, name)()
    side = min(pixels.shape[:2])
    top, left = ((extent - side) // 2 for extent in pixels.shape[:2])
    square = skimage.transform.resize(pixels[top : top + side, left : left + side], (size, size))
    normal = (square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normal.transpose(2, 0, 1)[None], dtype=np.float32)


def cat_inputs() -> Arrays:
    return {"input": photograph()}


def text_inputs(repository: str, batch: int = 1, length: int = 128) -> Arrays:
    """Tokenised prose. Row 0 fills `length`; each later row is shorter, and padded."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
    rows = []
    for row in range(batch):
        truncation = Truncation(max(3, length - row * length // batch))
        text = " ".join(SENTENCES[(row + i) % len(SENTENCES)] for i in range(length))
        rows.append(tokenizer.encode(text, truncation=truncation, padding=Padding(length=length)))
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def pretrained(name: str) -> Any:
    import timm

    return timm.create_model(name, pretrained=True)


def seeded(name: str) -> Any:
    """A torchvision network with seeded weights.

    Its batch norms are calibrated on photographs. With their initial statistics the activations
    would shrink to nothing, and any implementation would seem to agree with any other.
    """
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.get_model(name, weights=None).train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        network(torch.from_numpy(np.concatenate([photograph(each) for each in PHOTOGRAPHS])))
    return network


def export(
    make: Callable[[str], Any], name: str, path: Path, inputs: Arrays, *, dynamo: bool = False
) -> None:
    """Exports through TorchScript, or through dynamo, which writes weights as external data."""
    import torch

    torch.onnx.export(
        make(name).eval(),
        tuple(torch.from_numpy(array) for array in inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=["output"],
        dynamo=dynamo,
        verbose=False,
    )


def download(repository: str, file: str, path: Path, _inputs: Arrays) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


@dataclass(frozen=True)
class Model:
    write: Callable[[Path, Arrays], None]
    inputs: Callable[[], Arrays] = cat_inputs


MODELS = {
    "resnet18": Model(partial(export, pretrained, "resnet18.a1_in1k")),
    "resnet18-dynamo": Model(partial(export, pretrained, "resnet18.a1_in1k", dynamo=True)),
    "resnet50": Model(partial(export, pretrained, "resnet50.a1_in1k")),
    "resnet50-dynamo": Model(partial(export, pretrained, "resnet50.a1_in1k", dynamo=True)),
    "mobilenetv2": Model(partial(export, seeded, "mobilenet_v2")),
    "minilm": Model(partial(download, MINILM, "onnx/model.onnx"), partial(text_inputs, MINILM)),
}


def cache_folder() -> Path:
    return Path(os.environ.get("TENON_MODELS") or Path(__file__).parents[1] / ".models").resolve()


def fetch(name: str) -> tuple[Path, Path]:
    """The paths of a model and of its inputs, which are made if the cache lacks them."""
    cache = cache_folder()
    model, inputs = cache / f"{name}.onnx", cache / f"{name}.npz"
    if model.exists() and inputs.exists():
        return model, inputs
    print(f"Preparing {model}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as staging:
        arrays = MODELS[name].inputs()
        MODELS[name].write(Path(staging, model.name), arrays)
        np.savez(Path(staging, inputs.name), allow_pickle=False, **arrays)
        # The model moves last, so that an interrupted export is never taken for a whole one.
        for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == model.name):
            file.replace(cache / file.name)
    return model, inputs


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch and export the benchmark's models.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MODELS)}")
    names = parser.parse_args().names or list(MODELS)
    if unknown := [name for name in names if name not in MODELS]:
        parser.error(f"no model is called {unknown[0]}; choose from {', '.join(MODELS)}")
    for name in names:
        print(fetch(name)[0])


if __name__ == "__main__":
    main()
