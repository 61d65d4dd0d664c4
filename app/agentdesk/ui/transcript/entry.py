"""One message as a sheet."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agentdesk.domain.text import one_line
from agentdesk.ui.pager.lines import BLANK, Line, Span, clip, filled, span_width
from agentdesk.ui.pager.listing import Plain
from agentdesk.ui.pager.marks import Terms
from agentdesk.ui.pager.sheet import Sheet, Single, Stack
from agentdesk.ui.transcript.actions import Switch, fold_label, one_row
from agentdesk.ui.transcript.calls import call_sheets, call_texts, describe_file
from agentdesk.ui.widgets.plain import last_part

if TYPE_CHECKING:
    from agentdesk.domain.messages import SessionMessage
    from agentdesk.ui.markdown.document import Document

_GAP = Single(lambda _: [BLANK])
_QUOTED = Span("│ ", "faint")
_YOU = Span(" you  ", "bold primary")
_AUTO = Span(" auto ", "bold warning")
_UNDER_YOU = Span(" " * len(_YOU.text))
_LONG_LINES, _LONG_CHARS = 24, 2400
_FOLDED_LINES, _FOLDED_CHARS = 8, 600
_MANY_FILES = 5
"""A longer list folds, but for the files that have a warning."""
_PARSE_SECONDS = 0.03


@dataclass(frozen=True)
class Setting:
    """What the rest of the conversation decides about how a message looks."""

    siblings: tuple[int, int] = (1, 1)
    answered: bool = False
    """It is the result of a call that an earlier message shows."""
    continues: bool = False
    """It is a reply to tool results, so the header above still holds."""
    streaming: bool = False
    retry_hint: str = ""


class Entry:
    """One message of the transcript, and how it is drawn."""

    def __init__(self, message: "SessionMessage", folds: dict[str, bool]) -> None:
        """`folds` holds the ones that the reader opened or closed, and outlives the entry."""
        self.message = message
        self.folds = folds
        self._document: Document | None = None

    @property
    def behind(self) -> bool:
        """The last sheet holds only the start of a very long reply. The next will hold more."""
        return bool(self._document is not None and self._document.behind and self.message.text)

    def _markdown(self) -> "Document":
        if self._document is None:
            from agentdesk.ui.markdown.document import Document

            self._document = Document()
        self._document.update(self.message.text, _PARSE_SECONDS)
        return self._document

    def is_open(self, fold: str) -> bool:
        calls = self.message.requested_actions
        return self.folds.get(fold, any(c.id == fold and c.state == "failed" for c in calls))

    def toggle(self, fold: str | None = None) -> None:
        """Flip one fold. With none named, open them all, or close them if all are open."""
        folds = [fold] if fold else list(self._folded_texts())
        self.folds.update(dict.fromkeys(folds, not all(map(self.is_open, folds))))

    def unfold(self, terms: Terms) -> None:
        for fold, texts in self._folded_texts().items():
            if any(map(terms.occur_in, texts)):
                self.folds[fold] = True

    def weight(self) -> int:
        message = self.message
        text = message.text if message.role == "assistant" or self.is_open("text") else ""
        text = text or message.text[: _FOLDED_CHARS * (message.role == "user")]
        sample = text[:4000]
        lines = (sample.count("\n") + len(sample) // 120) * len(text) // max(len(sample), 1)
        return 2 + lines + len(message.requested_actions)

    def _folded_texts(self) -> dict[str, list[str]]:
        message = self.message
        texts = {call.id: call_texts(call) for call in message.requested_actions}
        if message.reasoning:
            texts["reasoning"] = [message.reasoning]
        if len(message.files) > _MANY_FILES:
            texts["files"] = [file.file_name for file in message.files]
        if message.role != "assistant" or message.kind != "message":
            texts["text"] = [message.text]
        return texts

    def sheet(self, setting: Setting) -> Sheet:
        message = self.message
        name = one_line(message.tool_name or "a tool", 40)
        if message.kind == "summary":
            pruned = message.cut and not message.cut.summarised
            what = "tool output was trimmed" if pruned else "earlier turns were summarised"
            sheets = self._notice(f"{what} for the model", setting)
        elif message.kind == "repair":
            sheets = self._notice("asked for a correction", setting, message.text)
        elif message.kind == "nudge":
            sheets = self._notice("asked to act", setting, message.text)
        elif message.kind == "late_result":
            result = message.text.partition("\n")[2] or message.text  # A line for the model leads.
            sheets = self._notice(f"late result of {name}", setting, result)
        elif message.role == "user":
            sheets = self._prompt(setting)
        elif message.role == "assistant":
            sheets = self._reply(setting)
        elif message.role == "system":
            sheets = self._notice("system", setting, message.text)
        elif setting.answered:
            return Stack([Plain(line, "muted") for line in _instructions(message)])
        else:
            sheets = self._notice(f"result of {name}", setting, message.text)
        return Stack([_GAP, *sheets] if message.depth else sheets)

    def _notice(self, label: str, setting: Setting, excerpt: str = "") -> list[Sheet]:
        is_open = self.is_open("text")
        fold = fold_label(label, "text", is_open)
        if is_open:
            return [one_row(fold, *_switcher(setting)), Plain(self.message.text, "muted", _QUOTED)]
        start = fold._replace(text=f" · {one_line(excerpt, 120)}" if excerpt else "")
        return [one_row(fold, *_switcher(setting), start)]

    def _prompt(self, setting: Setting) -> list[Sheet]:
        text = self.message.text
        notes = []
        if len(text) > _LONG_CHARS or text.count("\n") > _LONG_LINES:
            is_open = self.is_open("text")
            lines = text.count("\n") + 1
            size = f"{lines:,} lines" if lines > _LONG_LINES else f"{len(text):,} characters"
            notes.append(
                fold_label("show less" if is_open else f"show all {size}", "text", is_open)
            )
            if not is_open:
                text = "\n".join(text[:_FOLDED_CHARS].split("\n")[:_FOLDED_LINES]) + "…"
        who = _YOU
        if self.message.kind == "generated":
            who = _AUTO
            notes.append(
                Span(f"generated by {one_line(self.message.agent_id or 'a model')}", "muted")
            )
        sheets: list[Sheet] = [Plain(text if text.strip() else " ", "", _UNDER_YOU, who, "user")]
        sheets += map(_tinted, notes)
        if len(files := self.message.files) > _MANY_FILES:
            is_open = self.is_open("files")
            sheets.append(_tinted(fold_label(f"{len(files):,} files", "files", is_open)))
            files = files if is_open else [file for file in files if file.notes][:_MANY_FILES]
        attached = [describe_file(file) for file in files]
        attached += [f"▤ {one_line(part.content_type)}" for part in self.message.parts]
        attached += _instructions(self.message)
        sheets += [Plain(line, "muted", _UNDER_YOU, fill="user") for line in attached]
        if switcher := _switcher(setting):
            sheets.append(_tinted(*switcher[1:]))
        return sheets

    def _reply(self, setting: Setting) -> list[Sheet]:
        message = self.message
        sheets: list[Sheet] = []
        if not setting.continues or setting.siblings[1] > 1:
            sheets.append(Single(lambda width: [_header(message, setting, width)]))
        if message.reasoning:
            is_open = self.is_open("reasoning")
            sheets.append(one_row(fold_label(_thought(message, setting), "reasoning", is_open)))
            if is_open:
                sheets.append(Plain(message.reasoning.strip(), "italic muted", _QUOTED))
        if message.text:
            sheets.append(self._markdown())
        elif setting.streaming and not message.reasoning:
            sheets.append(one_row(Span("…", "muted")))
        sheets += [Plain(describe_file(file), "muted") for file in message.files]
        for call in message.requested_actions:
            sheets += call_sheets(call, self.is_open(call.id))
        if not setting.streaming and (message.incomplete or message.error):
            look, symbol = ("error", "✗ ") if message.error else ("warning", "! ")
            why = message.error or "This reply is incomplete."
            sheets += [_GAP] if message.text else []
            sheets.append(Plain(why, look, Span("  "), Span(symbol, look)))
            hint = setting.retry_hint
            if hint and (message.text or message.reasoning) and not message.requested_actions:
                hint += ", /continue goes on from here"
            sheets.append(Plain(hint, "muted", Span("  ")))
        return sheets


def _tinted(*spans: Span) -> Single:
    return Single(lambda width: filled([clip([_UNDER_YOU, *spans], width)], "user"))


def _header(message: "SessionMessage", setting: Setting, width: int) -> Line:
    spans = [Span(one_line(message.agent_id or "assistant"), "bold")]
    if message.model:
        name = last_part(message.model)
        is_file = name.endswith(".gguf")
        spans.append(Span(f" · {one_line(name[:-5] if is_file else message.model)}", "muted"))
    switcher = _switcher(setting)
    return Line(clip(spans, width - span_width(switcher)).spans + switcher)


def _switcher(setting: Setting) -> tuple[Span, ...]:
    place, count = setting.siblings
    if count < 2:
        return ()
    back = Span("‹ ", "primary", Switch(-1)) if place > 1 else Span("‹ ", "faint")
    on = Span(" ›", "primary", Switch(1)) if place < count else Span(" ›", "faint")
    return Span("  "), back, Span(f"{place}/{count}", "muted"), on


def _thought(message: "SessionMessage", setting: Setting) -> str:
    if setting.streaming and not message.text:
        return "thinking…"
    if message.reasoning_seconds is None:
        return "thought"
    minutes, seconds = divmod(max(1, round(message.reasoning_seconds)), 60)
    return f"thought for {minutes} min {seconds} s" if minutes else f"thought for {seconds} s"


def _instructions(message: "SessionMessage") -> list[str]:
    return [f"▤ {one_line(n.topic, 200)} · instructions" for n in message.notes if n.is_file]
