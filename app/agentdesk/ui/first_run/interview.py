"""From a chosen offer to an agent, asking for whatever is still missing."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agentdesk.domain.errors import DefinitionError, ProviderError
from agentdesk.domain.progress import Progress, Report
from agentdesk.domain.specs import AgentSpec
from agentdesk.local.discovery import ServerOffer, identify
from agentdesk.local.gguf_files import read_metadata
from agentdesk.local.library import names_a_file, resolve_model
from agentdesk.local.offers import DownloadOffer, FileOffer
from agentdesk.local.pull import pull_model
from agentdesk.net.http import is_loopback
from agentdesk.ui.dialogs.dialog import Ask, Dialog
from agentdesk.ui.first_run.offer_list import Offer, Other
from agentdesk.ui.first_run.questions import model_question

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk


@dataclass
class Interview:
    """Each step gives None if the user backs out, and raises AgentdeskError if it fails."""

    desk: "Desk"
    ask: Callable[[Dialog[str]], Awaitable[str | None]]
    report: Report
    # What was typed is offered again, so that a slip can be corrected.
    _url: str = ""
    _name: str = ""

    async def agent_for(self, offer: Offer) -> AgentSpec | None:
        match offer:
            case ServerOffer():
                return await self._server(offer.url)
            case FileOffer():
                return await self._local(offer.model)
            case DownloadOffer():
                return await self._download(offer.name)
            case Other.OPENAI:
                self._waiting_for("OpenAI")
                spec = AgentSpec(type="openai")
                return await self._with_model(
                    spec, "OpenAI", await self.desk.providers.list_models(spec)
                )
            case Other.URL:
                return await self._any_url()
            case Other.NAME:
                return await self._any_name()

    async def _any_url(self) -> AgentSpec | None:
        explanation = "The address of a llama.cpp server, or of any OpenAI-compatible API."
        url = await self.ask(Ask("Server", explanation, self._url, "http://127.0.0.1:8080"))
        if not url:
            return None
        self._url = url
        spec = AgentSpec.parse({"base_url": url if "://" in url else f"http://{url}"}, "The URL")
        return await self._server(spec.base_url or url)

    async def _any_name(self) -> AgentSpec | None:
        explanation = "The path of a GGUF file, or a Hugging Face repository to download."
        example = "~/models/my.gguf  or  OWNER/REPO:Q4_K_M"
        name = await self.ask(Ask("Model", explanation, self._name, example))
        if not name:
            return None
        # A file that is dropped on a terminal arrives in quotes.
        self._name = name = name.strip("'\"")
        return await (self._local(name) if names_a_file(name) else self._download(name))

    async def _local(self, name: str) -> AgentSpec:
        model = await asyncio.to_thread(resolve_model, self.desk.folders, name)
        await asyncio.to_thread(read_metadata, model.path)
        return AgentSpec(model=name if model.repo else str(model.path))

    async def _download(self, name: str) -> AgentSpec:
        self._waiting_for("Hugging Face")
        return AgentSpec(model=(await pull_model(self.desk.folders, name, self.report)).name)

    async def _server(self, url: str) -> AgentSpec | None:
        self._waiting_for(url)
        server = await identify(url)
        variable: str | None = ""
        # Some services list their models to anyone, and want a key only for a chat.
        if server.wants_key or not is_loopback(url):
            need = (
                "This server wants a key." if server.wants_key else "Leave this empty for no key."
            )
            explanation = f"Name the environment variable that holds the key. {need}"
            variable = await self.ask(Ask("Key", explanation, placeholder="MY_API_KEY"))
        if variable is None or (server.wants_key and not variable):
            return None
        if variable:
            # The answer is never repeated, in case it is the key itself.
            if not (key := os.environ.get(variable, "").strip()):
                raise DefinitionError(
                    "No environment variable of that name is set.",
                    "Export the key, start agentdesk again, and give the variable's name.",
                )
            self._waiting_for(url)
            server = await identify(url, key)
            if server.wants_key:
                raise ProviderError(f"{url} refused the key in {variable}.", "Check the key.")
        spec = AgentSpec(type=server.type, base_url=url, api_key_env=variable or None)
        if server.type == "llamacpp" and len(server.models) <= 1:
            # With no name, the agent follows whichever model the server is started with.
            return spec
        return await self._with_model(spec, url, server.models)

    async def _with_model(
        self, spec: AgentSpec, server: str, models: Sequence[str]
    ) -> AgentSpec | None:
        if not models:
            model = await self.ask(Ask("Which model?", f"{server} lists none. Name one."))
        else:
            model = await self.ask(model_question(server, models)) if models[1:] else models[0]
        return spec.model_copy(update={"model": model}) if model else None

    def _waiting_for(self, server: str) -> None:
        self.report(Progress(f"Asking {server}…", 0, 0))
