"""The one table of actions. It feeds the keys, the palette, the slash commands and help."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from textual.binding import Binding, BindingType

from agentdesk.domain.errors import DefinitionError
from agentdesk.ui.keymap import SIGNS, read_keymap

Scope = Literal["app", "screen", "prompt", "transcript", "sessions", "agents", "approval"]
"""Where an action's keys work: everywhere, on the main screen, or in one pane that has focus."""
Argument = Literal["path", "folder", "agent", "example", "theme"]
Handler = str | Callable[..., Awaitable[object]]
"""A command for `CommandRunner`: a coroutine function, or `module.function` in ui/commands."""


@dataclass(frozen=True, slots=True)
class Situation:
    """What is on the screen, as far as it decides which actions make sense."""

    has_agent: bool
    has_session: bool
    """One is open, or under the sidebar's cursor."""
    has_message: bool
    is_running: bool
    has_files: bool
    can_undelete: bool
    has_search: bool
    call_state: str | None
    """That of the call in the approval pane."""


@dataclass(frozen=True, slots=True)
class Action:
    """One thing that the user can do, with its keys and its slash command."""

    id: str
    """Its name under `[keys]` in config.toml."""
    title: str
    handler: Handler = ""
    """With none, a widget handles the key itself."""
    keys: str = ""
    scope: Scope = "screen"
    slash: str = ""
    when: Callable[[Situation], object] = lambda now: True
    """Whether it makes sense now."""
    takes: Argument | None = None
    """What is suggested after the slash command."""

    @property
    def needs_rest(self) -> bool:
        return self.when is _idle


def _session(now: Situation) -> bool:
    return now.has_session


def _message(now: Situation) -> bool:
    return now.has_message


def _idle(now: Situation) -> bool:
    return now.has_message and not now.is_running


def _finding(now: Situation) -> bool:
    return now.has_message and now.has_search


def _call(*states: str) -> Callable[[Situation], bool]:
    return lambda now: now.call_state in states


_decidable = _call("awaiting_approval", "interrupted")

