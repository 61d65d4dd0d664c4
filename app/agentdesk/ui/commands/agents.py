"""Choosing and adding agents."""

from agentdesk.domain.errors import AgentdeskError, DefinitionError, NotFoundError
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import Choice
from agentdesk.engine.desk import Desk
from agentdesk.service.agents import check_model, example_names, from_example, model_choices
from agentdesk.service.engine_thread import EngineThread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status import model_or_server
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.dialogs.picker import Item, Picker


async def switch(
    app: BaseApp,
    state: ChatState,
    desk: Desk,
    view: SessionView,
    prompt: PromptBox,
    commands: CommandRunner,
    agent_id: str,
) -> None:
    if not desk.agents.ids():
        await commands.call(add)
        return
    if chosen := agent_id or await pick_agent(app, state, desk, "Who answers?"):
        prompt.focus()
        await view.assign((state.choice or Choice()).switched_to(chosen))


async def pick_agent(app: BaseApp, state: ChatState, desk: Desk, title: str) -> str:
    """Empty if the user backs out."""
    items = [Item(each, each, _about(desk, each)) for each in desk.agents.ids()]
    start = state.choice.agent_id if state.choice else None
    no_match = "No agent matches. /new-agent makes one."
    return await app.ask(Picker(title, items, start=start, no_match=no_match)) or ""


async def add(app: BaseApp, desk: Desk, commands: CommandRunner) -> None:
    from agentdesk.ui.first_run.screen import FirstRunScreen

    if spec := await app.ask(FirstRunScreen(desk)):
        await commands.call(switch, spec.id)


async def example(
    app: BaseApp, state: ChatState, desk: Desk, commands: CommandRunner, name: str
) -> None:
    base = state.spec
    if base is None:
        raise DefinitionError("An example agent needs a model.", "Choose one first, with /add.")
    items = [
        Item(each, each, from_example(each, each, base).description) for each in example_names()
    ]
    if chosen := name or await app.ask(Picker("Example agents", items, verb="add")):
        spec = from_example(chosen, desk.agents.free_id(chosen), base)
        desk.agents.save(spec)
        await commands.call(switch, spec.id)
        app.notify(f"Saved {spec.id}, with the tools {', '.join(map(str, spec.tools))}.")


async def model(
    app: BaseApp, state: ChatState, desk: Desk, engine: EngineThread, view: SessionView, name: str
) -> None:
    assert state.choice and state.spec
    before, local = state.choice, None
    if not name:
        items = [Item(each, each) for each in await engine.run(model_choices, desk, state.spec)]
        no_match = "No model matches. /model NAME takes one that is not listed."
        name = (
            await app.ask(Picker("Model", items, start=state.spec.model, no_match=no_match)) or ""
        )
        local = False if state.spec.base_url else None  # One from a server's list is the server's.
    if not name:
        return
    await view.assign(state.choice.changed(desk, Overrides(model=name, local=local)))
    if local is None:
        chosen = state.choice
        try:
            await engine.run(check_model, desk, state.spec)
        except NotFoundError:
            if state.choice == chosen:
                await view.assign(before)
            raise


async def reasoning(app: BaseApp, state: ChatState, desk: Desk, view: SessionView) -> None:
    if state.choice and state.spec:
        thinks = not state.spec.reasoning
        await view.assign(state.choice.changed(desk, Overrides(reasoning=thinks)))
        app.notify(f"Reasoning is {'on' if thinks else 'off'} in this session.")


def _about(desk: Desk, agent_id: str) -> str:
    try:
        spec = desk.agents.get(agent_id)
    except AgentdeskError:
        return "its file has a mistake"
    return model_or_server(spec) or spec.type
