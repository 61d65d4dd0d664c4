"""The list above the prompt that completes /commands, their arguments and @mentions."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widgets import OptionList

from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.rows import Rows

Completion = tuple[str, str]
"""What replaces the word being typed, and a few words about it."""
_WORD = re.compile(r'\A/[\w-]*\Z|(?<!\S)@(?:"[^"]*|\S*)\Z')
_ARGUMENT = re.compile(r"/([\w-]+) +(?!.*@)(.*)")


class _Typed(NamedTuple):
    command: str = ""
    """The one whose argument the word is."""
    word: str = ""


class Suggestions(Rows, can_focus=False):
    """The list of completions above the prompt."""

    DEFAULT_CSS = """
    Suggestions {
        display: none;
        height: auto;
        max-height: 8;
        margin: 0 1;
    }
    """

    def __init__(
        self, prompt: PromptBox, complete: Callable[[str, str], Awaitable[Sequence[Completion]]]
    ) -> None:
        super().__init__()
        self._prompt = prompt
        self._complete = complete
        self._typed = self._shown_for = _Typed()
        self._filling: asyncio.Task[None] | None = None
        self._found: Sequence[Completion] = ()

    def follow_prompt(self) -> None:
        if (typed := self._at_cursor()) != self._typed:
            self._typed = typed
            if self._filling:
                self._filling.cancel()
            self._filling = asyncio.create_task(self._fill())
            self.run_worker(self._filling)

    def take_key(self, key: str) -> bool:
        if not self.display or self._at_cursor() != self._shown_for:
            return False
        keys = self._prompt.keys
        if key == "up":
            self.action_cursor_up()
        elif key == "down":
            self.action_cursor_down()
        elif key in keys.of("stop"):
            self.display = False
        elif key in keys.of("complete"):
            self._accept()
        elif key in keys.of("send") and self.highlighted is not None:
            # Enter runs a command that the user has begun or picked, and only completes the rest.
            command, word = self._shown_for
            named = word.startswith("/") and (word != "/" or self.highlighted)
            completion = self._accept()
            return completion.endswith("/") if command else completion.strip() != word and not named
        else:
            return False
        return True

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self._at_cursor() == self._shown_for:
            self._accept()
        self.display = False

    def _at_cursor(self) -> _Typed:
        row, column = self._prompt.cursor_location
        before = self._prompt.document[row][:column]
        if not row and (argument := _ARGUMENT.fullmatch(before)):
            return _Typed(*argument.groups())
        match = _WORD.search(before)
        return _Typed("", match[0] if match and not (row and match[0].startswith("/")) else "")

    def _accept(self) -> str:
        completion = self._found[self.highlighted or 0][0]
        row, column = self._prompt.cursor_location
        start = row, column - len(self._shown_for.word)
        done = self._prompt.replace(completion, start, (row, column))
        self._prompt.move_cursor(done.end_location)
        self.display = False
        return completion

    async def _fill(self) -> None:
        typed = self._typed
        self.display = self.display and any(typed)
        self._found = await self._complete(*typed) if any(typed) else ()
        self._shown_for = typed
        width = max((len(completion) for completion, _ in self._found), default=0) + 2
        self.set_options(
            Content.assemble(
                " ",
                plain.line(completion).truncate(width, pad=True),
                plain.line(about, "$text-muted"),
            )
            for completion, about in self._found
        )
        # An argument may be a new name, or left out, so Enter takes none that was not picked.
        self.highlighted = 0 if self._found and not typed.command else None
        self.display = bool(self._found)
