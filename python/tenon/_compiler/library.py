"""tenon/compiler.h, as ctypes sees it."""

import ctypes
import functools
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from typing import Any

from .. import paths

TextCallback = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)
NoteCallback = CFUNCTYPE(None, c_void_p, c_char_p)
PassCallback = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)
Watch = CFUNCTYPE(c_int, c_void_p, c_void_p)
Question = CFUNCTYPE(c_bool, c_void_p, c_void_p)


class Verification(ctypes.Structure):
    _fields_ = (
        ("inputs", c_char_p),
        ("expected", c_char_p),
        ("tolerance", c_double),
        ("threads", c_int),
        ("as_json", c_bool),
    )


class EntrySource(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("model", c_char_p))


class PassRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("summary", c_char_p),
        ("kind", c_int),
        ("level", c_int),
        ("needs", c_char_p),
        ("after", c_char_p),
        ("run", PassCallback),
        ("user", c_void_p),
    )


class InstrumentRecord(ctypes.Structure):
    _fields_ = (
        ("enter", Watch),
        ("exit", Watch),
        ("should_run", Question),
        ("before", Watch),
        ("after", Watch),
        ("user", c_void_p),
    )


class KeyRecord(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("summary", c_char_p),
        ("type", c_int),
        ("preset", c_char_p),
        ("low", c_double),
        ("high", c_double),
        ("choices", c_char_p),
    )


# The result, and then the parameters. Whatever is opaque is a void pointer.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "tenon_compiler_new": (c_void_p,),
    "tenon_compiler_free": (None, c_void_p),
    "tenon_compiler_set": (c_int, c_void_p, c_char_p, c_char_p),
    "tenon_compiler_add_file": (c_int, c_void_p, c_char_p, c_char_p, c_size_t),
    "tenon_compiler_add_text": (c_int, c_void_p, c_char_p, c_char_p),
    "tenon_compiler_add_ir": (c_int, c_void_p, c_char_p, c_void_p),
    "tenon_compiler_on_note": (None, c_void_p, NoteCallback, c_void_p),
    "tenon_compiler_on_text": (None, c_void_p, TextCallback, c_void_p),
    "tenon_compiler_compile_entries": (c_int, c_void_p, POINTER(EntrySource), c_int, c_char_p),
    "tenon_compiler_inspect": (c_int, c_void_p, c_char_p, c_bool),
    "tenon_compiler_inspect_artifact": (c_int, c_void_p, c_char_p, c_int, c_bool),
    "tenon_compiler_verify": (c_int, c_void_p, c_char_p, POINTER(Verification), c_void_p),
    "tenon_compiler_repack": (c_int, c_void_p, c_char_p, POINTER(EntrySource), c_int, c_char_p),
    "tenon_compiler_interrupt": (None, c_void_p),
    "tenon_compiler_error": (c_char_p, c_void_p),
    "tenon_compiler_add_pass": (c_int, c_void_p, POINTER(PassRecord)),
    "tenon_compiler_add_sequence": (c_int, c_void_p, c_char_p, c_char_p),
    "tenon_compiler_add_instrument": (c_int, c_void_p, POINTER(InstrumentRecord)),
    "tenon_compiler_add_key": (c_int, c_void_p, POINTER(KeyRecord)),
    "tenon_compiler_list_passes": (c_int, c_void_p),
    "tenon_ir_load": (c_int, c_void_p, c_char_p, POINTER(c_void_p)),
    "tenon_ir_free": (None, c_void_p),
    "tenon_ir_run": (c_int, c_void_p, c_char_p),
    "tenon_ir_save": (c_int, c_void_p, c_char_p),
    "tenon_ir_root": (c_void_p, c_void_p),
    "tenon_node_kind": (c_char_p, c_void_p),
    "tenon_node_field_count": (c_int, c_void_p),
    "tenon_node_field_name": (c_char_p, c_void_p, c_int),
    "tenon_node_field": (c_void_p, c_void_p, c_char_p),
    "tenon_node_child_count": (c_int, c_void_p),
    "tenon_node_child": (c_void_p, c_void_p, c_int),
    "tenon_node_parent": (c_void_p, c_void_p),
    "tenon_node_integer": (c_int64, c_void_p),
    "tenon_node_real": (c_double, c_void_p),
    "tenon_node_string": (c_char_p, c_void_p),
    "tenon_node_text": (c_char_p, c_void_p),
    "tenon_pass_name": (c_char_p, c_void_p),
    "tenon_pass_level": (c_int, c_void_p),
    "tenon_pass_module": (c_void_p, c_void_p),
    "tenon_pass_config": (c_void_p, c_void_p, c_char_p),
    "tenon_pass_replace": (c_int, c_void_p, c_void_p, c_char_p),
    "tenon_pass_rewrite": (c_int, c_void_p, c_char_p),
    "tenon_pass_error": (c_char_p, c_void_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    """The compiler. A process that only runs models never loads it."""
    loaded = ctypes.CDLL(str(paths.LIB / "libtenon.so.0"))
    for name, (result, *parameters) in PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


def decode(text: bytes | None) -> str:
    if text is None:
        raise MemoryError
    return text.decode(errors="surrogateescape")
