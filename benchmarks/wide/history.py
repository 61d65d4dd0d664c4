"""Cases in which much has been stored."""

import asyncio
import os
import select
import subprocess
import time
from statistics import median
from typing import TYPE_CHECKING

from benchmarks.wide import data
from benchmarks.wide.rig import COMMAND, END, Case, Rig, Timing

if TYPE_CHECKING:
    from benchmarks.wide.user import User

_LENGTH = 100
_LONG = data.session_id(0)
_QUERIES = {
    "a rare word": data.RARE,
    "a common word": "the",
    "one letter": "q",
    "Chinese": "北京",
    "a hyphenated run": "the-of-and-to-the-a",
}


async def _launch(rig: Rig, sessions: int) -> None:
    rig.use_store(data.store(sessions, _LENGTH))
    walls, cpus = zip(*(_launch_once() for _ in range(7)), strict=True)
    rig.timings.append(Timing("to the sidebar", "app", median(walls), min(cpus), None, None, ""))


def _launch_once() -> tuple[float, float]:
    ours, theirs = os.openpty()
    started, shown = time.perf_counter(), b""
    app = subprocess.Popen([COMMAND], stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        while b"Nothing waits" not in shown:
            assert select.select([ours], [], [], 30)[0], shown[-2000:]
            shown += os.read(ours, 1 << 16)
        wall = time.perf_counter() - started
    finally:
        app.kill()
    used = os.wait4(app.pid, 0)[2]
    return wall, used.ru_utime + used.ru_stime


async def _sessions(rig: Rig, count: int) -> None:
    rig.use_store(data.store(count, _LENGTH))
    async with rig.app() as user:
        for number in (count - 1, 7):
            await user.paste(f"/sessions {data.session_id(number)}")
            with rig.timed(f"switch to {'an old' if number == 7 else 'a new'} one", limit=0.1):
                user.keys("enter")
                await user.sees(f"S{number}M{_LENGTH - 1}x")
        with rig.timed("open the picker"):
            user.keys("ctrl+l")
            await user.dialog(f"T{count - 1}x")
        with rig.timed("narrow the picker", limit=0.1):
            await user.paste("t42x")
            await user.sees("T42x")
        await user.back()
        for name, query in _QUERIES.items():
            user.keys("ctrl+f")
            await user.dialog("Type words")
            await user.painted()
            picker = user.app.screen
            with rig.timed(f"search {name}", limit=0.1):
                await user.paste(query)
                await user.until(lambda: picker._shown_for == query)  # noqa: B023
                await user.painted()
            await user.back()
        with rig.timed("delete"):
            await user.send("/delete")
            await user.sees("Deleted")
            await _make_final(user, data.session_id(7))
    await rig.command("list", "sessions", "list")
    await rig.command("search a rare word", "sessions", "search", data.RARE)
    await rig.command("delete", "sessions", "delete", data.session_id(200))
    from agentdesk import Desk
    from agentdesk.service.sessions import Sessions

    sessions = Sessions(Desk.user())
    for name, query in _QUERIES.items():
        with rig.timed(f"search {name}", "library", limit=0.1):
            sessions.search(query)


async def _make_final(user: "User", session_id: str) -> None:
    """What the app does once the time to undo has passed."""
    chat = user.app.chat
    assert chat
    del chat.state.deleted[session_id]
    await asyncio.to_thread(chat.sessions.purge, session_id)


async def _long(rig: Rig, length: int) -> None:
    rig.use_store(data.store(1, length))
    rig.agent(context_size=128_000)
    rig.reply(f"This is long enough for a summary. {END}")
    last = f"S0M{length - 1}x"
    async with rig.app() as user:
        await user.paste(f"/sessions {_LONG}")
        with rig.timed("open", limit=0.1):
            user.keys("enter")
            await user.sees(last)
        with rig.timed("page up 20 times"):
            await user.press(*["pageup"] * 20)
        with rig.timed("to the top and back"):
            await user.press("ctrl+t", "home")
            await user.sees("S0M0x")
            await user.press("end")
            await user.sees(last)
        with rig.timed("resize twice"):
            await user.resize(80, 24)
            await user.resize(120, 40)
        await user.press("escape")
        for theme in [name for name in user.app.themes.names() if name != user.app.theme][:2]:
            await user.paste(f"/theme {theme}")
            with rig.timed(f"theme {theme}"):
                user.keys("enter")
                await user.until(lambda: user.app.theme == theme)  # noqa: B023
                await user.painted()
        with rig.timed("find"):
            await user.send(f"/find {data.RARE}")
            await user.sees("S0M2x")
        await user.press("escape")
        with rig.timed("first message"):
            await user.send("Go.")
            await user.answered(END, 120)
        rig.reply(f"{END}2")
        with rig.timed("second message"):
            await user.send("Go on.")
            await user.answered(f"{END}2")
    await rig.turn("next message", session_id=_LONG)


async def _no_window(rig: Rig, length: int) -> None:
    """Nobody has said how much the model can read, so all of the session is sent."""
    rig.use_store(data.store(1, length))
    async with rig.app(_LONG) as user:
        with rig.timed("first message"):
            await user.send("Go.")
            await user.answered(END, 120)


async def _export(rig: Rig, length: int) -> None:
    rig.use_store(data.store(1, length))
    for form in ("json", "markdown"):
        await rig.command(f"export {form}", "sessions", "export", _LONG, "--format", form)
    async with rig.app(_LONG) as user:
        for name in ("all.json", "all.md"):
            with rig.timed(f"export {name}"):
                await user.send(f"/export {rig.home / name}")
                await user.sees(f"{name}.", 120)
        with rig.timed("delete"):
            await user.send("/delete")
            await user.sees("Deleted")
            await _make_final(user, _LONG)
        with rig.timed("import all.json"):
            await user.send(f"/import {rig.home / 'all.json'}")
            await user.sees(f"S0M{length - 1}x", 300)


async def _import(rig: Rig, megabytes: int) -> None:
    async with rig.app() as user:
        with rig.timed("import, while typing"):
            await user.send(f"/import {data.chatgpt_export(megabytes)}")
            while "Imported" not in user.text:
                await user.press("a")
                await user.rest(1)


async def _import_headless(rig: Rig, megabytes: int) -> None:
    path = data.chatgpt_export(megabytes)
    await rig.command("import", "sessions", "import", str(path))
    await rig.command("import again", "sessions", "import", str(path))


def _many(sessions: int) -> object:
    return data.store(sessions, _LENGTH)


def _one(length: int) -> object:
    return data.store(1, length)


CASES = {
    "launch": Case(_launch, (0, 5000), "sessions", _many, growth=1.1),
    "sessions": Case(_sessions, (500, 5000), "sessions", _many),
    "long": Case(_long, (10_000, 100_000), "messages", _one),
    "no-window": Case(_no_window, (10_000, 100_000), "messages", _one),
    "export": Case(_export, (10_000, 100_000), "messages", _one),
    "chatgpt": Case(_import, (5, 50), "MB", data.chatgpt_export),
    "chatgpt-500": Case(_import, (50, 500), "MB", data.chatgpt_export, usual=False),
    "chatgpt-command": Case(_import_headless, (5, 50), "MB", data.chatgpt_export),
}
