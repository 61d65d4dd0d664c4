"""Images on their way out of the worker, which starts sooner without loading `MessagePart`."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

if TYPE_CHECKING:
    from agentdesk import MessagePart


class _Picture(NamedTuple):
    content_type: str
    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, tuple(self)


def picture_part(content_type: str, data: bytes) -> "MessagePart":
    """It becomes a real `MessagePart` when it is unpickled."""
    return cast("MessagePart", _Picture(content_type, data))


def _arrive(content_type: str, data: bytes) -> "MessagePart":
    from agentdesk import MessagePart

    return MessagePart(content_type=content_type, data=data)
