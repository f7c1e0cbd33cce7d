"""What Tenon raises. Each kind also derives from the built-in exception that fits it."""


class Error(Exception):
    """Any failure of Tenon's."""


class InvalidError(Error, ValueError):
    """The input is wrong, or something that the job needs is missing."""


class ArgumentError(InvalidError, TypeError):
    """A call has too many or too few arguments, or one of the wrong type."""


class NotFoundError(InvalidError, KeyError):
    """No function, entry or output has the name."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class ExportError(InvalidError, BufferError):
    """A tensor cannot be handed over through DLPack in the way that was asked."""


class UnsupportedError(Error, NotImplementedError):
    """The input is right, but Tenon or this machine cannot handle it."""


class InternalError(Error, RuntimeError):
    """A bug in Tenon."""


_KINDS = {1: InvalidError, 2: UnsupportedError, 3: InternalError}  # as in tenon/status.h


def from_status(status: int, message: str) -> Error:
    """The exception for a C function's TenonStatus."""
    return _KINDS.get(status, InternalError)(message)


def to_status(exception: BaseException) -> tuple[int, str]:
    """The TenonStatus and message with which an exception reaches a caller in C."""
    text = str(exception).encode(errors="backslashreplace").decode().replace("\0", "\\0")
    for status, kind in _KINDS.items():
        if isinstance(exception, kind):
            return status, text
    unsupported = isinstance(exception, NotImplementedError | MemoryError)
    return 2 if unsupported else 1, f"{type(exception).__name__}: {text}".removesuffix(": ")
