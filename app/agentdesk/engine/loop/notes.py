"""The notes that go with a message. They are stored with it, so later requests begin alike."""

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.limits import result_limit
from agentdesk.domain.messages import MessageRole, Note, SessionMessage
from agentdesk.domain.providers import ModelInfo
from agentdesk.engine.agent import Agent
from agentdesk.engine.context.history import History
from agentdesk.engine.loop import environment
from agentdesk.engine.loop.guidance import Guidance
from agentdesk.engine.loop.prompt_files import PromptFiles
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.toolset import AvailableTool
from agentdesk.system.threads import in_thread


async def with_notes(
    agent: Agent,
    session: Session,
    tools: dict[str, AvailableTool],
    history: History,
    model: ModelInfo,
) -> SessionMessage | None:
    """The message that is to be answered, with what the model has not been told. None: nothing."""
    last = history.last_spoken
    if last is None or last.depth < history.cut.start:
        return None
    notes, window = [], model.context_size
    if last.role == MessageRole.USER:
        if any(
            available.tool.spec.workspace_use not in (None, "compute")
            for available in tools.values()
        ):
            notes += await in_thread(_environment, agent, session, history, window)
        files = PromptFiles(session, agent.spec).for_prompt() if agent.spec.prompt_files else {}
        notes += [Note(topic=name, is_file=True) for name in files]
    elif last.role == MessageRole.TOOL and agent.spec.prompt_files:
        done = [call for call in _last_round(history) if call.state is CallState.DONE]
        paths = [path for call in done for path in call.review.reads + call.review.writes]
        files = PromptFiles(session, agent.spec).for_paths(paths, result_limit(window))
        notes += [Note(topic=name, text=text, is_file=True) for name, text in files.items()]
    if model.needs_guidance:
        guidance = Guidance(history, [each.tool.spec for each in tools.values()])
        reminder = guidance.reminder() if last.role == MessageRole.TOOL else guidance.advice()
        notes += [Note(topic="", text=reminder)] if reminder else []
    told = [*history.notes.values(), *last.notes]
    if not (news := [note for note in notes if note not in told]):
        return None
    merged = {note.topic: note for note in last.notes + news}
    return last.model_copy(update={"notes": list(merged.values())})


def _environment(
    agent: Agent, session: Session, history: History, window: int | None
) -> list[Note]:
    workspace = session.info.workspace
    facts = environment.facts(workspace)
    # The listing is given once. From then on the model has its tools, and their results.
    if environment.FILES not in history.notes:
        looking = ToolCall(tool_name="list_files", workspace=str(workspace))
        permissions = CallContext(session, agent, looking).permissions
        if listing := environment.listing(workspace, permissions, window):
            facts[environment.FILES] = listing
    return [Note(topic=topic, text=text) for topic, text in facts.items()]


def _last_round(history: History) -> list[ToolCall]:
    replies = (each for each in history.newest_first() if each.role == MessageRole.ASSISTANT)
    return next(replies, SessionMessage()).requested_actions
