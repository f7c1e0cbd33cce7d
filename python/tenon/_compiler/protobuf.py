"""Serialises a protobuf message of any size. Its own library stops at 2 GB, and ours does not."""

from collections.abc import Callable
from typing import Any

_LENGTH_DELIMITED = 2


def is_model_proto(value: object) -> bool:
    """Tells without importing onnx."""
    return getattr(getattr(type(value), "DESCRIPTOR", None), "name", None) == "ModelProto"


def serialize(message: Any) -> bytes:
    return b"".join(_pieces(message))


def _pieces(message: Any) -> list[bytes]:
    # Whoever made the message has this package.
    from google.protobuf.message import EncodeError  # type: ignore[import-untyped]

    try:
        return [message.SerializeToString()]
    except (EncodeError, ValueError):
        return by_fields(message, _pieces)


def by_fields(message: Any, nested: Callable[[Any], list[bytes]]) -> list[bytes]:
    """A message is its fields one after another, so each can be serialised alone."""
    pieces = []
    for field, value in message.ListFields():
        if field.type not in (field.TYPE_MESSAGE, field.TYPE_BYTES):
            pieces.append(type(message)(**{field.name: value}).SerializeToString())
            continue
        single = isinstance(value, bytes) or hasattr(value, "ListFields")
        for item in [value] if single else value:
            payload = [item] if isinstance(item, bytes) else nested(item)
            tag = _varint(field.number << 3 | _LENGTH_DELIMITED)
            pieces += [tag, _varint(sum(map(len, payload))), *payload]
    return pieces


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
