"""Builds the `Prompt` that an agent sends for a branch."""

from contextlib import aclosing
from typing import Any

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import MessageRole, SessionMessage, is_prompt
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.text import abridged
from agentdesk.engine.agent import Agent
from agentdesk.engine.context.history import History
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.engine.loop.generation import Generation
from agentdesk.engine.loop.guidance import Guidance
from agentdesk.engine.loop.notes import with_notes
from agentdesk.engine.loop.options import PLAIN, TurnOptions
from agentdesk.engine.loop.prompt_files import PromptFiles
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.toolset import AvailableTool, add_attachment_tools

_GO_ON = "Your reply was cut off. Go on from exactly where it stopped, repeating nothing."
_CONCLUDE = "You have thought enough. Give your answer now."
_THOUGHT_LIMIT = 8_000


class PromptBuilder:
    """What an agent would send for a branch, as that branch grows."""

    def __init__(
        self,
        agent: Agent,
        session: Session,
        tools: dict[str, AvailableTool],
        options: TurnOptions,
        history: History,
    ) -> None:
        self._agent = agent.spec
        self._session = session
        self._tools = tools
        self._actions: list[ToolSpec] = []
        self._options = options
        self._history = history
        choices = ["auto", "none", *(["required", *tools] if tools else [])]
        if options.action_choice not in choices:
            raise DefinitionError(
                f"The action choice {options.action_choice!r} names no tool of {agent.spec.id}.",
                f"Use one of: {', '.join(choices)}.",
            )

    async def prompt(
        self, model: ModelInfo, unfinished: SessionMessage | None = None, *, as_user: bool = False
    ) -> Prompt:
        """`unfinished` is a reply, not on the branch, that the model is to go on with."""
        normalised, options = await self._history.normalised(model), self._options
        if not (normalised.messages or as_user):
            raise DefinitionError("There is nothing to send yet.", "Add a message first.")
        if len(self._actions) != len(self._tools):
            self._actions = [available.tool.spec for available in self._tools.values()]
        found = (
            PromptFiles(self._session, self._agent).for_prompt() if self._agent.prompt_files else {}
        )
        files = [f"# {name}\n\n{text}" for name, text in found.items()]
        instructions = [self._agent.prompt, *files, *normalised.instructions, *options.described()]
        messages = normalised.messages + _resumption(unfinished, model)
        continuing = bool(unfinished and unfinished.text.strip())
        choice = "none" if continuing else self._action_choice()
        constraints: dict[str, Any] = {"action_choice": choice}
        if model.needs_guidance and choice == "auto" and not (as_user or unfinished):
            constraints |= Guidance(self._history, self._actions).constraints()
        # Validating would cost time in step with the session's length.
        return Prompt.model_construct(
            instructions="\n\n".join(filter(None, map(str.strip, instructions))),
            message=SessionMessage() if as_user else messages.pop(),
            context=messages,
            actions=self._actions,
            late_actions=self._late_actions(normalised),
            output_schema=None if continuing else options.output_schema,
            headers=dict(options.headers),
            continuing=continuing,
            as_user=as_user,
            **constraints,
        )

    def _late_actions(self, normalised: NormalisedHistory) -> dict[str, int]:
        """Those that a big file brought, until a summary takes the messages before it away."""
        place = normalised.first_cut_file
        if (
            not place
            or self._history.cut.start
            or normalised.messages[place].role != MessageRole.USER
        ):
            return {}
        brought = self._session.desk.attachments.tools_for(self._session.id)
        return {n: place for n in brought if n in self._tools and n not in self._agent.tools}

    def _action_choice(self) -> str:
        last, chosen = self._history.last_spoken, self._options.action_choice
        if chosen == "none" or (last and last.kind == "repair"):
            return "none"  # Servers hold a reply to a schema only when it can call nothing.
        return chosen if last and is_prompt(last) else "auto"


async def preview(
    agent: Agent,
    session: Session,
    tools: dict[str, AvailableTool],
    options: TurnOptions = PLAIN,
    draft: SessionMessage | None = None,
) -> Prompt:
    """What would be sent next, after `draft` if there is one. Nothing is generated.

    The session stays as it is, so a request that has outgrown the window is shown uncut.
    """
    history, attachments = History(session.store, session.id), session.desk.attachments
    tools = dict(tools)
    builder = PromptBuilder(agent, session, tools, options, history)
    await history.refresh()
    last = history.last_spoken
    if not draft and last and last.incomplete and not last.requested_actions:
        history.messages = [each for each in history.messages if each.depth < last.depth]
    if draft or not history.wants_reply:
        draft = await attachments.prepare(draft or SessionMessage())
        history.messages.append(draft.model_copy(update={"depth": history.length}))
    async with aclosing(session.desk.providers.connection(agent.spec, session.emit)) as connection:
        generation = Generation(session, agent.spec, connection, history)
        window = generation.window
        if noted := await with_notes(agent, session, tools, history, await window.model()):
            history.replace(noted)
        if await generation.fit_attachments(builder.prompt, store=False):
            add_attachment_tools(tools, session, [f for m in history.messages for f in m.files])
        prompt, _ = await window.measured(builder.prompt, await window.model())
        return prompt


def _resumption(unfinished: SessionMessage | None, model: ModelInfo) -> list[SessionMessage]:
    if unfinished and unfinished.text.strip():
        said, asked = unfinished.text, _GO_ON
    elif unfinished and unfinished.reasoning:
        limit = min(_THOUGHT_LIMIT, model.context_size or _THOUGHT_LIMIT)
        said, asked = f"My thoughts so far:\n{abridged(unfinished.reasoning, limit)}", _CONCLUDE
    else:
        return []
    return [SessionMessage(role=MessageRole.ASSISTANT, text=said), SessionMessage(text=asked)]
