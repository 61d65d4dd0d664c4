import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from textual.app import App

from agentdesk.domain.calls import CallReview, CallState, Preview, ToolCall
from agentdesk.domain.events import (
    CallEvent,
    MessageEvent,
    ReasoningDelta,
    RewriteEvent,
    TextDelta,
)
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.ui.transcript.view import Transcript


def user(text, **fields):
    return SessionMessage(text=text, **fields)


def reply(text="", **fields):
    return SessionMessage(role="assistant", text=text, agent_id="coder", model="tiny", **fields)


def call(**fields):
    review = CallReview(summary="ls", previews=[Preview(text="ls -l", language="bash")])
    return ToolCall(tool_name="shell", review=review, **fields)


class Stored:
    def __init__(self, *messages):
        self.all = []
        self.alternatives = {}
        for message in messages:
            self.add(message)

    def add(self, message):
        depth = len(self.all)
        self.all.append(message.model_copy(update={"depth": depth, "id": message.id or depth + 1}))
        return self.all[-1]

    def length(self):
        return len(self.all)

    def messages(self, start, stop):
        return self.all[start:stop]

    def siblings(self, message):
        return self.alternatives.get(message.depth, (1, 1))


class Numbered(Stored):
    read = 0

    def length(self):
        return 100_000

    def messages(self, start, stop):
        self.read += stop - start
        return [user(f"number {n}", depth=n, id=n + 1) for n in range(start, stop)]


class Desk(App):
    def __init__(self):
        super().__init__()
        self.view = Transcript()
        self.posted = []

    def compose(self):
        yield self.view

    def record(self, message):
        self.posted.append(message)

    on_transcript_copy = on_transcript_open_link = record
    on_transcript_open_call = on_transcript_switch_branch = record

    @property
    def rows(self):
        return [strip.text for strip in self.view.render_lines(self.view.size.region)]

    @property
    def lines(self):
        return [line for row in self.rows if (line := row[1:-1].strip())]

    def at(self, text):
        return next((row.index(text), y) for y, row in enumerate(self.rows) if text in row)

    async def shows(self, text):
        async with asyncio.timeout(20):
            while not any(text in row for row in self.rows):
                await asyncio.sleep(0.01)


@asynccontextmanager
async def desk(source, size=(60, 12)):
    app = Desk()
    async with app.run_test(size=size) as pilot:
        app.view.show(source)
        yield app, pilot


