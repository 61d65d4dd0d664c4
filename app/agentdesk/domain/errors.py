"""Every failure that agentdesk expects. Interfaces show these without a traceback."""


class AgentdeskError(Exception):
    """The base of every error that is meant for the user.

    `message` says what happened and why; `hint` says what to do next.
    """

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message} {hint}".strip())
        self.message = message
        self.hint = hint


class DefinitionError(AgentdeskError, ValueError):
    """A spec, rule, setting or argument is wrong. Trying again cannot help."""


class NotFoundError(AgentdeskError, LookupError):
    """No agent, session, message, call, model or plugin has that name."""


class StoreError(AgentdeskError):
    """The database or one of agentdesk's folders cannot be read or written."""


class DamagedStoreError(StoreError):
    """The database file is not what SQLite wrote."""


class LockedStoreError(StoreError):
    """Another program has kept the database locked for longer than a write waits."""


class SessionBusyError(AgentdeskError):
    """Another turn is running in the session, here or in another process."""


class StaleDecisionError(AgentdeskError):
    """The call is no longer in the state that the decision was made for."""


class ModelError(AgentdeskError):
    """A local model cannot be downloaded, converted or served."""


class IngestError(AgentdeskError):
    """A file cannot be read. The message names the file and the cause."""


class ToolError(AgentdeskError):
    """Raised by a tool to fail its call with a message that the model reads."""


class ProviderError(AgentdeskError):
    """A server refused a request or could not be reached.

    The engine sends a `retryable` request again a few times, unless part of the reply has
    already arrived. `retry_after` is the wait that the server asked for, in seconds.
    """

    def __init__(
        self,
        message: str,
        hint: str = "",
        *,
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message, hint)
        self.retryable = retryable
        self.retry_after = retry_after


class ContextOverflowError(ProviderError):
    """The request does not fit the model's window. The sizes are the server's, if it gave any."""

    def __init__(
        self,
        message: str,
        hint: str = "",
        *,
        prompt_tokens: int | None = None,
        context_size: int | None = None,
    ) -> None:
        super().__init__(message, hint)
        self.prompt_tokens = prompt_tokens
        self.context_size = context_size


class OutputError(AgentdeskError):
    """A run that was to give a typed value ended without one."""
