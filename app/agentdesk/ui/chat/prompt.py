"""The box in which the user writes."""

from collections.abc import Callable

from agentdesk.ui.widgets.editor import Editor


class PromptBox(Editor):
    """The box in which the user writes, with the history of earlier messages."""

    DEFAULT_CSS = "PromptBox, PromptBox:focus { max-height: 30vh; border-title-align: right; }"

    def __init__(self) -> None:
        super().__init__(placeholder="Message, / for commands, @ for files and agents")
        self.past_prompts: Callable[[], list[str]] = list
        self.take_back: Callable[[], bool] = bool
        self.recalled: Callable[[str], object] = str
        self.filter_paste: Callable[[str], str] = str
        self.take_key: Callable[[str], bool] = lambda key: False
        """Gets each key first, as the list of suggestions needs to."""
        self._recalled: list[str] = []
        """While the user walks the history: their own draft, then the older and older prompts."""
        self._place = 0

    @property
    def draft(self) -> str:
        """What is worth keeping: while an old prompt is only being looked at, the text before."""
        looking = self._recalled and self.value == self._recalled[self._place]
        return self._recalled[0] if looking else self.value

    def set_draft(self, text: str) -> None:
        self._recalled = []
        self.value = text

    def give_back(self, text: str) -> None:
        """Return a message that was not sent, before whatever has been typed since."""
        self.set_draft("\n\n".join(filter(None, [text, self.value])))

    def submit(self) -> None:
        text, put_aside = self.value, self._recalled[0] if self._recalled and self._place else ""
        self.set_draft(put_aside)
        self.post_message(self.Submitted(text))

    def pasted(self, text: str) -> None:
        super().pasted(self.filter_paste(text))

    def handle_key_now(self, key: str) -> bool:
        if self.take_key(key):
            return True
        if key in self.keys.of("complete") and self.text:
            return True  # Or Tab would leave, and the rest of the text act as a list's keys.
        if key in self.keys.of("history.older") and self._at_edge(self.get_cursor_up_location()):
            return (not self.text and self.take_back()) or self._recall(1)
        if key in self.keys.of("history.newer") and self._at_edge(self.get_cursor_down_location()):
            return self._recall(-1)
        if key in self.keys.of("page.up") + self.keys.of("page.down"):
            self.app.call_later(self.app.run_action, _paging(key in self.keys.of("page.up")))
            return True
        return super().handle_key_now(key)

    def _at_edge(self, destination: tuple[int, int]) -> bool:
        """Whether moving there would stay on the same row of the screen."""
        offset = self.wrapped_document.location_to_offset
        return offset(destination).y == offset(self.cursor_location).y

    def _recall(self, step: int) -> bool:
        if not self._recalled:
            self._recalled, self._place = ["", *dict.fromkeys(self.past_prompts())], 0
        self._recalled[self._place] = self.value
        if not 0 <= self._place + step < len(self._recalled):
            return False
        self._place += step
        self.value = self._recalled[self._place]
        self.recalled(self.value if self._place else "")
        return True


def _paging(up: bool) -> str:
    return "act('page.up')" if up else "act('page.down')"
