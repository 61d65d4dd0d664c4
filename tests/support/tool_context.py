"""A `ToolContext` that records what a tool does, for testing tools without the engine."""

import asyncio
import hashlib
import inspect
import mimetypes
import os
from contextlib import contextmanager

from agentdesk import AgentSpec, IngestError, SessionFile, ToolCall, ToolContext
from agentdesk.system.files import replace_file
from agentdesk.system.walk import walk_folder


class FakeContext(ToolContext):
    """`context.review(tool, **arguments)` and `await context.call(tool, **arguments)`."""

    def __init__(self, workspace, session_id="session", **agent):
        self.workspace = workspace
        self.session_id = session_id
        self.agent = AgentSpec(**agent)
        self.variables = dict(os.environ)
        self.unreadable = set()
        self.documents = {}
        """What `ingest` returns, by file name."""
        self.answers = []
        """What `ask` returns, in order."""
        self.questions = []
        self.reports = []
        self.printed = ""
        self.attached = {}
        self.changes = []

    def environment(self):
        return dict(self.variables)

    def may_read(self, path):
        return path not in self.unreadable and path.resolve().is_relative_to(self.workspace)

    def walk(self, folder):
        return walk_folder(folder, self.workspace)

    def forbidden(self, review):
        return ""

    def progress(self, fraction=None, text=""):
        self.reports.append((fraction, text))

    def output(self, text):
        self.printed += text

    def attach(self, data, file_name):
        digest = hashlib.sha256(data).hexdigest()
        self.attached[digest] = data
        media_type = mimetypes.guess_type(file_name)[0] or "application/octet-stream"
        return SessionFile(id=digest, file_name=file_name, size=len(data), media_type=media_type)

    def ingest(self, path, file_name):
        if file_name not in self.documents:
            raise IngestError(f"{file_name} is not a kind of file that can be read.")
        return self.documents[file_name]

    async def search_attachments(self, query, file_name=""):
        raise NotImplementedError

    async def read_attachment(self, file_name="", start=""):
        raise NotImplementedError

    def with_keys(self, text, source):
        return text

    def write_file(self, path, before, after):
        self.changes.append((path, before, after))
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, after)

    async def ask(self, question, schema=None):
        self.questions.append((question, schema))
        return self.answers.pop(0)

    @contextmanager
    def made_current(self):
        token = ToolContext.active.set(self)
        try:
            yield self
        finally:
            ToolContext.active.reset(token)

    def review(self, tool, /, **arguments):
        with self.made_current():
            return tool.review(ToolCall(tool_name=tool.spec.name, arguments=arguments))

    async def call(self, tool, /, **arguments):
        tool_call = ToolCall(tool_name=tool.spec.name, arguments=arguments)
        with self.made_current():
            if inspect.iscoroutinefunction(tool.call):
                return await tool.call(tool_call)
            return await asyncio.to_thread(tool.call, tool_call)

    async def until_printed(self, text):
        """Wait for a running call to print `text`."""
        async with asyncio.timeout(60):
            while text not in self.printed:
                await asyncio.sleep(0.01)