def test_an_empty_transcript_imports_nothing_heavy():
    program = """
import sys
from textual.app import App
from agentdesk.ui.transcript.view import Transcript
class Empty(App):
    def compose(self): yield Transcript()
    def on_ready(self): self.exit()
Empty().run(headless=True)
print([name for name in ("pydantic", "markdown_it", "pygments.lexer") if name in sys.modules])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr


async def test_the_empty_text_is_centred_until_a_message_comes():
    async with desk(None) as (app, _):
        app.view.empty_text = "Say [b hello"
        assert app.at("Say [b hello") == (24, 5)
        assert app.view.current is None
        app.view.apply(MessageEvent(user("hi [/x] \x1b]52;c;x\x07")))
        assert app.lines == ["you  hi [/x] ␛]52;c;x␇"]


async def test_a_huge_session_is_read_only_where_it_is_shown():
    source = Numbered()
    async with desk(source) as (app, pilot):
        assert app.lines[-1] == "you  number 99999"
        await pilot.press("home")
        assert app.lines[0] == "you  number 0"
        app.view.jump_to(50_000)
        assert app.lines[0] == "you  number 50000"
        await pilot.press("pagedown", "pageup")
        assert app.lines[0] == "you  number 50000"
        assert source.read < 200


async def test_the_scrollbar_can_be_dragged():
    async with desk(Numbered(), (60, 11)) as (app, pilot):
        await pilot.mouse_down(offset=(59, 10))
        await pilot.hover(offset=(59, 5))
        await pilot.mouse_up(offset=(59, 5))
        assert "you  number 50000" in app.lines
        assert app.at("▐") == (59, 5)


async def test_a_stream_is_followed_only_from_the_bottom():
    source = Stored(user("go"))
    async with desk(source) as (app, pilot):
        app.view.apply(MessageEvent(source.add(reply("held ", incomplete=True)), streaming=True))
        app.view.apply(TextDelta("".join(f"line {n}\n\n" for n in range(30))))
        await app.shows("line 29")
        await pilot.press("pageup")
        reading = app.lines
        app.view.apply(TextDelta("the end"))
        app.view.reload()
        assert app.lines == reading
        assert app.view.current.text.startswith("held line 0")
        await pilot.press("end")
        app.view.apply(TextDelta("\n\nand more"))
        await app.shows("and more")


async def test_a_reply_too_long_to_parse_at_once_is_shown_to_its_end():
    source = Stored(reply("- item\n" * 3000 + "\nneedle\n\n" + "a\n\n" * 20 + "fin"))
    async with desk(source) as (app, _):
        await app.shows("fin")
        app.view.show(source)
        app.view.jump_to(0, ["needle"])
        await app.shows("needle")


async def test_reasoning_is_folded_and_a_rewrite_replaces_the_reply():
    source = Stored()
    async with desk(source) as (app, pilot):
        message = source.add(reply(incomplete=True))
        app.view.apply(MessageEvent(message, streaming=True))
        app.view.apply(TextDelta("oops"))
        app.view.apply(RewriteEvent("", "let me "))
        app.view.apply(ReasoningDelta("see"))
        await app.shows("▸ thinking…")
        await pilot.click(offset=app.at("thinking"))
        assert app.lines == ["coder · tiny", "▾ thinking…", "│ let me see"]
        done = reply("Yes.", reasoning="let me see", reasoning_seconds=2.2, id=message.id)
        app.view.apply(MessageEvent(done))
        await pilot.press("enter")
        assert app.lines == ["coder · tiny", "▸ thought for 2 s", "Yes."]


async def test_a_resize_keeps_the_words_at_the_top():
    async with desk(Stored(reply(" ".join(f"w{n}" for n in range(700))))) as (app, pilot):
        await pilot.press("home", "pagedown")
        first = app.lines[0]
        for width in (33, 90, 60):
            await pilot.resize_terminal(width, 12)
            assert first.split()[0] in app.lines[0].split()
        assert app.lines[0] == first


async def test_every_call_state_reads_differently_without_colour():
    calls = [call(state=state) for state in CallState]
    calls.append(call(state="running", tool_type="async", progress=0.42))
    async with desk(Stored(reply(requested_actions=calls)), (60, 20)) as (app, _):
        headlines = [line for line in app.lines if "shell" in line]
        assert len(set(headlines)) == len(calls)
        assert headlines[-1] == "◌ shell async  ls  running 42%"


async def test_a_call_shows_its_result_and_unfolds_when_it_fails():
    asked = call(state="done", output="a.txt")
    result = SessionMessage(role="tool", text="a.txt", tool_call_id=asked.id)
    async with desk(Stored(reply(requested_actions=[asked]), result)) as (app, pilot):
        assert app.lines == ["coder · tiny", "✓ shell  ls → a.txt"]
        assert app.view.current.depth == 0
        failed = asked.model_copy(update={"state": CallState.FAILED, "error": "Exit 2"})
        app.view.apply(CallEvent(failed))
        await app.shows("failed")
        assert app.lines[2:] == ["ls -l", "│ a.txt", "Exit 2", "full output"]
        await pilot.click(offset=app.at("full output"))
        assert [event.call for event in app.posted] == [failed]


async def test_notices_files_and_long_prompts_take_few_lines():
    file = SessionFile(file_name="a.pdf", tokens=1200, delivery="whole", notes=["1 scan"])
    source = Stored(
        SessionMessage(role="system", text="Be brief."),
        SessionMessage(role="tool", text="stray", tool_name="shell", tool_call_id="gone"),
        SessionMessage(role="tool", kind="late_result", text="built", tool_name="shell_job"),
        user("gist", kind="summary"),
        user("row\n" * 250_000, files=[file]),
    )
    async with desk(source, (70, 24)) as (app, _):
        assert app.lines[:4] + app.lines[-2:] == [
            "▸ system · Be brief.",
            "▸ result of shell · stray",
            "▸ late result of shell_job · built",
            "▸ earlier turns were summarised for the model",
            "▸ show all 250,001 lines",
            "▤ a.pdf · 1,200 tokens · sent what could be read · 1 scan",
        ]


async def test_only_the_last_failed_reply_offers_a_retry():
    source = Stored(reply("half", incomplete=True, error="The stream dropped."))
    async with desk(source) as (app, _):
        app.view.retry_hint = "r retries"
        assert app.lines[-2:] == ["✗ The stream dropped.", "r retries, /continue goes on from here"]
        app.view.apply(MessageEvent(source.add(user("next"))))
        assert app.lines[-2:] == ["✗ The stream dropped.", "you  next"]


async def test_a_new_branch_replaces_what_came_after_it():
    source = Stored(user("q"), reply("old"), user("later"))
    async with desk(source) as (app, pilot):
        del source.all[1:]
        source.alternatives[1] = (2, 2)
        app.view.apply(MessageEvent(source.add(reply("new", id=9))))
        assert app.lines == ["you  q", "coder · tiny  ‹ 2/2 ›", "new"]
        await pilot.click(offset=app.at("›"))
        await pilot.click(offset=app.at("‹"))
        assert [(event.message.id, event.step) for event in app.posted] == [(9, -1)]


async def test_a_reload_survives_a_shorter_branch():
    source = Stored(*(user(f"m{n}") for n in range(40)))
    async with desk(source) as (app, _):
        app.view.jump_to(20)
        del source.all[2:]
        app.view.reload()
        assert app.lines == ["you  m0", "you  m1"]
        assert app.view.current.text == "m1"


async def test_a_jump_unfolds_and_marks_a_term_whatever_its_accents():
    thinking = reply("answer", reasoning="filler\n" * 60 + "the Café here\n" + "more\n" * 60)
    async with desk(Stored(thinking, user("bye"))) as (app, _):
        app.view.jump_to(0, ["cafe"])
        row = app.view.render_line(app.at("Café")[1])
        assert [segment.text for segment in row if segment.style.reverse] == ["Café"]


async def test_the_cursor_moves_by_message():
    source = Stored(reply("```sh\nls\n```\n\n- ```\n  a\n  ```"), user("x\n" * 20), user("last"))
    async with desk(source) as (app, pilot):
        await pilot.press("k", "up")
        assert app.view.code_blocks(app.view.current) == [("sh", "ls"), ("", "a")]
        assert app.rows[0].startswith("▎coder")
        await pilot.press("j")
        assert app.view.current.depth == 1


async def test_a_drag_copies_text_without_decoration_or_wrapping():
    prompt, code = "word " * 20 + "end", "x = " + "1" * 80
    async with desk(Stored(user(prompt), reply(f"```python\n{code}\n```"))) as (app, pilot):
        await pilot.mouse_down(offset=(0, 0))
        await pilot.hover(offset=(50, 10))
        await pilot.mouse_up(offset=(50, 10))
        assert [event.text for event in app.posted] == [f"{prompt}\n\ncoder · tiny\n{code}"]


async def test_a_drag_to_the_edge_scrolls():
    async with desk(Stored(*(user(f"m{n}") for n in range(10)))) as (app, pilot):
        await pilot.mouse_down(offset=(30, 11))
        await pilot.hover(offset=(0, 0))
        await app.shows("m0")
        await pilot.mouse_up(offset=(0, 0))
        assert app.posted[0].text.split() == [f"m{n}" for n in range(10)]


async def test_a_click_on_a_link_after_wide_text_asks_to_open_it():
    async with desk(Stored(reply("北京北京 <http://a.example>"))) as (app, pilot):
        await pilot.click(offset=(9, 1))
        await pilot.click(offset=(10, 1))
        assert [event.url for event in app.posted] == ["http://a.example"]


@pytest.mark.parametrize("theme", ["textual-light", "ansi-dark"])
async def test_a_theme_change_restyles(theme):
    async with desk(Stored(reply("```python\nimport os\n```"))) as (app, pilot):

        def keyword():
            row = app.view.render_line(app.at("import")[1])
            return next(segment.style for segment in row if segment.text == "import")

        before = keyword()
        app.theme = theme
        await pilot.pause()
        assert keyword().color != before.color
        assert keyword().bgcolor != before.bgcolor
