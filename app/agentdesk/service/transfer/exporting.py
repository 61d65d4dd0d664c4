"""A session on its way out of the store, without the keys that were typed, attached or read."""

from collections.abc import Iterator

from agentdesk.engine.desk import Desk
from agentdesk.engine.security.api_keys import named_variables
from agentdesk.service.transfer.markdown import export_markdown
from agentdesk.service.transfer.native import export_json


def export_session(
    desk: Desk, session_id: str, *, as_json: bool, ensure_ascii: bool = False
) -> Iterator[str]:
    """The document in pieces, as JSON or else as Markdown. It blocks."""
    store, keys = desk.store, desk.redactor
    keys.read_environment(named_variables(None, desk.agents))
    keys.read_files(store.sessions.get(session_id).workspace)
    if as_json:
        yield from export_json(store, session_id, keys.redact, ensure_ascii=ensure_ascii)
    else:
        yield from export_markdown(store, session_id, keys.redact)