# fmt: off
_TABLE = (
    Action("send", "Send the message", keys="enter", scope="prompt"),
    Action("newline", "Break the line", keys="ctrl+j,alt+enter,shift+enter", scope="prompt"),
    Action("history.older", "Earlier message, from the first line", keys="up", scope="prompt"),
    Action("history.newer", "Later message, from the last line", keys="down", scope="prompt"),
    Action("complete", "Take the suggestion", keys="tab", scope="prompt"),

    Action("session.new", "New session", "sessions.new", "ctrl+n", slash="new"),
    Action("session.open", "Open a session", "sessions.pick", "ctrl+l", slash="sessions"),
    Action("search", "Search all sessions", "search.everywhere", "ctrl+f", slash="search"),
    Action("agent.switch", "Switch agent", "agents.switch", "f2", slash="agent", takes="agent"),
    Action("model", "Switch model in this session", "agents.model", slash="model",
           when=lambda now: now.has_agent),
    Action("reasoning", "Switch reasoning on or off", "agents.reasoning", slash="reasoning"),
    Action("attach", "Attach a file, folder or URL", "files.attach", "f3", slash="attach",
           takes="path"),
    Action("attached", "See or remove attached files", "files.attached", slash="attached",
           when=lambda now: now.has_files),
    Action("editor", "Write the message in $EDITOR", "text.editor", "ctrl+o", slash="editor"),

    Action("stop", "Stop the reply, or go back to the prompt", "turns.stop", "escape"),
    Action("interrupt", "The same, or else say how to quit", "turns.interrupt", "ctrl+c"),
    Action("retry", "Retry the reply", "branches.retry", "ctrl+r", slash="retry", when=_idle,
           takes="agent"),
    Action("continue", "Continue the reply", "branches.continue_reply", slash="continue",
           when=_idle),
    Action("resume", "Go on from the breakpoint", "turns.resume", slash="resume", when=_idle),
    Action("compact", "Summarise earlier turns", "branches.compact", slash="compact", when=_idle),
    Action("approvals", "Decide what waits", "calls.attend", "ctrl+g", slash="approvals"),
    Action("inbox", "Inbox of all sessions", "calls.inbox", slash="inbox"),
    Action("rules", "Approval rules", "rules.show", slash="rules"),
    Action("workspace", "Change the workspace", "sessions.workspace", slash="workspace",
           takes="folder"),

    Action("agent.add", "Add a model", "agents.add", slash="add"),
    Action("agent.example", "Add an example agent", "agents.example", slash="example",
           takes="example"),
    Action("plans", "Plans", "menus.plans", slash="plans", takes="path"),
    Action("auto", "Have the model write your turns too", "autonomous.start", slash="auto"),
    Action("preview", "See the next prompt, unsent", "wire.preview", "f4", slash="preview"),
    Action("files", "Stored files", "files.stored", slash="files"),
    Action("archived", "Archived sessions", "sessions.archived", slash="archived"),
    Action("import", "Import sessions", "transfer.import_file", slash="import", takes="path"),
    Action("undelete", "Bring back the deleted session", "sessions.undelete", slash="undelete",
           when=lambda now: now.can_undelete),
    Action("plugins", "Plugins", "plugins.show", slash="plugins"),
    Action("extras", "Extras: optional downloads", "extras.show", slash="extras"),
    Action("theme", "Change the theme", "view.theme", slash="theme", takes="theme"),
    Action("sidebar", "Go to the sidebar, or hide it", "view.to_sidebar", "ctrl+b",
           slash="sidebar"),
    Action("transcript", "Go to the messages", "view.to_transcript", "ctrl+t", when=_message),
    Action("page.up", "Page up", "view.page_up", "pageup", when=_message),
    Action("page.down", "Page down", "view.page_down", "pagedown", when=_message),
    Action("palette", "Command palette", "menus.palette", "ctrl+p"),
    Action("help", "Help", "menus.help_screen", "f1", slash="help"),
    Action("quit", "Quit", "menus.quit_app", "ctrl+q", "app", slash="quit"),

    Action("copy", "Copy the message", "text.copy", "c", "transcript", "copy", _message),
    Action("copy.code", "Copy a code block", "text.copy_code", "b", "transcript", "code", _message),
    Action("edit", "Edit the message", "branches.edit", "e", "transcript", "edit", _idle),
    Action("retry.with", "Retry with another agent", "branches.retry_with", "r", "transcript",
           "retry-with", _idle, "agent"),
    Action("fork", "Fork from the message", "sessions.fork", "f", "transcript", "fork", _idle),
    Action("branch.previous", "Previous branch", "branches.previous", "left", "transcript",
           when=_idle),
    Action("branch.next", "Next branch", "branches.following", "right", "transcript", "branch",
           _idle),
    Action("find", "Find in this session", "search.within", "slash", "transcript", "find",
           _message),
    Action("find.older", "Older match", "search.older", "n", "transcript", when=_finding),
    Action("find.newer", "Newer match", "search.newer", "N", "transcript", when=_finding),
    Action("sent", "See what was sent of the files", "files.sent_with", "a", "transcript", "sent",
           _message),
    Action("raw", "See it as it went over the wire", "wire.raw", "w", "transcript", "raw",
           _message),
    Action("output", "Show a call's whole output", "calls.output", "o", "transcript", "output",
           _message),
    Action("undo", "Undo a tool's file change", "calls.undo", "u", "transcript", "undo", _message),

    Action("session.rename", "Rename the session", "sessions.rename", "r", "sessions", "rename",
           _session),
    Action("session.pin", "Pin or unpin the session", "sessions.pin", "p", "sessions", "pin",
           _session),
    Action("session.archive", "Archive the session, or bring it back", "sessions.archive", "a",
           "sessions", "archive", _session),
    Action("session.export", "Export the session", "transfer.export", "x", "sessions", "export",
           _session, "folder"),
    Action("session.delete", "Delete the session", "sessions.delete", "d,delete", "sessions",
           "delete", _session),

    Action("agent.new", "New agent", "agent_files.new", "n", "agents", "new-agent"),
    Action("agent.edit", "Edit an agent", "agent_files.edit", "e", "agents", "edit-agent",
           takes="agent"),
    Action("agent.duplicate", "Duplicate an agent", "agent_files.duplicate", "c", "agents",
           "copy-agent", takes="agent"),
    Action("agent.delete", "Delete an agent", "agent_files.delete", "d,delete", "agents",
           "drop-agent", takes="agent"),

    Action("call.approve", "Allow once", "decisions.approve", "y", "approval", when=_decidable),
    Action("call.session", "Allow for this session", "decisions.for_session", "s", "approval",
           when=_call("awaiting_approval")),
    Action("call.always", "Always allow", "decisions.always", "a", "approval",
           when=_call("awaiting_approval")),
    Action("call.edit", "Edit the arguments", "decisions.edit", "e", "approval", when=_decidable),
    Action("call.deny", "Deny, with a reason", "decisions.deny", "n", "approval",
           when=_call("awaiting_approval", "awaiting_result", "interrupted")),
    Action("call.answer", "Answer the call", "decisions.answer", "r,enter", "approval",
           when=_call("awaiting_result", "interrupted")),
    Action("call.cancel", "Cancel the call", "decisions.cancel", "x", "approval",
           when=_call("running", "awaiting_result")),
    Action("call.approve_all", "Allow all that wait here", "decisions.approve_all", "Y", "approval",
           when=_call("awaiting_approval")),
    Action("call.deny_all", "Deny all that wait here", "decisions.deny_all", "N", "approval",
           when=_call("awaiting_approval")),
    Action("call.view", "See the call on the whole screen", "calls.show", "v", "approval",
           when=lambda now: now.call_state),
    Action("call.previous", "Previous call", keys="left", scope="approval"),
    Action("call.next", "Next call", keys="right", scope="approval"),
)
# fmt: on
ACTIONS = {action.id: action for action in _TABLE}
"""The built-in ones, whose keys are bound when their widgets' classes are made."""
_KEY_NAMES = {
    "escape": "esc",
    "slash": "/",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "up": "↑",
    "left": "←",
    "right": "→",
}


