"""Files in a session."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from agentdesk.domain.values import Text, Value

Delivery = Literal["pending", "whole", "partial", "unread", "passages", "beginning", "none"]
"""How much of a file went with a message. It is `pending` until the model's window is known."""
_OUTCOMES = {
    "pending": "",
    "whole": "sent whole",
    "partial": "sent in part: pages or pictures are left out",
    "unread": "not sent: it holds nothing that this model can read",
    "passages": "too big to send whole: sent the matching passages",
    "beginning": "too big to send whole: sent the beginning",
    "none": "no room for it: indexed for later questions",
}


class SessionFile(Value):
    """A file to attach, given by `path` or `url`. The engine fills in the rest."""

    path: Path | None = Field(default=None, exclude=True)
    url: str | None = None
    file_name: Text = ""
    id: str | None = None
    """The SHA-256 of the content, which is its name in the attachment store."""
    media_type: str = "application/octet-stream"
    size: int = 0
    tokens: int = 0
    """About how many tokens the whole file takes."""
    notes: list[Text] = Field(default_factory=list)
    """What the ingester could not read."""
    incomplete: bool = False
    """Pages or the main content are missing from its text and images. `notes` say which."""
    delivery: Delivery = "pending"
    places: list[Text] = Field(default_factory=list)
    """Where in the file the part that was sent is, such as `page 3`."""
    recalled: bool = False
    """It was attached to an earlier message, and is here for its passages, or after a summary."""
    text: Text = ""
    """What the model was given with this message. It never changes afterwards."""
    images: list[str] = Field(default_factory=list)
    """Ids of the images that go with it to a model that sees."""

    @property
    def is_cut(self) -> bool:
        """The model was given less than all of its text."""
        return self.delivery in ("passages", "beginning", "none")

    @property
    def is_uncut(self) -> bool:
        """The model was given all the text that it has."""
        return self.delivery in ("whole", "partial", "unread")

    def uncut_delivery(self, *, sees: bool) -> Delivery:
        """What giving all of its text amounts to, for a model that sees images or does not."""
        if not (self.text.strip() or (self.images and sees)):
            return "unread"
        return "partial" if self.incomplete or (self.images and not sees) else "whole"

    @property
    def outcome(self) -> str:
        """What the model was given, in words for the user. Empty while that is undecided."""
        if self.delivery == "whole" and self.images:  # The server may yet refuse them.
            return f"sent with {len(self.images)} picture{'s' * (len(self.images) > 1)}"
        if self.delivery == "whole" and self.notes:
            return "sent what could be read"
        places = ", ".join(self.places[:8]) + (", …" if len(self.places) > 8 else "")
        return _OUTCOMES[self.delivery] + (f" ({places})" if places else "")
