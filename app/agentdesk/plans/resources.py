"""Loads a session's resources, and sends each where the plan wants it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentdesk.domain.decoding import decode_with_notes
from agentdesk.domain.delimited import DelimitedText
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.events import WarningEvent
from agentdesk.domain.files import SessionFile
from agentdesk.engine.attachments.adding import content_of, downloaded
from agentdesk.net.urls import is_url
from agentdesk.plans.access import Access
from agentdesk.plans.calls import Material
from agentdesk.plans.coverage import text_of
from agentdesk.plans.format import PlanResource, PlanSession, PlanTransformer
from agentdesk.plans.scope import Scope, code_in
from agentdesk.plans.templates import as_text
from agentdesk.plans.transformers import transform
from agentdesk.plans.uses import reached
from agentdesk.plans.work import Work
from agentdesk.system.threads import in_thread


@dataclass(frozen=True)
class Loaded:
    scope: Scope
    first: Material = field(default_factory=Material)
    """For the session's first message."""
    last: Material = field(default_factory=Material)
    """For its `prompt`."""


class Resources:
    def __init__(self, work: Work, session: PlanSession) -> None:
        self.files: list[str] | None = None
        """What the glob matches that the session iterates over, if it has one."""
        self._plan, self._desk, self._session = work.run.plan, work.run.desk, session
        self._listener = work.run.listener
        self._access = Access(work.run, work.agent.spec)
        self._glob: PlanResource | None = None
        self._own: list[PlanResource] = []

    async def load_shared(self, work: Work, scope: Scope) -> Loaded:
        """Those that are the same for all iterations."""
        loaded = Loaded(scope)
        for each in self._session.resources:
            if re.search(r"\bit\b", reached(self._plan, self._session, [code_in(each.identifier)])):
                self._own.append(each)
                continue
            identifier = loaded.scope.render(each.identifier)
            if self._is_glob(identifier) and not (self._session.iterate_on or self._glob):
                self._glob, self.files = each, await self._access.matches(work, identifier)
                self._own.append(each)
            else:
                loaded = await self._load(work, each, identifier, loaded)
        return loaded

    async def load_own(self, work: Work, loaded: Loaded) -> Loaded:
        """Those that depend on `it`."""
        for each in self._own:
            name = work.step.item if each is self._glob else loaded.scope.render(each.identifier)
            loaded = await self._load(work, each, name, loaded)
        return loaded

    def _is_glob(self, identifier: str) -> bool:
        return not is_url(identifier) and self._access.is_glob(identifier)

    async def _load(
        self, work: Work, resource: PlanResource, identifier: str, loaded: Loaded
    ) -> Loaded:
        several = self._is_glob(identifier)
        names = await self._access.matches(work, identifier) if several else [identifier]
        found = {name: await self._fetch(work, resource, name, loaded.scope) for name in names}
        if resource.into == "vars":
            name = resource.var_for(identifier)
            value = found if several else found[identifier]
            return replace(loaded, scope=loaded.scope.with_data(name, value))
        files = list(found.values())
        told = f"{', '.join(file.file_name for file in files)}: {resource.description}"
        partial = [file.id for file in files if resource.partial]
        material = Material([told] if resource.description else [], files, partial)
        if resource.into == "prompt":
            return replace(loaded, last=loaded.last + material)
        return replace(loaded, first=loaded.first + material)

    async def _fetch(self, work: Work, resource: PlanResource, name: str, scope: Scope) -> Any:
        if not is_url(name):
            path = await self._access.file(work, name)
            return await self._read(resource, path, Path(name).name, scope)
        url = await self._access.url(work, name)
        async with downloaded(url, same_origin=True) as (path, file_name):
            return await self._read(resource, path, file_name, scope)

    async def _read(self, resource: PlanResource, path: Path, name: str, scope: Scope) -> Any:
        """A value for `vars`, or else an attachment."""
        transformers = [t for t in self._plan.transformers if t.on_resource == resource.identifier]
        if not transformers and resource.into != "vars":
            return await self._desk.attachments.add(SessionFile(path=path, file_name=name))
        text, notes = await in_thread(self._text, resource, path, name, transformers)
        for note in notes:
            self._listener(WarningEvent(f"{name}: {note}"))
        if transformers and transformers[0].parser == "csv":
            await self._warn_of_title(text, name)
        value = await in_thread(transform, text, transformers, scope)
        if resource.into == "vars":
            return value
        data = (await in_thread(as_text, value)).strip().encode(errors="replace")
        return await self._desk.attachments.add_bytes(data or b"It is empty.", f"{name}.txt")

    def _text(
        self, resource: PlanResource, path: Path, name: str, transformers: list[PlanTransformer]
    ) -> tuple[str, list[str]]:
        """A text file as it is written, so that it can be parsed, and notes on the reading."""
        data = content_of(path)
        if not data.startswith(b"%PDF-") and (found := decode_with_notes(data)):
            return found.text.replace("\r\n", "\n").replace("\r", "\n"), found.notes
        if transformers and (parser := transformers[0].parser):
            raise DefinitionError(
                f"{name} is not a text file, which `parser: {parser}` needs.",
                f"Save it as {parser.upper()}.",
            )
        document = self._desk.plugins.ingest(path, name)
        return text_of(document, name, partial=resource.partial), document.notes

    async def _warn_of_title(self, text: str, name: str) -> None:
        """The rows are kept, since a file without a header may look the same."""
        if count := (await in_thread(DelimitedText, text)).title_rows:
            why = f"{name} seems to have a title above its header."
            self._listener(WarningEvent(f"{why} The jmesPath `[{count + 1}:]` skips both."))
