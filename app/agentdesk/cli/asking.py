"""Asking about calls inline. A decision goes through the inbox, as one from anywhere else does."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import click

from agentdesk.cli.calls import as_json, details, heading, quoted
from agentdesk.cli.output import say
from agentdesk.cli.terminal import Terminal
from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError, StaleDecisionError, StoreError
from agentdesk.domain.json_schema import parse_json
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import Scope, needs_a_person, proposed_rules
from agentdesk.engine.session.session import Session
from agentdesk.system.threads import in_thread

_LEAVE = {"l": "leave in inbox"}


class Asker:
    """Asks the user at the terminal about calls that wait."""

    def __init__(
        self, desk: Desk, terminal: Terminal, aside: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """`aside` keeps other output off a question."""
        self._states = desk.call_states
        self._inbox = desk.inbox
        self._terminal = terminal
        self._aside = aside
        self._one_at_a_time = asyncio.Lock()
        self._meanwhile: dict[tuple[str, CallState, int], asyncio.Task[bool]] = {}
        self._left = False

    async def ask_next(self, session: Session) -> bool:
        """Whether a call was decided. A tool's question goes before the tool's own call."""
        waiting = filter(needs_a_person, session.waiting_calls())
        call = min(waiting, key=lambda call: not call.parent_id, default=None)
        return call is not None and await self._ask(call)

    def ask_meanwhile(self, call: ToolCall) -> bool:
        """Ask while other work goes on. False once it is clear that no answer will come."""
        if (key := (call.id, call.state, call.revision)) not in self._meanwhile:
            self._meanwhile[key] = asyncio.create_task(self._ask(call))
        asking = self._meanwhile[key]
        return not asking.done() or asking.result()

    async def _ask(self, call: ToolCall) -> bool:
        async with self._one_at_a_time:
            if self._left:
                return False
            with self._aside():
                dialogue = asyncio.create_task(self._dialogue(call))
                elsewhere = asyncio.create_task(self._states.changed([call], lambda _: True))
                try:
                    await asyncio.wait([dialogue, elsewhere], return_when=asyncio.FIRST_COMPLETED)
                    if dialogue.done():
                        self._left = not dialogue.result()
                        return not self._left
                    elsewhere.result()
                finally:
                    dialogue.cancel()
                    elsewhere.cancel()
                    await asyncio.wait([dialogue, elsewhere])
                say("It was decided elsewhere.")
                return True

    async def _dialogue(self, call: ToolCall) -> bool:
        """False if the call is left in the inbox."""
        say(heading(call), fg="yellow", bold=True)
        say(details(call))
        await self._terminal.settle()
        step = self._answer if call.state is CallState.AWAITING_RESULT else self._decide
        while True:
            try:
                if await step(call):
                    return True
            except EOFError:
                return False
            except StaleDecisionError as error:
                say(str(error))
                return True
            except (DefinitionError, StoreError, click.ClickException) as error:
                say(str(error), fg="red")

    async def _answer(self, call: ToolCall) -> bool:
        text = await self._terminal.line("Answer (Enter alone for other choices): ")
        if text.strip():
            await self._inbox.answer(call.id, text)
            return True
        key = await self._choose({"a": "answer", "n": "decline"} | _LEAVE)
        return key == "n" and await self._deny(call)

    async def _decide(self, call: ToolCall) -> bool:
        """False if the user thought better of a choice, and is to be asked again."""
        match await self._choose(self._choices(call)):
            case "y":
                self._inbox.approve(call.id, revision=call.revision)
            case "s":
                return await self._allow(call, "session", "for this session")
            case "a":
                return await self._allow(call, "agent", f"for {self._inbox.saved_agent(call)}")
            case "e":
                return await self._edit(call)
            case "r":
                if not (text := await self._terminal.line("The result, for the model: ")):
                    return False
                await self._inbox.answer(call.id, text)
            case _:
                return await self._deny(call)
        return True

    def _choices(self, call: ToolCall) -> dict[str, str]:
        if call.state is CallState.INTERRUPTED:
            return {"y": "run it again", "r": "give its result", "n": "drop it"} | _LEAVE
        choices = {"y": "once"}
        if proposed_rules(call):
            choices["s"] = "session"
            if self._inbox.saved_agent(call):
                choices["a"] = "always"
        return choices | {"e": "edit", "n": "deny"} | _LEAVE

    async def _choose(self, choices: dict[str, str]) -> str:
        """There is no default, so Enter alone decides nothing. Leaving is the same as Ctrl+D."""
        menu = "  ".join(f"[{key}] {label}" for key, label in choices.items())
        key = ""
        while key not in choices:
            typed = (await self._terminal.line(f"{menu}: ")).strip().lower()
            key = {"yes": "y", "no": "n"}.get(typed, typed)
        if key in _LEAVE:
            raise EOFError
        return key

    async def _deny(self, call: ToolCall) -> bool:
        reason = await self._terminal.line("A reason for the model (optional): ")
        self._inbox.deny(call.id, reason.strip(), revision=call.revision)
        return True

    async def _allow(self, call: ToolCall, scope: Scope, where: str) -> bool:
        rules = proposed_rules(call)
        say(f"Allow {where}:\n" + "\n".join(map(quoted, rules)))
        key = await self._choose({"y": "yes", "e": "write another rule", "n": "back"})
        if key == "e":
            rules = [await self._terminal.line("The rule: ")]
        if key != "n":
            self._inbox.approve_with_rules(call, rules, scope)
        return key != "n"

    async def _edit(self, call: ToolCall) -> bool:
        say("Type a new value, or press Enter to keep one.")
        arguments = {name: await self._value(name, old) for name, old in call.arguments.items()}
        say(quoted(as_json(arguments)))
        if await self._choose({"y": "run it with these", "n": "back"}) == "n":
            return False
        self._inbox.approve(call.id, arguments, revision=call.revision)
        return True

    async def _value(self, name: str, old: Any) -> Any:
        if isinstance(old, str) and "\n" in old:
            say(f"{name} has several lines.")
            if await self._choose({"e": "open it in your editor", "k": "keep it"}) == "k":
                return old
            edited = await in_thread(lambda: click.edit(old))
            return old if edited is None else edited
        say(quoted(old if isinstance(old, str) else as_json(old)))
        if not (typed := await self._terminal.line(f"{name}: ")):
            return old
        return typed if isinstance(old, str) else parse_json(typed, name)
