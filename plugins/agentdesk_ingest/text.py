"""Plain text and source code."""

from agentdesk import Document, IngestError, IngestSource, Section, decode_with_notes
from agentdesk_ingest.failures import empty

_RTF = "RTF is given with all its markup. Saved as .docx or PDF, it reads better."


def read(source: IngestSource) -> Document:
    text, notes = read_text(source)
    return Document([Section(text)], [*notes, _RTF] if text.startswith("{\\rtf") else notes)


def read_text(source: IngestSource) -> tuple[str, list[str]]:
    """The file's characters, with every kind of line end as a line feed, and any notes."""
    if not (found := decode_with_notes(source.path.read_bytes())):
        raise IngestError(
            f"{source.file_name} is a binary file of a kind that cannot be read.",
            "Convert it to text, PDF, an Office file, PNG or JPEG.",
        )
    if not (text := found.text) or text.isspace():
        raise empty(source)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, found.notes
