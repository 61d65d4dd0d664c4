"""Small sessions and import files for the tests of sessions and their transfer."""

import json

from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.service.transfer.importing import import_sessions
from agentdesk.service.transfer.native import export_json


def chat(desk, *messages):
    """A session in which plain strings take turns as the user and the assistant."""
    session = desk.new_session()
    for number, message in enumerate(messages):
        if isinstance(message, str):
            message = SessionMessage(role=("user", "assistant")[number % 2], text=message)
        session.append(message)
    return session


def attached(desk, data):
    blob_id = desk.store.blobs.put(data)
    return SessionMessage(text="see this", files=[SessionFile(file_name="a.txt", id=blob_id)])


def imported(desk, path, value=None):
    """The sessions that importing `path` gives, after writing `value` to it as JSON."""
    if value is not None:
        path.write_text(json.dumps(value))
    return [desk.session(each.session_id) for each in import_sessions(desk, path)]


def exported(store, session_id):
    return json.loads("".join(export_json(store, session_id)))


def texts(session):
    return [message.text for message in session.messages()]


def holders(home, word):
    """The names of the files that hold those bytes."""
    return [path.name for path in home.rglob("*") if path.is_file() and word in path.read_bytes()]
