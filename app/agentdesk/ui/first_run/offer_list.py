"""The list of ways to get a model, which fills in as things are found."""

from dataclasses import dataclass
from enum import Enum
from pathlib import PurePath

from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from agentdesk.domain.progress import size_text
from agentdesk.domain.text import one_line
from agentdesk.local.discovery import ServerOffer
from agentdesk.local.offers import DownloadOffer, FileOffer


class Other(Enum):
    OPENAI = "OpenAI", "OPENAI_API_KEY is set; chats go to OpenAI"
    URL = "A server's URL…", "llama.cpp, Ollama, vLLM, OpenRouter"
    NAME = "A file or a repository…", "a .gguf path, or a Hugging Face name"


Offer = ServerOffer | FileOffer | DownloadOffer | Other

_SECTIONS = {
    ServerOffer: "Running now",
    FileOffer: "On this machine",
    DownloadOffer: "Download from Hugging Face",
    Other: "Something else",
}
_SIZE_WIDTH = 8


@dataclass(frozen=True, slots=True)
class _Row:
    title: str
    note: str
    size: str = ""


class OfferList(OptionList):
    DEFAULT_CSS = """
    OfferList {
        height: 1fr;
        max-height: 100%;
        padding: 0 1;
        background: $surface;
        border: round $primary 40%;
        scrollbar-size-vertical: 1;
        text-wrap: nowrap;
        text-overflow: ellipsis;
        &:focus {
            border: round $primary;
            background-tint: transparent;
        }
        & > .option-list--option-disabled {
            color: $text-primary;
            text-style: bold;
        }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._offers: list[Offer] = []
        self._rows: list[Offer | None] = []

    def offer_at(self, index: int) -> Offer | None:
        return self._rows[index]

    def add_offers(self, *offers: Offer) -> None:
        self._offers += offers
        self._rebuild()

    def on_resize(self) -> None:
        self._rebuild()

    def _rebuild(self) -> None:
        # The highlight stays on the first offer until the user moves it, and then on theirs.
        chosen = self._rows[self.highlighted] if self.highlighted and self.highlighted > 1 else None
        width = self.content_size.width - 1
        options: list[Option] = []
        self._rows = []
        for kind, heading in _SECTIONS.items():
            if offers := [offer for offer in self._offers if isinstance(offer, kind)]:
                options.append(Option(Content(("\n" if options else "") + heading), disabled=True))
                options += [Option(_line(_describe(offer), width)) for offer in offers]
                self._rows += [None, *offers]
        self.set_options(options)
        if options:
            self.highlighted = self._rows.index(chosen) if chosen else 1


def _describe(offer: Offer) -> _Row:
    match offer:
        case ServerOffer(url=url, models=models):
            title = PurePath(models[0]).name if len(models) == 1 else f"{len(models)} models"
            kind = "llama.cpp" if offer.type == "llamacpp" else "server"
            note = f"{kind} at {url.partition('//')[2]}{'; wants a key' * offer.wants_key}"
            return _Row(title if models else "A model server", note)
        case FileOffer():
            return _Row(offer.title, offer.source, size_text(offer.size))
        case DownloadOffer():
            return _Row(offer.title, offer.note, size_text(offer.megabytes * 1e6))
        case Other():
            return _Row(*offer.value)


def _line(row: _Row, width: int) -> Content:
    """A long title takes room from a short note."""
    title, note = Content("  " + one_line(row.title, 200)), Content(row.note)
    room = max(2, width - (_SIZE_WIDTH if row.size else 0))
    column = max(width * 2 // 5 - 2, min(title.cell_length, room - note.cell_length - 2), 1)
    return Content.assemble(
        title.truncate(column, ellipsis=True, pad=True),
        "  ",
        note.truncate(max(1, room - column - 2), ellipsis=True, pad=True).stylize("dim"),
        row.size and row.size.rjust(_SIZE_WIDTH),
    )
