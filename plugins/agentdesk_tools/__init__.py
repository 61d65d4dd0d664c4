"""The built-in tools."""

from agentdesk import PluginContext, Tool, Toolbox, hookimpl
from agentdesk_tools.ask_user import AskUser
from agentdesk_tools.attachments import ReadAttachment, SearchAttachments
from agentdesk_tools.files.find import ListFiles, SearchFiles
from agentdesk_tools.files.read import ReadFile
from agentdesk_tools.files.write import EditFile, WriteFile
from agentdesk_tools.python.tool import Python
from agentdesk_tools.sandbox import Sandbox
from agentdesk_tools.shell.tools import Shell, ShellJob
from agentdesk_tools.web.brave import BraveSearch
from agentdesk_tools.web.fetch import FetchUrl


@hookimpl
def agentdesk_tools(context: PluginContext) -> list[Tool | Toolbox]:
    sandbox = Sandbox(context.folders)
    return [
        Shell(sandbox),
        ShellJob(sandbox),
        Python(sandbox, context.folders),
        ReadFile(),
        WriteFile(),
        EditFile(),
        ListFiles(),
        SearchFiles(),
        FetchUrl(),
        BraveSearch(context),
        AskUser(),
        SearchAttachments(),
        ReadAttachment(),
    ]
