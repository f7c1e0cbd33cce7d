"""The compiler's nodes as Python objects. docs/passes.md lists their kinds and fields."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._checks import encode
from ..errors import InvalidError
from .library import decode, library


class Scope:
    """Guards the memory of one job's nodes. Reading a node allocates there, so it needs the lock,
    and is allowed only while C waits for a callback, or once the job has left a module."""

    def __init__(self, owner: object) -> None:
        self.owner = weakref.ref(owner)
        self.lock = threading.RLock()
        self.readable = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            self.readable = True
            yield
        finally:
            self.close()

    def close(self) -> None:
        with self.lock:
            self.readable = False

    def __enter__(self) -> None:
        self.lock.acquire()
        if not self.readable:
            self.lock.release()
            raise InvalidError(
                "this node belongs to a compilation, and can be read only by its passes and "
                "instruments; keep the node's text or fields instead"
            )

    def __exit__(self, *exception: object) -> None:
        self.lock.release()


def _kind(pointer: int | None) -> str:
    return decode(library().tenon_node_kind(pointer))


def _children(pointer: int) -> list[int]:
    count = library().tenon_node_child_count(pointer)
    return [library().tenon_node_child(pointer, i) for i in range(count)]


def value_of(pointer: int | None, scope: Scope) -> Any:
    """Numbers, strings and lists become Python's own. The scope must be held."""
    kind = _kind(pointer)
    if pointer is None or kind == "none":
        return None
    if kind == "integer":
        return library().tenon_node_integer(pointer)
    if kind == "real":
        return library().tenon_node_real(pointer)
    if kind == "string":
        return decode(library().tenon_node_string(pointer))
    if kind == "list":
        return tuple(value_of(item, scope) for item in _children(pointer))
    return Node(pointer, kind, scope)


class Node:
    """A place in a module: a function, a binding, a statement, an expression...

    Its fields are attributes. Each is a node, a number, a string, a tuple of those, or None.
    Nodes never change, and two are equal if they are the same place.
    """

    __slots__ = ("_kind", "_owner", "_pointer", "_scope")

    def __init__(self, pointer: int, kind: str, scope: Scope) -> None:
        self._pointer, self._kind, self._scope = pointer, kind, scope
        self._owner = scope.owner()

    @property
    def kind(self) -> str:
        """Such as "kernel", "for" or "add"."""
        return self._kind

    @property
    def text(self) -> str:
        """As the printer writes it."""
        with self._scope:
            return decode(library().tenon_node_text(self._pointer))

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of its fields."""
        with self._scope:
            count = library().tenon_node_field_count(self._pointer)
            name = library().tenon_node_field_name
            return tuple(decode(name(self._pointer, i)) for i in range(count))

    @property
    def children(self) -> tuple["Node", ...]:
        """The nodes in its fields, but for those that refer to a node elsewhere."""
        with self._scope:
            parts = [value_of(child, self._scope) for child in _children(self._pointer)]
        items = (item for part in parts for item in (part if type(part) is tuple else (part,)))
        return tuple(item for item in items if isinstance(item, Node))

    @property
    def parent(self) -> "Node | None":
        with self._scope:
            pointer = library().tenon_node_parent(self._pointer)
            if _kind(pointer) == "list":
                pointer = library().tenon_node_parent(pointer)
            return Node(pointer, _kind(pointer), self._scope) if pointer else None

    def walk(self, *kinds: str) -> Iterator["Node"]:
        """This node and all below it, parents first; or only those of the given kinds."""
        for kind in kinds:
            if not (isinstance(kind, str) and kind.islower()):
                raise InvalidError(
                    f"{kind!r} is no kind of node; to find an operator's calls, test the `name` of "
                    'each node in walk("operator")'
                )
        stack = [self]
        while stack:
            node = stack.pop()
            if not kinds or node.kind in kinds:
                yield node
            stack.extend(reversed(node.children))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        with self._scope:
            if name in self.fields:
                return value_of(
                    library().tenon_node_field(self._pointer, encode(name)), self._scope
                )
        known = ", ".join(self.fields) or "none"
        raise AttributeError(f"a `{self.kind}` has no field '{name}'; its fields are: {known}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(self.fields if self._scope.readable else ())]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        return self._pointer == other._pointer and self._scope is other._scope

    def __hash__(self) -> int:
        return hash(self._pointer)

    def __deepcopy__(self, memo: object) -> "Node":
        return self

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        name = f" {self.name}" if "name" in dir(self) else ""
        return f"<tenon.ir.Node {self.kind}{name}>"
