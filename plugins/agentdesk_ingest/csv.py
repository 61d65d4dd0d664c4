"""Delimited text, as a Markdown table under whatever title it has."""

from itertools import chain, islice

from agentdesk import DelimitedText, Document, IngestSource, Section
from agentdesk_ingest.failures import empty
from agentdesk_ingest.tables import table, table_row
from agentdesk_ingest.text import read_text

_MEASURED_ROWS = 200
"""The header is made as wide as the widest of these."""


def read(source: IngestSource) -> Document:
    text, notes = read_text(source)
    if not text.strip(",;|\t \n"):
        raise empty(source)
    data = DelimitedText(text)
    if not data.is_table:
        return Document([Section(data.text)], notes)
    rows = data.rows(source.progress)
    try:
        titles = [" ".join(filter(None, row)) for row in islice(rows, data.title_rows)]
        lines = chain([table(list(islice(rows, _MEASURED_ROWS)))], map(table_row, rows))
        return Document([Section("\n\n".join([*titles, "\n".join(lines)]))], notes)
    except ValueError as error:
        notes.append(f"Not a regular table, so given as it is: {error}.")
        return Document([Section(data.text)], notes)
