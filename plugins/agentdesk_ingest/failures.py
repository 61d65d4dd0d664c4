"""The ways in which a file is refused, worded once for all formats."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from agentdesk import AgentdeskError, IngestError, IngestSource

# Parsers take a file's structure on trust, so damage comes out of them as any of these.
_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    BadZipFile,
    EOFError,
    ExpatError,
    LookupError,
    NotImplementedError,
    OSError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


def empty(source: IngestSource) -> IngestError:
    return IngestError(f"{source.file_name} is empty.", "Check that it was saved in full.")


def protected(source: IngestSource) -> IngestError:
    return IngestError(
        f"{source.file_name} is password-protected.", "Attach a copy saved without the password."
    )


class ExcessError(Exception):
    """A limit was passed in code that does not know the file. Its text is for `too_large`."""


@contextmanager
def parsing(source: IngestSource, kind: str, *own_errors: type[Exception]) -> Iterator[None]:
    """Report a parser's failure as damage. `kind` has its article, as in `a PDF`."""
    signs: tuple[type[Exception], ...] = _SIGNS_OF_DAMAGE + own_errors
    try:
        yield
    except AgentdeskError:
        raise
    except signs as error:
        raise IngestError(
            f"{source.file_name} is damaged or is not {kind}.",
            "Download it again, or open it and save a new copy.",
        ) from error
