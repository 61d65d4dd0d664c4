"""The files that go with the message being written, from being named to being read."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path

from agentdesk.domain.errors import AgentdeskError, IngestError, NotFoundError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.desk import Desk
from agentdesk.service.drafts import Drafts
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.files.chips import Chip, Chips
from agentdesk.ui.files.mentions import mention_of, mentions
from agentdesk.ui.files.paths import typed_path


class Tray:
    """The files of the message being written, each read in the background."""

    def __init__(
        self,
        state: ChatState,
        desk: Desk,
        drafts: Drafts,
        prompt: PromptBox,
        open_chip: Callable[[Chip | None], object],
    ) -> None:
        self._state = state
        self._desk = desk
        self._drafts = drafts
        self._prompt = prompt
        self.changed: Callable[[], None] = lambda: None
        """Called when a file has been read or removed."""
        self.chips: list[Chip] = []
        self.row = Chips(open_chip, self.remove)
        self._handled: set[str] = set()
        """Mentions that have been attached, or that came in pasted text and never are."""
        self._missed: set[str] = set()
        """Mentions of which the user has been told that they name no file."""
        self._recalled: set[str] = set()
        self._reading = asyncio.Lock()

    @property
    def files(self) -> list[SessionFile]:
        return [chip.file for chip in self.chips if chip.progress is None]

    def restore(self, draft: SessionMessage) -> None:
        self._handled = set(mentions(draft.text))
        self.chips = [Chip(file) for file in draft.files]
        self.row.show(self.chips)

    def pasted(self, text: str) -> str:
        """What to put into the prompt. Dropped files become mentions, or a command's argument."""
        from agentdesk.engine.attachments.sources import dropped_paths

        paths = list(map(str, dropped_paths(text)))
        if paths and not self._prompt.text.startswith("/"):
            return "".join(map(mention_of, paths))
        if len(paths) == 1 and self._prompt.text.endswith(" "):
            return paths[0]
        self._handled.update(mentions(text))
        return text

    def recalled(self, text: str) -> None:
        """An earlier message is in the prompt. Its mentions may have come in pasted text."""
        self._recalled = set(mentions(text))

    async def message(self, text: str) -> SessionMessage:
        """The text with its files, once all of them have been read."""
        chips, unseen = self.chips, self._recalled - self._handled
        if missing := await self.attach_mentions(text):
            self._missed.update(missing)
            raise NotFoundError(
                f"There is no file {', '.join(missing)}.",
                "Correct the name, or send the message again as it is.",
            )
        if unseen := unseen & self._handled:
            raise IngestError(
                f"The earlier message names {', '.join(sorted(unseen))}, which is now attached.",
                "Send it again, or remove that with /attached.",
            )
        waited = list(chips)
        if tasks := [chip.task for chip in waited if chip.task]:
            await asyncio.wait(tasks)
        if self.chips is not chips or any(chip.progress is not None for chip in waited):
            raise IngestError("The message was not sent, as its files were not all read.")
        return SessionMessage(text=text, files=self.files)

    def sent(self, message: SessionMessage) -> None:
        self.chips[:] = [chip for chip in self.chips if chip.file not in message.files]
        self._handled.clear()
        self._missed.clear()
        self._recalled.clear()
        self.row.show(self.chips)

    async def attach_mentions(self, text: str) -> list[str]:
        """Returns those that look like a file's name and are none. Other words are just text."""
        missing = []
        async with self._reading:
            for source in mentions(text):
                if source in self._handled or self._asks_agent(source, text):
                    continue
                if self._names_files(source):
                    await self.attach(source)
                    self._handled.add(source)
                elif Path(source).suffix and source not in self._missed:
                    missing.append(source)
        return missing

    async def attach(self, source: str) -> None:
        """A path, folder, glob or URL. Its files are read in the background."""
        found = await self._desk.attachments.expand(source, self._state.current_workspace)
        if found.notes:
            self._prompt.app.notify("\n".join(found.notes), severity="warning")
        for file in found.files:
            self.add(file)

    def add(self, file: SessionFile) -> None:
        before = next((chip.task for chip in reversed(self.chips) if chip.task), None)
        chip = Chip(file, progress=0)
        chip.task = asyncio.create_task(
            self._read(chip, self.chips, self._state.session_id, before)
        )
        self.chips.append(chip)
        self.row.show(self.chips)

    def remove(self, *chips: Chip) -> None:
        for chip in chips:
            if chip.task:
                chip.task.cancel()
        self.chips[:] = [chip for chip in self.chips if chip not in chips]
        self.row.show(self.chips)
        self.changed()

    def _asks_agent(self, source: str, text: str) -> bool:
        return text.startswith(f"@{source}") and source in self._desk.agents.ids()

    def _names_files(self, source: str) -> bool:
        path = typed_path(self._state.current_workspace, source)
        return bool(re.match("https?://", source)) or "*" in source or os.path.lexists(path)

    async def _read(
        self,
        chip: Chip,
        chips: list[Chip],
        session_id: str | None,
        after: asyncio.Task[None] | None,
    ) -> None:
        def report(fraction: float) -> None:
            chip.progress = fraction
            self.row.refresh()

        if after:
            await asyncio.wait([after])
        try:
            chip.file = await self._desk.attachments.add(chip.file, report)
            chip.progress = None
            if chips is not self.chips:
                self._add_to_draft(session_id, chip.file)
        except AgentdeskError as error:
            chips.remove(chip)
            self._prompt.app.notify(str(error), severity="error")
        chip.task = None
        self.row.show(self.chips)
        self.changed()

    def _add_to_draft(self, session_id: str | None, file: SessionFile) -> None:
        """For a file whose session was left while it was being read."""
        if session_id == self._state.session_id:
            self.chips.append(Chip(file))
            return
        draft = self._drafts.get(session_id)
        self._drafts.save(session_id, draft.model_copy(update={"files": [*draft.files, file]}))
