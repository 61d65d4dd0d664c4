"""What the two Excel formats share: a sheet as a table, with its rows and columns named."""

from collections.abc import Iterable, Sequence

from agentdesk import Document, IngestSource, Section, too_large
from agentdesk_ingest.failures import empty
from agentdesk_ingest.tables import table, table_row

MAX_CELLS = 10_000_000


def limit_cells(source: IngestSource, count: int) -> None:
    if count > MAX_CELLS:
        raise too_large(source, f"its sheets span more than {MAX_CELLS:,} cells")


def sheet_table(rows: Iterable[tuple[int, Sequence[str]]], columns: range) -> str:
    """`rows` pairs an index with the cells from the first of `columns` on. Indexes start at 0."""
    lines = []
    for index, cells in rows:
        filled = len(cells)
        while filled and not cells[filled - 1].strip():
            filled -= 1
        if filled:
            lines.append(table_row([str(index + 1), *cells[:filled]]))
    return "\n".join([table([["row", *map(_column_name, columns)]]), *lines]) if lines else ""


def sheet_section(name: str, text: str, *, hidden: bool) -> Section:
    return Section(text, f"sheet {name}{' (hidden)' * hidden}")


def workbook(source: IngestSource, sheets: list[Section], notes: list[str]) -> Document:
    no_cells = not any(sheet.text for sheet in sheets)
    if no_cells and not notes:
        raise empty(source)
    sections = [Section(sheet.text or "(no cells)", sheet.label) for sheet in sheets]
    return Document(sections, notes, incomplete=no_cells)


def _column_name(index: int) -> str:
    higher, last = divmod(index, 26)
    return (_column_name(higher - 1) if higher else "") + chr(ord("A") + last)
