"""PyTorch's transformer layers call two fused operators in inference, which its ONNX exporter does
not know. These are the same in plain PyTorch, with the same parameters."""

from typing import Any

import torch
from torch.nn import functional

KEY_PADDING = 1  # the `mask_type` of a mask with a row for each sequence


def _attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    weight: Any,
    bias: Any,
    output_weight: Any,
    output_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    q, k, v = (
        functional.linear(x, w, b).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, w, b in zip((query, key, value), weight.chunk(3), bias.chunk(3), strict=True)
    )
    scores = q @ k.transpose(2, 3) * (width // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == KEY_PADDING else mask
        scores = scores.masked_fill(hidden.bool(), -torch.inf)
    shares = scores.softmax(-1)
    y = functional.linear((shares @ v).transpose(1, 2).flatten(2), output_weight, output_bias)
    return y, (shares.mean(1) if average_attn_weights else shares) if need_weights else None


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    projections, (use_gelu, norm_first, epsilon) = rest[:4], rest[4:7]
    norms, widen, narrow = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]
    activate = functional.gelu if use_gelu else functional.relu

    def attend(h: Any) -> Any:
        arguments: list[Any] = [h, h, h, width, heads, *projections, mask, False, False, mask_type]
        return _attention(*arguments)[0]

    def feed(h: Any) -> Any:
        return functional.linear(activate(functional.linear(h, *widen)), *narrow)

    for step, norm in zip((attend, feed), norms, strict=True):
        if norm_first:
            x = x + step(functional.layer_norm(x, (width,), *norm, epsilon))
        else:
            x = functional.layer_norm(x + step(x), (width,), *norm, epsilon)
    return x


def spell_out_fused_calls(module: Any) -> None:
    """Changes an FX graph module in place."""
    plain = {
        torch._native_multi_head_attention: _attention,
        torch._transformer_encoder_layer_fwd: _encoder_layer,
    }
    for node in module.graph.nodes:
        node.target = plain.get(node.target, node.target)
    module.recompile()