def bindings_for(scope: Scope) -> list[BindingType]:
    """Those of the app and the screen go before the focused widget's own, but for stopping."""
    return [
        Binding(
            action.keys or f"unbound:{action.id}",
            f"app.act({action.id!r})",
            action.title,
            id=action.id,
            priority=scope in ("app", "screen")
            and action.id not in ("stop", "interrupt", "page.up", "page.down"),
        )
        for action in _TABLE
        if action.scope == scope and action.handler
    ]


class ActionTable:
    """The built-in actions, and those that are added while the app runs."""

    def __init__(self) -> None:
        self._by_id = dict(ACTIONS)
        self.by_slash = {action.slash: action for action in _TABLE if action.slash}
        self.added: list[Action] = []

    def __getitem__(self, action_id: str) -> Action:
        return self._by_id[action_id]

    def __iter__(self) -> Iterator[Action]:
        return iter(self._by_id.values())

    def add(self, action: Action) -> None:
        """Put it in the palette, the slash commands and help, and have its keys work."""
        if action.id in self._by_id or action.slash in self.by_slash:
            name = action.id if action.id in self._by_id else f"/{action.slash}"
            raise DefinitionError(f"There is already an action {name}.", "Give it another name.")
        if action.scope != "screen" or not action.handler:
            raise DefinitionError(f"The action {action.id} needs a handler, and the scope screen.")
        self._by_id[action.id] = action
        self.added.append(action)
        if action.slash:
            self.by_slash[action.slash] = action


class Keys:
    """Each action's keys, with the user's changes from config.toml."""

    def __init__(self, rebound: object, actions: ActionTable) -> None:
        self._actions = actions
        self.rebound, self.problems = read_keymap(rebound)

    @property
    def keymap(self) -> dict[str, str]:
        """For Textual, which would take no keys to mean the usual ones."""
        return {name: keys or f"unbound:{name}" for name, keys in self.rebound.items()}

    def of(self, action_id: str) -> list[str]:
        return [
            key
            for key in self.rebound.get(action_id, self._actions[action_id].keys).split(",")
            if key
        ]

    def added_action(self, key: str) -> str | None:
        """The id of the added action that has this key. A built-in one keeps its own."""
        wanting = [action.id for action in self._actions.added if key in self.of(action.id)]
        return wanting[0] if wanting and not any(key in self.of(each) for each in ACTIONS) else None

    def label(self, action_id: str) -> str:
        """Its first key, in short; or its slash command."""
        keys, slash = self.of(action_id), self._actions[action_id].slash
        return short(keys[0]) if keys else (f"/{slash}" if slash else "")

    def widget_label(self, binding_id: str, usual: str) -> str:
        """The same for a key that a widget binds itself."""
        return short(self.rebound.get(binding_id, usual).partition(",")[0])


def short(key: str) -> str:
    return SIGNS.get(key) or _KEY_NAMES.get(key, key.replace("ctrl+", "^"))
