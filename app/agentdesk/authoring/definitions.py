"""`@agent`: a definition, from which any number of agents are started."""

import inspect
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, overload

from pydantic import Field, SecretStr

from agentdesk.authoring.logs import Log, settled
from agentdesk.authoring.started import OnMessage, StartedAgent
from agentdesk.domain.assignments import SessionSpec
from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.tools import Tool
from agentdesk.domain.values import Value
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import Assignment, check_agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session

Tools = Iterable[Tool | ToolSpec | str]


class Model(Value):
    """A model and the way to reach it, apart from any agent."""

    provider: str = "llamacpp"
    name: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Passed to the server as they stand, such as `temperature`."""
    base_url: str | None = None
    api_key: SecretStr | None = Field(default=None, exclude=True)
    api_key_env: str | None = None

    def agent_spec(self) -> AgentSpec:
        """The spec of a plain agent on this model."""
        return AgentSpec(
            type=self.provider,
            model=self.name,
            sampling=self.parameters,
            base_url=self.base_url,
            api_key=self.api_key,
            api_key_env=self.api_key_env,
        )


class AgentDefinition:
    """A prompt, tools, and a callback for each answer. A tool may be given by its name."""

    def __init__(
        self,
        prompt: str,
        on_message: OnMessage | None = None,
        tools: Tools = (),
        name: str = "agent",
    ) -> None:
        self.prompt = prompt
        self.on_message = on_message
        self.tools = list(tools)
        self.name = name

    async def start(
        self,
        model: Model | AgentSpec,
        *,
        id: str | None = None,
        log: Log | None = None,
        desk: Desk | None = None,
    ) -> StartedAgent:
        """A known `id` resumes: from the `log` if there is one, else from the desk.

        An `AgentSpec` in place of a model also brings its rules and its tools.
        """
        if not isinstance(model, Model | AgentSpec):
            raise DefinitionError(f"A {type(model).__name__} is no Model.", "Give Model(name=...).")
        if not (log is None or isinstance(log, Log)):
            raise DefinitionError("A log needs the methods `context` and `append`.")
        base = model.agent_spec() if isinstance(model, Model) else model
        named = [*base.tools, *(each for each in self.tools if isinstance(each, str))]
        spec = base.model_copy(update={"id": self.name, "prompt": self.prompt, "tools": named})
        runner = Agent(spec).add_tools(each for each in self.tools if not isinstance(each, str))
        agent_id, desk = str(id or uuid.uuid4()), Desk.or_default(desk)
        check_agent(runner, desk)
        session = await self._session(agent_id, log, desk)
        return StartedAgent(agent_id, Assignment(runner, session), log, self.on_message)

    async def _session(self, agent_id: str, log: Log | None, desk: Desk) -> Session:
        """The stored session is kept while it agrees with the log, and with it any waiting call."""
        key = f"started:{self.name}:{agent_id}"
        logged = [] if log is None else await settled(log.context(agent_id))
        spec = SessionSpec.parse({"messages": logged}, "The log")
        try:
            session = await Session.open(desk.store.recall(key) or "", desk)
            if log is None or (spec.messages and _same(spec.messages[-1], session.last())):
                return session
        except NotFoundError:
            pass
        session = await Session.from_spec(spec, desk)
        desk.store.remember(key, session.id)
        return session


def _same(logged: SessionMessage, stored: SessionMessage | None) -> bool:
    mark = {"id", "depth", "created_at", "text"}
    return stored is not None and logged.model_dump(include=mark) == stored.model_dump(include=mark)


@overload
def agent(
    on_message: OnMessage, /, *, prompt: str | None = None, tools: Tools = ()
) -> AgentDefinition: ...
@overload
def agent(
    *, prompt: str | None = None, tools: Tools = ()
) -> Callable[[OnMessage], AgentDefinition]: ...
def agent(
    on_message: OnMessage | None = None, /, *, prompt: str | None = None, tools: Tools = ()
) -> Any:
    """Define an agent by a function: its docstring is the prompt, and it is given each answer."""
    if on_message is None:
        return partial(agent, prompt=prompt, tools=tools)
    try:
        inspect.signature(on_message).bind("agent", "message")
    except TypeError:
        raise DefinitionError(
            f"@agent takes a function of (agent, message), which {on_message!r} is not."
        ) from None
    if prompt is None:
        prompt = inspect.getdoc(on_message) or ""
    return AgentDefinition(prompt, on_message, tools, getattr(on_message, "__name__", "agent"))
