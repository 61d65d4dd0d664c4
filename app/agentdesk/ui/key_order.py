"""Makes keys take effect in the order in which they were pressed, even in a burst over ssh.

Textual hands a whole burst to the widget that has the focus, and runs bindings on other queues.
"""

import asyncio
import time
from contextlib import suppress

from textual import events

from agentdesk.ui.chat.screen import ChatScreen

_HOLD_SECONDS = 0.5
"""The longest that keys wait for the action before them, or an action for the keys."""
_POLL_SECONDS = 0.002


async def take_key(main: ChatScreen, event: events.Key) -> bool:
    """A key that may move the focus acts here, so that the rest of a burst follows it."""
    app, screen = main.app, main.app.screen
    if screen is main and not event.is_forwarded and (added := main.keys.added_action(event.key)):
        await act_in_turn(main, added)
        return True
    in_pane = screen is main and main.focused is not main.prompt
    tabs_in_dialog = screen is not main and event.key in ("tab", "shift+tab")
    if event.is_forwarded or not (in_pane or tabs_in_dialog):
        return False
    if not (active := screen.active_bindings.get(event.key)):
        if event.character == "/":  # In a pane, the letters of a /command would decide things.
            main.set_focus(main.prompt)
        return False
    if not (in_pane or active.node is screen):
        return False
    return await app.run_action(active.binding.action, active.node)


async def act_in_turn(main: ChatScreen, action_id: str) -> None:
    """Later keys wait, so that they reach the dialog or the session that this action opens."""
    app = main.app
    if main.commands.actions[action_id].scope in (
        "app",
        "screen",
    ):  # A pane's keys are in order already.
        with suppress(TimeoutError):
            await asyncio.wait_for(_earlier_keys(main), _HOLD_SECONDS)
    screen, others = app.screen, set(app.workers)
    main.commands.act(action_id)
    started, deadline = set(app.workers) - others, time.monotonic() + _HOLD_SECONDS
    while time.monotonic() < deadline and not all(each.is_finished for each in started):
        top = app.screen
        if top is not screen and top.is_mounted and (top.focused or not top.focus_chain):
            break
        await asyncio.sleep(_POLL_SECONDS)


async def _earlier_keys(main: ChatScreen) -> None:
    """Returns once they have taken effect, and a message that they sent has been stored."""
    for node in main.app.focused.ancestors_with_self[:-1] if main.app.focused else ():
        reached = asyncio.Event()
        if node.call_later(reached.set):
            await reached.wait()
    await asyncio.sleep(_POLL_SECONDS)  # The worker that sends has yet to begin.
    async with main.sending:
        pass
