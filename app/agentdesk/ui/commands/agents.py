"""Choosing and adding agents."""

from agentdesk.domain.errors import AgentdeskError, DefinitionError, NotFoundError
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import Choice
from agentdesk.service.agents import example_names, from_example
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.chat.status import model_or_server
from agentdesk.ui.dialogs.picker import Item, Picker


async def switch(chat: Chat, agent_id: str) -> None:
    if not chat.desk.agents.ids():
        return await add(chat, "")
    if chosen := agent_id or await pick_agent(chat, "Who answers?"):
        chat.assign((chat.choice or Choice()).switched_to(chosen))
        chat.screen.prompt.focus()


async def pick_agent(chat: Chat, title: str) -> str | None:
    items = [Item(each, each, _about(chat, each)) for each in chat.desk.agents.ids()]
    start = chat.choice.agent_id if chat.choice else None
    no_match = "No agent matches. /new-agent makes one."
    return await chat.app.ask(Picker(title, items, start=start, no_match=no_match))


async def add(chat: Chat, _: str) -> None:
    from agentdesk.ui.first_run.screen import FirstRunScreen

    if spec := await chat.app.ask(FirstRunScreen(chat.desk)):
        await switch(chat, spec.id)


async def example(chat: Chat, name: str) -> None:
    base = chat.spec
    if base is None:
        raise DefinitionError("An example agent needs a model.", "Choose one first, with /add.")
    items = [
        Item(each, each, from_example(each, each, base).description) for each in example_names()
    ]
    if chosen := name or await chat.app.ask(Picker("Example agents", items, verb="add")):
        spec = from_example(chosen, chat.desk.agents.free_id(chosen), base)
        chat.desk.agents.save(spec)
        await switch(chat, spec.id)
        chat.app.notify(f"Saved {spec.id}, with the tools {', '.join(map(str, spec.tools))}.")


async def model(chat: Chat, name: str) -> None:
    from agentdesk.service.agents import check_model, model_choices

    assert chat.choice and chat.spec
    before, local = chat.choice, None
    if not name:
        items = [Item(each, each) for each in await model_choices(chat.desk, chat.spec)]
        no_match = "No model matches. /model NAME takes one that is not listed."
        picker = Picker("Model", items, start=chat.spec.model, no_match=no_match)
        name = await chat.app.ask(picker) or ""
        local = False if chat.spec.base_url else None  # One from the server's list is the server's.
    if not name:
        return
    _override(chat, Overrides(model=name, local=local))
    if local is None:
        chosen = chat.choice
        try:
            await check_model(chat.desk, chat.spec)
        except NotFoundError:
            if chat.choice == chosen:
                chat.assign(before)
            raise


async def reasoning(chat: Chat, _: str) -> None:
    if chat.spec:
        _override(chat, Overrides(reasoning=not chat.spec.reasoning))
        chat.app.notify(f"Reasoning is {'on' if chat.spec.reasoning else 'off'} in this session.")


def _override(chat: Chat, changes: Overrides) -> None:
    assert chat.choice
    chat.assign(chat.choice.changed(chat.desk, changes))


def _about(chat: Chat, agent_id: str) -> str:
    try:
        spec = chat.desk.agents.get(agent_id)
    except AgentdeskError:
        return "its file has a mistake"
    return model_or_server(spec) or spec.type
