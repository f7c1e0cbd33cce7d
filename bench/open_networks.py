"""Published networks, exported with their sizes left open. Only an export imports this file.

The parts of T5, and the names of their inputs and outputs, are those that Optimum writes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from .inputs import Arrays, text_inputs

TARGET_LENGTH = 64
CACHED = ("decoder.key", "decoder.value", "encoder.key", "encoder.value")
Axes = dict[str, dict[int, str]]


class Call(nn.Module):  # type: ignore[misc]
    """A function of a model and of tensors, as the module that an exporter wants."""

    def __init__(self, model: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Any) -> Any:
        return self.function(self.model, *inputs)


@dataclass(frozen=True)
class Network:
    call: Call
    inputs: Axes
    outputs: Axes

    def run(self, inputs: Arrays) -> Arrays:
        with torch.no_grad():
            results = self.call.eval()(*(torch.from_numpy(inputs[name]) for name in self.inputs))
        return {name: each.numpy() for name, each in zip(self.outputs, results, strict=True)}

    def export(self, path: Path, inputs: Arrays) -> None:
        with torch.no_grad():
            torch.onnx.export(
                self.call.eval(),
                tuple(torch.from_numpy(inputs[name]) for name in self.inputs),
                str(path),
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                dynamic_axes=self.inputs | self.outputs,
                dynamo=False,
            )


def detector(repository: str) -> Network:
    def detect(model: Any, pixels: Any) -> Any:
        found = model(pixel_values=pixels)
        return found.logits, found.pred_boxes

    return Network(
        Call(transformers.AutoModelForObjectDetection.from_pretrained(repository), detect),
        {"pixel_values": {0: "batch", 2: "height", 3: "width"}},
        {"logits": {0: "batch"}, "pred_boxes": {0: "batch"}},
    )


def translator(repository: str) -> Any:
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(repository)


def cache_axes(prefix: str, layers: int, length: str, kinds: tuple[str, ...] = CACHED) -> Axes:
    return {
        f"{prefix}.{layer}.{kind}": {0: "batch", 2: length if "decoder" in kind else "source"}
        for layer in range(layers)
        for kind in kinds
    }


def encoder(repository: str) -> Network:
    def encode(model: Any, tokens: Any, mask: Any) -> Any:
        return (model(input_ids=tokens, attention_mask=mask).last_hidden_state,)

    axes = {0: "batch", 1: "source"}
    return Network(
        Call(translator(repository).encoder, encode),
        {"input_ids": axes, "attention_mask": axes},
        {"last_hidden_state": axes},
    )


def decode(model: Any, tokens: Any, mask: Any, encoded: Any, *past: Any) -> Any:
    """The logits, then what has changed in each layer's cache."""
    cache = transformers.EncoderDecoderCache([past[i : i + 4] for i in range(0, len(past), 4)])
    logits = model(
        decoder_input_ids=tokens,
        attention_mask=mask,
        encoder_outputs=(encoded,),
        cache=cache,
        use_cache=True,
    ).logits
    results = [logits]
    for own, cross in zip(
        cache.self_attention_cache.layers, cache.cross_attention_cache.layers, strict=True
    ):
        results += [own.keys, own.values, *([] if past else [cross.keys, cross.values])]
    return tuple(results)


DECODER_INPUTS = {
    "input_ids": {0: "batch", 1: "target"},
    "encoder_attention_mask": {0: "batch", 1: "source"},
    "encoder_hidden_states": {0: "batch", 1: "source"},
}


def decoder(repository: str) -> Network:
    model = translator(repository)
    present = cache_axes("present", model.config.num_decoder_layers, "target")
    return Network(
        Call(model, decode), DECODER_INPUTS, {"logits": {0: "batch", 1: "target"}} | present
    )


def decoder_step(repository: str) -> Network:
    model = translator(repository)
    layers = model.config.num_decoder_layers
    return Network(
        Call(model, decode),
        DECODER_INPUTS | {"input_ids": {0: "batch"}} | cache_axes("past", layers, "past"),
        {"logits": {0: "batch"}} | cache_axes("present", layers, "past + 1", CACHED[:2]),
    )


def source(repository: str) -> Arrays:
    prose = text_inputs(repository)
    return {name: prose[name] for name in ("input_ids", "attention_mask")}


def whole_target(repository: str) -> Arrays:
    prose = source(repository)
    return {
        "input_ids": prose["input_ids"][:, :TARGET_LENGTH].copy(),
        "encoder_attention_mask": prose["attention_mask"],
        "encoder_hidden_states": encoder(repository).run(prose)["last_hidden_state"],
    }


def next_token(repository: str) -> Arrays:
    inputs = whole_target(repository)
    outputs = decoder(repository).run(inputs)
    token = outputs.pop("logits")[:, -1:].argmax(axis=-1)
    past = {name.replace("present", "past"): array.copy() for name, array in outputs.items()}
    return inputs | {"input_ids": token} | past
