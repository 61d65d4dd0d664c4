"""Set-up for engine tests: a desk on a real file, an agent on the scripted server, and kills."""

import asyncio
import inspect
import subprocess
import sys
from contextlib import contextmanager

import pytest

from agentdesk import (
    AgentSpec,
    Assignment,
    Desk,
    SessionMessage,
    SyncTool,
    ToolCallResult,
    ToolSpec,
)
from agentdesk.engine.agent_choice import Choice, choose

_RESUME = """
import asyncio, sys
from agentdesk import Assignment, Desk
from agentdesk.engine.agent_choice import choose
desk = Desk.user()
session = desk.session(sys.argv[1])
assignment = Assignment(choose(desk, session).agent(desk), session)
asyncio.run(assignment.run_until_breakpoint(wait_for=lambda call: True))
"""

PROBES = '''
import asyncio
from agentdesk import AsyncTool, SyncTool, ToolCallResult, ToolContext, ToolSpec, hookimpl

class Probe:
    """Logs its text to `effects`. It may then wait for a file to appear, or ask a question."""
    @property
    def spec(self):
        return ToolSpec(name=type(self).__name__.lower(), input_schema={"required": ["text"]})

    async def call(self, call):
        context, text = ToolContext.current(), call.arguments["text"]
        with (context.workspace / "effects").open("a") as log:
            log.write(text + "\\n")
        context.progress(0.5, "half")
        context.output("so far")
        async with asyncio.timeout(60):
            while "until" in call.arguments and not (context.workspace / "go").exists():
                await asyncio.sleep(0.01)
        if "ask" in call.arguments:
            text = await context.ask(call.arguments["ask"])
        return ToolCallResult(tool_call=call, text=f"did {text}")

class Act(Probe, SyncTool): pass
class Job(Probe, AsyncTool): pass

@hookimpl
def agentdesk_tools():
    return [Act(), Job()]
'''


class FunctionTool(SyncTool):
    """A program's tool, named after the function that it calls with the arguments."""

    def __init__(self, function, **spec):
        self._function = function
        self._spec = ToolSpec(name=function.__name__, input_schema={"type": "object"}, **spec)

    @property
    def spec(self):
        return self._spec

    async def call(self, tool_call):
        text = self._function(**tool_call.arguments)
        text = await text if inspect.isawaitable(text) else text
        return ToolCallResult(tool_call=tool_call, text=text)


class Chat:
    """One session with the saved agent `tester`, which has the tools of `PROBES` among others."""

    def __init__(self, server, workspace):
        self.server, self.workspace = server, workspace
        self.desk = Desk.user()
        self.desk.folders.plugins.mkdir(exist_ok=True)
        (self.desk.folders.plugins / "probes.py").write_text(PROBES)
        self.configure()
        self.session = self.desk.new_session(workspace)
        self.tools = []
        Choice("tester").keep(self.session)

    def configure(self, **fields):
        usual = {
            "id": "tester",
            "type": "openai-compatible",
            "base_url": self.server.url,
            "model": "test-model",
            "tools": ["act", "job", "ask_user", "read_file", "write_file"],
        }
        self.desk.agents.save(AgentSpec(**usual | fields))

    def restart(self):
        self.desk = Desk.user()
        self.session = self.desk.session(self.session.id)

    @property
    def inbox(self):
        return self.desk.inbox

    @property
    def effects(self):
        log = self.workspace / "effects"
        return log.read_text().split() if log.exists() else []

    def assignment(self):
        agent = choose(self.desk, self.session).agent(self.desk)
        return Assignment(agent.add_tools(self.tools), self.session)

    async def add(self, text="Go."):
        return await self.session.add_message(SessionMessage(text=text))

    async def run(self, **options):
        return (await self.assignment().run_until_breakpoint(**options)).last_run_result

    async def say(self, text="Go.", **options):
        await self.add(text)
        return await self.run(**options)

    def texts(self):
        return [message.text for message in self.session.messages()]

    def calls(self):
        messages = self.desk.store.messages.everything(self.session.id)
        return [call for message in messages for call in message.requested_actions]

    def states(self):
        self.inbox.calls()
        return [call.state for call in self.calls()]

    def start_process(self):
        return subprocess.Popen([sys.executable, "-c", _RESUME, self.session.id])

    @contextmanager
    def killed_afterwards(self):
        """Another process runs the session, and gets `kill -9` at the end of the block."""
        process = self.start_process()
        try:
            yield
        finally:
            process.kill()
            process.wait()


async def until(condition):
    """The condition's value, once it is true."""
    async with asyncio.timeout(40):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def stop(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.fixture
def chat(server, workspace):
    yield Chat(server, workspace)
    (workspace / "go").touch()
    assert server.rejected == []
